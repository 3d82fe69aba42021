# SPDX-License-Identifier: GPL-2.0
# UNTESTED: no Buildroot build has run this recipe.
#
# It builds the tree that it is in: make BR2_EXTERNAL=THIS_DIRECTORY menuconfig
include $(BR2_EXTERNAL_TSYNC_PATH)/tsync/tsync.mk
