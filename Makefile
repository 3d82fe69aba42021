# SPDX-License-Identifier: GPL-2.0
# Plain `make` builds tsync.ko and the tools for the running kernel. To cross-build,
# give ARCH, CROSS_COMPILE and KDIR. Yocto calls the last KERNEL_SRC.
KERNEL_SRC ?= /lib/modules/$(shell uname -r)/build
KDIR ?= $(KERNEL_SRC)
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
DEPMOD ?= /sbin/depmod

VERSION := $(shell sed -n 's/.*TSYNC_VERSION "\(.*\)"/\1/p' user/record/recorder.h)
DKMS_DIR = $(DESTDIR)/usr/src/tsync-$(VERSION)
DKMS_SOURCES = $(shell find Kbuild module uapi -name Kbuild -o -name '*.sh' -o \
	-name '*.[ch]' ! -name features.h ! -name '*.mod.c')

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

# Kbuild leaves out depmod when it has no System.map, and distributions' headers have none.
modules_install: module
	$(MAKE) -C $(KDIR) M=$(CURDIR) $(if $(DESTDIR),INSTALL_MOD_PATH=$(abspath $(DESTDIR))) \
		modules_install
ifeq ($(DESTDIR)$(INSTALL_MOD_PATH)$(CROSS_COMPILE),)
	$(DEPMOD) -a $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null)
endif

tools_install: tools
	install -D -t $(DESTDIR)$(PREFIX)/bin user/tsync user/tsync-record
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man1 docs/man/*.1
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man5 docs/man/*.5
	install -Dm644 packaging/completion.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/tsync
	sed 's|@PREFIX@|$(PREFIX)|' packaging/tsync-snapshot.service.in | \
		install -Dm644 /dev/stdin $(DESTDIR)$(UNITDIR)/tsync-snapshot.service

# Only the sources; `dkms install tsync/VERSION` then builds them.
dkms_install:
	for file in $(DKMS_SOURCES); do install -Dm644 $$file $(DKMS_DIR)/$$file || exit; done
	chmod +x $(DKMS_DIR)/module/*.sh
	sed 's/#MODULE_VERSION#/$(VERSION)/' packaging/dkms.conf | \
		install -m644 /dev/stdin $(DKMS_DIR)/dkms.conf

deb:
	@packaging/deb.sh $(VERSION)

demo:
	@selftests/demo.sh

test:
	@selftests/rig/suite.sh quick

test-all:
	@selftests/rig/suite.sh all

test-debug:
	@selftests/rig/suite.sh debug

fuzz:
	@selftests/fuzz/run.sh $(or $(SECONDS),1200)

lint:
	@scripts/lint.sh

bench:
	@selftests/bench/run.sh

clean:
	$(if $(wildcard $(KDIR)/Makefile),$(MAKE) -C $(KDIR) M=$(CURDIR) clean)
	$(MAKE) -C user clean
	$(RM) -r build module/features.h

.PHONY: all module tools tsync-record install modules_install tools_install dkms_install deb
.PHONY: demo test test-all test-debug fuzz lint bench clean
