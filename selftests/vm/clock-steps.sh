#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One guest through all that moves its clock: its own writes, a pause, a restore, a migration.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${PAUSE:=5}"

# settle GUEST: marks on both CPUs, with beacons on either side.
settle() {
	next_beacon
	relay "$1" 0 1
	next_beacon
}

# step CYCLES: the size of each step in nanoseconds joins $steps.
step() {
	guest_run a "modprobe msr; step-counter 1 $1 adjust" || bail "cannot step the counter"
	steps+=("$(($1 * 1000000 / khz))")
	settle a
}

# of_kind KIND: a jq filter for each guest CPU's steps of that kind.
of_kind() {
	echo "$GUEST_CPUS | map(.steps | map(select(.kind == \"$1\")))"
}

load
record_host host.tsync
# A kernel that trusts its TSC undoes each step when it next idles.
guest_start a -smp 2,maxcpus=4 --append tsc=unstable
guest_load a buffer_kb=4096
settle a

if [[ $ARCH == amd64 ]]; then
	khz=$(tsync-record snapshot -o /tmp/self.tsync && tsync dump /tmp/self.tsync |
		sed -n 's/.* counter_hz=\([0-9]*\)000 .*/\1/p;T;q')
	steps=()
	step $((khz * 30))
	step $((khz * -80))
	step $((khz * 50))
fi

guest_monitor a stop
sleep "$PAUSE"
guest_monitor a cont
settle a
save_guest a paused.tsync
relayed_by_pause=$relayed

# What the guest does between the two is undone inside it, and so is never seen.
guest_monitor a 'savevm saved' || bail "cannot save"
guest_run a "echo undone >$TSYNC_SYS/mark"
sleep 1.5
guest_monitor a 'loadvm saved' || bail "cannot restore"
settle a

first_pid=$(guest_pid a)
guest_migrate a b -smp 2,maxcpus=4 || bail "cannot migrate"
settle b
save_guest b guest.tsync
end_host

if [[ $ARCH == amd64 ]]; then
	check "each write of the counter is a step of that size, on that vCPU alone" \
		holds "$(of_kind step) | map(map(.size_ns)) | .[0] == [] and (.[1] | length == 3) and
		       ([.[1], [$(IFS=, && echo "${steps[*]}")]] | transpose |
			all(.[0] - .[1] | fabs < 10000))" host.tsync paused.tsync
else
	check "the offset that the VMM sets on resume is followed" \
		holds "$(of_kind step) | all(any(.size_ns < -$PAUSE * 0.9e9))" host.tsync paused.tsync
fi
check "the pause is named on both vCPUs" \
	holds "$(of_kind pause) | all(any(.size_ns >= $PAUSE * 1e9))" host.tsync paused.tsync
check "bracket's bound holds through steps and the pause" oracle bounded bracket host.tsync paused.tsync
check "marks keep their order up to there" oracle relay $relayed_by_pause host.tsync paused.tsync

check "no event is outside its run, or left out" holds "$GUEST_CPUS | length == 2 and
	all(.method == \"exact\" and .outside == 0 and .events > 50 * .left_out)" host.tsync guest.tsync
check "the restore is named" holds "$(of_kind restore) | all(any(.size_ns < -1.5e9))" \
	host.tsync guest.tsync
check "the migration is named, and the guest is the same under its new process" \
	holds "(.machines | map(.name)) == [\"host\", \"a\"] and ($(of_kind migration) | all(length == 1))
	       and ($GUEST_CPUS | all(.vcpu.process == $(guest_pid b) and .vcpu.process != $first_pid))" \
	host.tsync guest.tsync
check "marks keep their order throughout" oracle relay $relayed host.tsync guest.tsync
finish
