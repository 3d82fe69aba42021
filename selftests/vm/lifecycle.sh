#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Loading before, after and without kvm.ko, and unloading either at any moment.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

EXITS=200

kvm_unload() {
	[[ ! -e /sys/module/kvm ]] || rmmod kvm_amd kvm 2>/dev/null || rmmod kvm_intel kvm
}

sees_exits() {
	kvm_load && tsync-record -o /tmp/exits.tsync -- bench-load exit "$EXITS" &&
		(($(tsync dump /tmp/exits.tsync | grep -c kvm_exit) >= EXITS))
}

reload_under_fire() {
	local round reader

	for ((round = 0; round < 10; round++)); do
		load sample_hz=2000 buffer_kb=16
		cat "$TSYNC_SYS"/buffer >/dev/null 2>&1 &
		reader=$!
		sleep "0.0$round"
		((round % 3)) || kill -STOP "$reader"
		unload
		kill -CONT "$reader" 2>/dev/null
		wait "$reader"
	done
	return 0
}

kvm_unload
load
check "it loads without kvm.ko, and does not pull it in" test ! -e /sys/module/kvm
check "it follows a kvm.ko that comes later" sees_exits
check "kvm.ko can go while it records" kvm_unload
check "and come back" sees_exits
unload
load
check "it finds a kvm.ko that came first" sees_exits
unload

storm -1 &
storm=$!
bench-load exit 100000000 >/dev/null &
guest=$!
check "it unloads under a switch storm, a running guest and readers" reload_under_fire
kill $storm $guest
finish
