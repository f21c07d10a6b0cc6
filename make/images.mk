# The container image, as an archive that `docker load`, `kind load` and `ctr import` read.

IMAGE_INPUTS := $(shell find images -type f) scripts/build-image scripts/stage-files
TAG ?= $(VERSION)

.PHONY: images push
# In `make -j all images`, two makes would otherwise write the same files.
images: | $(filter all,$(MAKECMDGOALS))
images: ## Build build/images/podprof.tar, tagged localhost/podprof:dev; NSYS="DIR..." adds podprof-nsys.tar
	@scripts/install-deps images
	@mkdir -p $(BUILD)/images
	@+flock $(BUILD)/images/lock \
		$(BUILD_NOW) $(BUILD)/images/podprof.tar $(if $(NSYS),$(BUILD)/images/podprof-nsys.tar)

$(BUILD)/images/podprof.tar: $(PROGRAMS) $(BUILD)/bin/podprof-hook.so $(BUILD)/bin/podprof-shim.so \
		$(BUILD)/bin/podprof-torch.so \
		$(IMAGE_INPUTS)
	@echo "IMAGE $@"
	@scripts/build-image $@ localhost/podprof:dev $(filter $(BUILD)/bin/%,$^)

# The list of installs is a file, rewritten only when it changes, so that another list rebuilds.
$(BUILD)/images/nsys-installs: libraries
	@mkdir -p $(@D) && echo '$(NSYS)' | cmp -s - $@ || echo '$(NSYS)' >$@

$(BUILD)/images/podprof-nsys.tar: $(BUILD)/bin/podprof $(BUILD)/bin/podprof-launch \
		$(BUILD)/bin/podprof-hook.so $(BUILD)/bin/podprof-shim.so $(BUILD)/images/nsys-installs \
		$(IMAGE_INPUTS) scripts/build-nsys-image
	@echo "IMAGE $@"
	@scripts/build-nsys-image $@ localhost/podprof-nsys:dev $(BUILD)/bin $(NSYS)

push: images ## Publish the image as REGISTRY/podprof:TAG, and with NSYS as podprof-nsys too
	$(if $(REGISTRY),,$(error name the registry, as in: make push REGISTRY=registry.example.com/team))
	@scripts/push-image $(BUILD)/images/podprof.tar $(REGISTRY)/podprof:$(TAG)
	$(if $(NSYS),@scripts/push-image $(BUILD)/images/podprof-nsys.tar $(REGISTRY)/podprof-nsys:$(TAG))
