# podprof finds the launcher and its libraries beside its own file, so they share a private folder.

PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
INSTALLED_PROGRAMS := $(addprefix $(BUILD)/bin/,podprof podprof-launch)
INSTALLED_LIBRARIES := $(addprefix $(BUILD)/bin/,podprof-hook.so podprof-shim.so podprof-torch.so)
INSTALLED_NAMES := podprof kubectl-podprof kubectl_complete-podprof

.PHONY: install uninstall man
man: $(BUILD)/man/podprof.1 ## Write the man pages into build/man

$(BUILD)/man/podprof.1: $(BUILD)/bin/podprof scripts/write-man-pages scripts/lib/help-to-man.awk
	@echo "MAN $(@D)"
	@scripts/write-man-pages $< $(@D)

install: $(INSTALLED_PROGRAMS) $(INSTALLED_LIBRARIES) man ## Install podprof and kubectl podprof under DESTDIR and PREFIX
	@echo "INSTALL $(INSTALL_ROOT)"
	@install -D -m 755 -t "$(INSTALL_ROOT)/lib/podprof" $(INSTALLED_PROGRAMS)
	@install -m 644 -t "$(INSTALL_ROOT)/lib/podprof" $(INSTALLED_LIBRARIES)
	@install -D -m 644 -t "$(INSTALL_ROOT)/share/man/man1" $(BUILD)/man/*.1
	@$(BUILD)/bin/podprof completion bash | \
		install -D -m 644 /dev/stdin "$(INSTALL_ROOT)/share/bash-completion/completions/podprof"
	@umask 022 && mkdir -p "$(INSTALL_ROOT)/bin"
	@for name in $(INSTALLED_NAMES); do \
		ln -sfn ../lib/podprof/podprof "$(INSTALL_ROOT)/bin/$$name" || exit; \
	done

uninstall: ## Remove what install put there
	rm -rf "$(INSTALL_ROOT)/lib/podprof"
	cd "$(INSTALL_ROOT)" && rm -f $(INSTALLED_NAMES:%=bin/%) share/man/man1/podprof.1 \
		share/man/man1/podprof-*.1 share/bash-completion/completions/podprof
