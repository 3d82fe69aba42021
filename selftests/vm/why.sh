#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Stalls a periodic guest task in each of the ways in $STALLS. why must rank that stall first, name
# its cause, and agree with the task's own measure.
# shellcheck disable=SC2086 source=selftests/vm/stalls-lib.sh
. /rig/vm/stalls-lib.sh

: "${STALLS:=running,halted,quota,sigstop,guest,neighbour}"
GROUP=/sys/fs/cgroup/test

stall_running() {
	hog hosthog 1 50 $STALL_MS "$vcpu" R
}

stall_halted() {
	hog hosthog 1 50 $STALL_MS "$vcpu" S
}

# Of a little over two periods, one is whole.
stall_quota() {
	echo +cpu >$GROUP/../cgroup.subtree_control
	mkdir $GROUP/vcpu
	echo threaded >$GROUP/vcpu/cgroup.type
	echo +cpu >$GROUP/cgroup.subtree_control
	echo "$vcpu" >$GROUP/vcpu/cgroup.threads
	echo "50000 $((STALL_MS + 50))000" >$GROUP/vcpu/cpu.max
	sleep $((2 * STALL_MS + 300))e-3
	echo max >$GROUP/vcpu/cpu.max
	echo "$vcpu" >$GROUP/cgroup.threads
	rmdir $GROUP/vcpu
	echo -cpu >$GROUP/cgroup.subtree_control
	echo -cpu >$GROUP/../cgroup.subtree_control
}

stall_sigstop() {
	kill -STOP "$(guest_pid vm1)"
	sleep ${STALL_MS}e-3
	kill -CONT "$(guest_pid vm1)"
}

stall_guest() {
	guest_run vm1 "hog guesthog 1 99 $STALL_MS"
}

stall_neighbour() {
	local thread

	thread=$(guest_vcpu_tid vm2 1)
	pin 1 "$thread"
	chrt -fp 50 "$thread"
	guest_run vm2 "hog neighbour 1 0 $STALL_MS"
	chrt -op 0 "$thread"
	pin 0 "$thread"
}

# scenario NAME KIND WHO INTERVAL_US busy|idle [OTHER_GUEST]
scenario() {
	local name=$1 files="$1.*.tsync" own_us

	[[ ,$STALLS, == *,$name,* ]] || return 0
	if [[ ${6-} ]]; then
		guest_start "$6"
		guest_load "$6"
		confine "$6"
	fi
	start_recording vm1 "${@:6}"
	[[ $5 == idle ]] || guest_run vm1 'hog spinner 1 0 0 &>/dev/null & echo $! >/tmp/spinner'
	guest_run vm1 "taskset 3 cyclictest -q -t1 -a1 --mainaffinity=0 -p80 -i$4 --laptop &>/tmp/own &
		echo \$! >/tmp/periodic
		until [[ \$(ps -Lo rtprio= \$!) == *80* ]]; do sleep 0.05; done; sleep 0.2"
	"stall_$name"
	own_us=$(guest_run vm1 "sleep 0.1; $(ender /tmp/periodic); sed -n 's/.*Max: *//p' /tmp/own")
	[[ $5 == idle ]] || guest_run vm1 "$(ender /tmp/spinner)"
	end_recording "$name" vm1 "${@:6}"
	echo "# $name: cyclictest saw $own_us us"

	check "$name: the stall is first, and 90% of it goes to $2 $3" prints "why $files" "
		.delays[0] | .machine == \"vm1\" and .task == \"cyclictest\" and .total_ns >= 5e8 and
		([.causes[] | select(.kind == \"$2\" and (.who | test(\"$3\"))).ns] | add) >=
			0.9 * $STALL_MS * 1e6"
	check "$name: it is one entry, and causes add up" prints "why $files" "
		.delays | all(.total_ns == ([.causes[].ns] | add)) and
		(.[0] as \$first | .[1:] | all(.total_ns < 5e8 or
			(.start - \$first.start | fabs) > 4e8))"
	check "$name: cyclictest agrees within 2%" prints "why --task cyclictest $files" "
		(.delays[0].total_ns / ${own_us:-1}e3 - 1 | fabs) <= 0.02"
}

load
guest_start vm1
guest_load vm1
confine vm1
vcpu=$(guest_vcpu_tid vm1 1)
pin 1 "$vcpu"

scenario running host_task hosthog 1000 busy
scenario halted host_task hosthog 20000 idle
scenario quota host_idle . 1000 busy
scenario sigstop stopped stopped 1000 idle
scenario guest guest_task guesthog 1000 idle
scenario neighbour other_guest neighbour 1000 idle vm2
finish
