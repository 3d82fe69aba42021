#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A host whose TSC is marked unstable, so that KVM sets a new offset whenever it loads a vCPU.
# Needs tsc=unstable.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

check "the host does not keep time by its TSC" \
	grep -v tsc /sys/devices/system/clocksource/clocksource0/current_clocksource

load buffer_kb=4096
record_host host.tsync
guest_start a -smp 1
thread=$(guest_vcpu_tid a 0)
guest_load a
for cpu in 0 1 0 1 0 1; do
	taskset -pc $cpu "$thread" >/dev/null
	taskset -pc $((1 - cpu)) $$ >/dev/null
	guest_run a 'storm 300'
	relay a 0
done
save_guest a a.tsync
end_host

check "the guest is exact through every offset, on both host CPUs" holds "${GUEST_CPUS}[0] |
	.method == \"exact\" and .outside == 0 and (.mappings | length > 6) and .events > 7000" \
	host.tsync a.tsync
check "marks keep their order" oracle relay $relayed host.tsync a.tsync
check "this host gives no pairing, and the guest alone says what it used" \
	holds '.clock == "monotonic_raw" and .machines[0].method == "own"' a.tsync
check "so pairing, when forced, is refused" \
	refused "no pairing sample" outside tsync check --sync pairing a.tsync
finish
