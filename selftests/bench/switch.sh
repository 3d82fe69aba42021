#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The cost of events=sched while two processes pass a byte through pipes.
#
# machine: x86-6.1 --icount
# machine: x86-6.12 --icount
# machine: arm64-6.12 --icount
# machine: armhf-6.1 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

workload=(bench-load pipe 20000)
under_nothing "${workload[@]}"
under_ftrace sched "${workload[@]}"
under_tsync sched "${workload[@]}"
compare_switches tsync ftrace
if [[ $ARCH == amd64 ]]; then
	under_ebpf "${workload[@]}"
	compare_switches ebpf
fi

if [[ $PLATFORM == x86-6.1 ]]; then
	target "times cheaper than tuned ftrace" "$(advantage_over ftrace)" 'at least' 7
	target "times cheaper than eBPF" "$(advantage_over ebpf)" 'at least' 3
else
	target "times cheaper than tuned ftrace" "$(advantage_over ftrace)" 'at least' 5
fi
target "bytes per event" "${BYTES[tsync]} / ${EVENTS[tsync]}" 'at most' 5.5
finish_benchmark
