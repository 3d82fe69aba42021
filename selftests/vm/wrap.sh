#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The smallest ring wraps 100 times on one CPU while the other is idle. A snapshot must stand alone.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

RING_KB=16

bytes_written() {
	awk '$1 == "bytes" { print $2 }' $TSYNC_SYS/stats
}

# The vCPU's thread and KVM's own offset are in the snapshot.
maps_vcpu() {
	outside tsync dump --json host.tsync >/tmp/events &&
		grep '"event":"vcpu"' /tmp/events | grep -F "\"thread\":$thread," |
		grep -F "\"offset\":$(cat /sys/kernel/debug/kvm/"$(guest_pid a)"-*/vcpu0/tsc-offset),"
}

taskset -pc 1 $$ >/dev/null
guest_start a -smp 1
thread=$(guest_vcpu_tid a 0)
guest_load a buffer_kb=$RING_KB
guest_run a 'while :; do :; done &>/dev/null &'
load buffer_kb=$RING_KB sample_hz=0
while (($(bytes_written) < 120 * RING_KB * 1024)); do
	storm 20000
done
chrt -f 1 last-words late 12 5000 >/dev/null
echo 0 >$TSYNC_SYS/enable
tsync snapshot -o "$OUT/host.tsync"

check "one CPU wrapped 100 times, and the other hardly wrote" holds \
	'.machines[0].cpus | (.[1] | .earlier > 100 * .decoded) and .[0].earlier * 20 < .[1].earlier' \
	host.tsync
check "times are absolute" judge absolute_times late host.tsync
check "tasks have names" judge named host.tsync
check "the vCPU has its thread and offset" maps_vcpu
first=$(outside bash -c 'tsync dump --json host.tsync |
	jq -s "[.[] | select(.cpu == 1 and .event == \"task\")][0].ts"')
check "the window that all CPUs cover starts with the busy one's oldest record" holds \
	".machines[0].window | .from == $first and .to > .from" host.tsync
finish
