#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest writes numbered marks until it panics, with a recording of its own in its page cache.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

load
guest_start a -m 160M
record_host host.tsync
guest_load a
guest_run a "head -c 4096 $TSYNC_SYS/buffer >/tmp/cached.tsync" || bail "no recording"
start_words a dying
crash_guest a
dump_guest a panic.elf

check_recovery panic.elf dying
check "the cached recording is not taken for a machine" \
	test "$(ls "$OUT/panic.elf.d")" = a.tsync
((ktap_failed)) || rm "$OUT/panic.elf"
finish
