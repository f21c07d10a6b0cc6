# The launcher and the preloaded libraries run in the workload's image, whatever that holds.

PRELOADS := $(BUILD)/bin/podprof-hook.so $(BUILD)/bin/podprof-shim.so $(BUILD)/bin/podprof-torch.so
PRELOAD_FLAGS = $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) -U_FORTIFY_SOURCE -fno-stack-protector \
	-fPIC -shared -nostdlib -fvisibility=hidden -Wl,-z,relro,-z,now
PRELOAD_HEADERS := $(wildcard pkg/profilers/nsys/launcher/preload/*.h) pkg/profilers/nsys/launcher/control_page.h \
	pkg/profilers/nsys/record_volume.h pkg/api/protocol.h

all: $(PRELOADS)

$(BUILD)/bin/podprof-launch: LINK_FLAGS = -static -pthread $(LDFLAGS) -ljansson -lm

# In LD_AUDIT the hook sees only libraries that it names. Linked to the real libc, it would also
# demand this machine's symbol versions, so an empty one lends the name.
$(BUILD)/empty-libc.so: | libraries
	@mkdir -p $(@D) && $(CC) -shared -nostdlib -Wl,-soname,libc.so.6 -o $@ -x c /dev/null

$(BUILD)/bin/podprof-hook.so: pkg/profilers/nsys/launcher/preload/hook.c pkg/profilers/nsys/launcher/preload/nvtx.c \
	$(BUILD)/empty-libc.so
$(BUILD)/bin/podprof-torch.so: pkg/profilers/torch/preload/hook.c pkg/profilers/torch/volume.h \
	$(wildcard pkg/profilers/torch/podprof_torch/*.py) $(BUILD)/empty-libc.so
# That libc then looks for the loader by name, and a minimal image has it only in /lib64.
$(BUILD)/bin/podprof-hook.so $(BUILD)/bin/podprof-torch.so: PRELOAD_FLAGS += -Wl,--disable-new-dtags,-rpath,/lib64
$(BUILD)/bin/podprof-shim.so: pkg/profilers/nsys/launcher/preload/shim.c
# On arm64, atomics would otherwise be calls into libgcc.
$(PRELOADS): $(PRELOAD_HEADERS) | libraries
	@mkdir -p $(@D) && echo "LD $@"
	@$(CC) $(PRELOAD_FLAGS) $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),-mno-outline-atomics) \
		-o $@ $(filter %.c,$^) -Wl,--no-as-needed $(filter %.so,$^)
