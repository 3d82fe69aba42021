#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The cost of events=sched with 400 tasks.
#
# machine: x86-6.1 --icount
# machine: x86-6.12 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# Under the fair scheduler the number of switches varies threefold between runs, which hides any
# recorder's cost. At one real-time priority every run has the same schedule, and the smallest
# socket buffers make it one with many switches.
echo -1 >/proc/sys/kernel/sched_rt_runtime_us
echo 4608 >/proc/sys/net/core/wmem_default
workload=(chrt -f 1 bench-load command hackbench --threads --groups 10 --loops 20)

under_nothing "${workload[@]}"
under_ftrace sched "${workload[@]}"
under_ebpf "${workload[@]}"
under_tsync sched "${workload[@]}"
timed again "${workload[@]}"

compare_switches tsync ftrace ebpf
figure "no recorder again (the noise): instructions per switch" "$(per_operation again)"
target "times cheaper than tuned ftrace" "$(advantage_over ftrace)" 'at least' 5
target "bytes per event" "${BYTES[tsync]} / ${EVENTS[tsync]}" 'at most' 7
finish_benchmark
