#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Ten silent seconds, right after load: over two wraps of 32-bit nanoseconds.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

# The emulator can stall at any point, so the time is read on both sides of the mark.
mark_uptime() {
	local before after

	read -r before _ </proc/uptime
	mark now
	read -r after _ </proc/uptime
	uptimes+=("$before" "$after")
}

taskset -pc 1 $$ >/dev/null
load events=none sample_hz=0
mark_uptime
sleep 10.1
mark_uptime
tsync snapshot -o "$OUT/idle.tsync"

check "the gap is right" oracle apart 10 idle.tsync "${uptimes[@]}"
check "this machine's tool prints what the build machine's does" \
	test "$(tsync dump "$OUT/idle.tsync")" = "$(outside tsync dump idle.tsync)"
finish
