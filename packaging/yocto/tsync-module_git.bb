# SPDX-License-Identifier: GPL-2.0
# UNTESTED: see tsync.inc.
SUMMARY = "One exact timeline for a KVM host and its guests: the kernel module"
require tsync.inc

inherit module

MAKE_TARGETS = "module"
RPROVIDES:${PN} += "kernel-module-tsync"
