#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The scene for `make demo`: a real-time task on the host takes the CPU from a guest's vCPU.
# shellcheck source=selftests/lib.sh
. /rig/lib.sh

scene() {
	guest-shell guest "echo hello from the guest >/sys/kernel/tsync/mark" </dev/null
	hog backup-job 1 50 600
	sleep 0.5
}

taskset -pc 0 $$ >/dev/null
load
guest_start guest -smp 1
taskset -pc 1 "$(guest_vcpu_tid guest 0)" >/dev/null
guest_load guest
guest_run guest 'cyclictest -q -p 80 -i 10000 &>/dev/null & sleep 1'

export -f scene
check "host and guest are recorded" \
	tsync record -o "$OUT/host.tsync" --guest 'guest-shell guest' -- bash -c scene
check "why names the culprit" \
	outside bash -c 'tsync why --task cyclictest host.tsync host.guest1.tsync | head -n 3 | grep backup-job'
finish
