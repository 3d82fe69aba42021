# SPDX-License-Identifier: GPL-2.0
# UNTESTED: see tsync.inc.
SUMMARY = "One exact timeline for a KVM host and its guests: the recorder"
require tsync.inc

RRECOMMENDS:${PN} = "kernel-module-tsync"

do_compile() {
	oe_runmake -C user tsync-record
}

do_install() {
	install -D -t ${D}${bindir} user/tsync-record
}
