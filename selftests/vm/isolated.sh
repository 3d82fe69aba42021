#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An isolated CPU that runs an isolated vCPU is left alone. Needs nohz_full=1 isolcpus=1.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

WINDOW=3
INSTANCES=/sys/kernel/tracing/instances

# Of CPU 1, by the kernel's own counts: interrupts, exits, and exits that tsync might have caused.
counts() {
	awk 'FILENAME ~ /interrupts/ && FNR > 1 && $3 ~ /^[0-9]+$/ { interrupts += $3 }
	     $1 == "entries:" { entries = entries " " $2 }
	     END { print interrupts entries }' \
		/proc/interrupts $INSTANCES/{exits,beacons}/per_cpu/cpu1/stats
}

measure() {
	local before after start=${EPOCHREALTIME/./}

	read -ra before < <(counts)
	sleep $WINDOW
	read -ra after < <(counts)
	interrupts=$((after[0] - before[0])) exits=$((after[1] - before[1]))
	beacons=$((after[2] - before[2])) seconds=$(((${EPOCHREALTIME/./} - start) / 1000000 + 1))
	echo "# $1: $interrupts interrupts, $exits exits, $beacons beacons"
}

# A window has a few of the kernel's own, at random. Any timer of ours would add a dozen.
is_quiet() {
	((interrupts <= quiet_interrupts + 5 && exits <= quiet_exits + 5 + beacons &&
		beacons <= seconds))
}

[[ $(</sys/devices/system/cpu/nohz_full) == 1 ]] || skip_all "CPU 1 is not isolated"

# Without address randomisation, the program takes the very addresses of the one before it.
copy_root
load
# shellcheck disable=SC2016
record exec.tsync --sample-hz 997 -- setarch -R bash -c '
	(until [[ /proc/$$/exe -ef /rig/bin/profile-load ]]; do :; done; taskset -p 1 $$) &
	exec exec-on 1 profile-load split 2000' >/dev/null
unload
check "a program started on the isolated CPU gets its own names" \
	judge stack exec.tsync profile-load ';(three_quarters|one_quarter)$'
check "and never those of the one before" \
	outside bash -c '! tsync profile --symfs root --task profile-load --top 999 exec.tsync | grep exec-on'

guest_start a --append 'nohz_full=1 isolcpus=1' --no-wait
until tid=$(guest_vcpu_tid a 1) && [[ $tid ]]; do sleep 0.1; done 2>/dev/null
taskset -p 2 "$tid" >/dev/null
guest_run a "taskset 2 bash -c 'while :; do :; done' &>/dev/null &"
mkdir $INSTANCES/{exits,beacons}
echo kvm:kvm_exit >$INSTANCES/exits/set_event
printf 'kvm:%s\n' kvm_cpuid kvm_hypercall >$INSTANCES/beacons/set_event
sleep 1

measure "without tsync"
quiet_interrupts=$interrupts quiet_exits=$exits

load
guest_load a
tsync-record -o /dev/null &
recorder=$!
sleep 1
measure "default settings, while recording"
check "by default, no added interrupt and at most a beacon a second" is_quiet
kill $recorder
wait $recorder

echo 0 >$TSYNC_SYS/sample_hz
echo memory,page-faults,context-switches >$TSYNC_SYS/counters
sleep 0.5
measure "counters, and no sampling"
check "nor with software counters" is_quiet

echo 99 >$TSYNC_SYS/sample_hz
echo 0-1 >$TSYNC_SYS/sample_cpus
measure "sampling it on request"
check "sampling it on request does show" test $interrupts -gt $((quiet_interrupts + 50 * WINDOW))
rmdir $INSTANCES/{exits,beacons}
finish
