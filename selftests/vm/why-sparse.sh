#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# KVM numbers vCPUs by APIC id, which has holes and need not rise with the guest's CPU numbers.
# Each vCPU is stalled in turn, and the spinner on that guest CPU must be the victim.
# shellcheck source=selftests/vm/stalls-lib.sh
. /rig/vm/stalls-lib.sh

[[ $ARCH == amd64 ]] || skip_all "APIC ids are x86's"

stall_each() {
	local guest=$1 cpu=0 threads=() apic

	guest_load "$guest"
	confine "$guest"
	# QEMU's own numbers have no holes.
	for apic in $(guest_run "$guest" "sed -n 's/^apicid.*: //p' /proc/cpuinfo"); do
		threads+=("$(guest_vcpu_tid "$guest" $((apic - (apic > 3))))")
	done
	check "$guest: has six CPUs" test ${#threads[@]} = 6
	start_recording "$guest"
	# shellcheck disable=SC2016
	guest_run "$guest" 'for cpu in {0..5}; do taskset 3f hog spin$cpu $cpu 0 0 &>/dev/null & done
		until (($(ps -eo comm,psr,state | grep -cE "^spin(.) +\1 R") == 6)); do sleep 0.1; done'
	for cpu in "${!threads[@]}"; do
		pin 1 "${threads[cpu]}"
		hog "hog$cpu" 1 50 $STALL_MS "${threads[cpu]}" R
		pin 0 "${threads[cpu]}"
	done
	guest_run "$guest" 'pkill "^spin[0-5]$"'
	end_recording "$guest" "$guest"
	guest_stop "$guest"

	for cpu in {0..5}; do
		check "$guest: the stall of CPU $cpu hits its spinner" prints "why -n 50 $guest.*.tsync" "
			[.delays[] | select(.causes[0].task == \"hog$cpu\" and .total_ns > 5e8) |
			 .victims[].task | select(startswith(\"spin\"))] | unique == [\"spin$cpu\"]"
	done
}

load buffer_kb=4096
guest_start sparse -smp 6,sockets=2,cores=3
stall_each sparse

pin 0,1 $$
guest_start added -smp 1,maxcpus=6,sockets=2,cores=3
for index in 5 4 3 2 1; do
	guest_monitor added \
		"device_add host-x86_64-cpu,socket-id=$((index / 3)),core-id=$((index % 3)),thread-id=0"
	guest_run added "cd /sys/devices/system/cpu
		until grep -qs 0 cpu*/online; do sleep 0.1; done
		echo 1 >\$(grep -l 0 cpu*/online)"
done
stall_each added
finish
