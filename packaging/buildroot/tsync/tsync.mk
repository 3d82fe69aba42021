# SPDX-License-Identifier: GPL-2.0
# UNTESTED: see ../external.mk. Buildroot names a package after its directory.
TSYNC_SITE = $(BR2_EXTERNAL_TSYNC_PATH)/../..
TSYNC_SITE_METHOD = local
TSYNC_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude=/build --exclude='*.o' --exclude=/user/tsync-record
TSYNC_LICENSE = GPL-2.0
TSYNC_LICENSE_FILES = COPYING

# Tracepoints cannot be chosen by themselves.
define TSYNC_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE)
	$(call KCONFIG_ENABLE_OPT,CONFIG_ENABLE_DEFAULT_TRACERS)
endef

define TSYNC_BUILD_CMDS
	$(TARGET_MAKE_ENV) $(MAKE) $(TARGET_CONFIGURE_OPTS) -C $(@D)/user tsync-record
endef

define TSYNC_INSTALL_TARGET_CMDS
	$(INSTALL) -D -m 0755 $(@D)/user/tsync-record $(TARGET_DIR)/usr/bin/tsync-record
endef

$(eval $(kernel-module))
$(eval $(generic-package))
