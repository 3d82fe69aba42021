#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The whole cost of the default configuration, on host and guest at once, to a guest that runs
# hackbench. The guest times it, so its host's instructions count too.
#
# machine: x86-6.1 --icount --timeout 60
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

DEFAULT_GROUPS='sched irq timer kvm'

# As in hackbench.sh. It prints the nanoseconds that passed, and the switches.
run_in_guest() {
	# shellcheck disable=SC2016
	guest_run a 'start=${EPOCHREALTIME/./}
		result=$(chrt -f 1 bench-load command hackbench --threads --groups 10 --loops 100)
		echo $(((${EPOCHREALTIME/./} - start) * 1000)) "${result#* }"'
}

guest_start a -smp 1 -m 512M
guest_run a 'echo -1 >/proc/sys/kernel/sched_rt_runtime_us
	echo 4608 >/proc/sys/net/core/wmem_default'
under_nothing run_in_guest

# shellcheck disable=SC2086
ftrace_start $DEFAULT_GROUPS
guest_run a ". /rig/measure.sh; ftrace_start ${DEFAULT_GROUPS% kvm}"
timed ftrace run_in_guest
: >$TRACEFS/set_event
guest_run a ": >$TRACEFS/set_event"

load
guest_load a
timed tsync run_in_guest
unload
guest_run a rmmod tsync
timed again run_in_guest

for recorder in tsync ftrace again; do
	figure "${recorder/again/no recorder again}: percent added" \
		"100 * $(added $recorder) / ${INSTRUCTIONS[none]}" 2
	figure "${recorder/again/no recorder again}: added instructions per switch" \
		"$(per_operation $recorder)"
done
figure "times cheaper than tuned ftrace" "$(advantage_over ftrace)"
finish_benchmark
