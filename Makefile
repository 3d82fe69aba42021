# SPDX-License-Identifier: GPL-2.0
# Plain `make` builds tsync.ko and the tools for the running kernel. To cross-build,
# give ARCH, CROSS_COMPILE and KDIR. Yocto calls the last KERNEL_SRC.
KERNEL_SRC ?= /lib/modules/$(shell uname -r)/build
KDIR ?= $(KERNEL_SRC)
PREFIX ?= /usr/local

ifdef CROSS_COMPILE
TOOL_FLAGS := CC='$(CROSS_COMPILE)gcc'
endif

all: module tools

module: | $(KDIR)/Makefile
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

$(KDIR)/Makefile:
	$(error No kernel headers in $(KDIR). Install them (on Debian: \
		linux-headers-$(shell uname -r)), or set KDIR)

tools:
	$(MAKE) -C user $(TOOL_FLAGS)

# For a board: it needs no library but libc.
tsync-record:
	$(MAKE) -C user $(TOOL_FLAGS) tsync-record

install: modules_install tools_install

modules_install: module
	$(MAKE) -C $(KDIR) M=$(CURDIR) $(if $(DESTDIR),INSTALL_MOD_PATH=$(abspath $(DESTDIR))) \
		modules_install

tools_install: tools
	install -D -t $(DESTDIR)$(PREFIX)/bin user/tsync user/tsync-record

demo:
	@selftests/demo.sh

test:
	@selftests/rig/suite.sh quick

test-all:
	@selftests/rig/suite.sh all

lint:
	@scripts/lint.sh

bench:
	@selftests/bench/run.sh

clean:
	$(if $(wildcard $(KDIR)/Makefile),$(MAKE) -C $(KDIR) M=$(CURDIR) clean)
	$(MAKE) -C user clean
	$(RM) -r build module/features.h

.PHONY: all module tools tsync-record install modules_install tools_install
.PHONY: demo test test-all lint bench clean
