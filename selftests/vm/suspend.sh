#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The guest suspends to RAM, which resets its counter; then the host freezes all its tasks.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

load
record_host host.tsync
# The firmware can resume only a kernel that it booted the usual way.
guest_start a -smp 1 -kernel /rig/guest/vmlinuz
guest_load a
next_beacon
relay a 0

guest_run a '(sleep 0.5; echo mem >/sys/power/state) &>/dev/null &'
until [[ $(guest_monitor a 'info status') == *suspended* ]]; do sleep 0.3; done
sleep 2
guest_monitor a system_wakeup
guest_run a : || bail "the guest did not wake"
sleep 1
relay a 0
next_beacon

# The host's own devices, which the test needs, would not survive more than this.
echo freezer >/sys/power/pm_test
echo mem >/sys/power/state || bail "the host did not sleep"
echo none >/sys/power/pm_test
next_beacon
relay a 0
save_guest a a.tsync
end_host

check "the guest is exact through both, and its sleep is named" holds "${GUEST_CPUS}[0] |
	.method == \"exact\" and .outside == 0 and any(.steps[]; .kind == \"suspend\") and
	any(.gaps[]; .cause == \"suspend\" and .size_ns > 2e9)" \
	host.tsync a.tsync
check "the host's gap is named" holds '.machines[0].cpus |
	all(any(.gaps[]; .cause == "suspend" and .size_ns > 1e9))' host.tsync a.tsync
check "marks keep their order" oracle relay $relayed host.tsync a.tsync
finish
