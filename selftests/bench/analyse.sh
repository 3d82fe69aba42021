#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native speed and memory of why and report on generated recordings, in CPU time. The machine
# stays idle, and keeps others from starting.
#
# machine: x86-6.1 --timeout 900
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# fleet MILLIONS_OF_EVENTS CPUS GUESTS VCPUS_PER_GUEST
fleet() {
	local size="$1 M events, $2 CPUs, $3 guests" result events bytes theirs command rate
	local -A seconds heap

	result=$(outside_script bench/fleet/measure.sh "${1}000000" "${@:2}") ||
		bail "cannot measure $size"
	read -r events bytes 'seconds[why]' 'heap[why]' 'seconds[report]' 'heap[report]' theirs \
		<<<"$result"
	figure "trace-cmd report: M events/s" "$theirs / 1e6" 2
	for command in why report; do
		rate="$events / ${seconds[$command]}"
		target "$command, $size: M events/s" "$rate / 1e6" 'at least' 20
		target "$command, $size: x trace-cmd" "$rate / $theirs" 'at least' 40
		target "$command, $size: heap, MB" "${heap[$command]} / 1e6" 'at most' \
			$((64 + bytes / 100000000))
	done
}

fleet 10 4 2 2
fleet 100 4 2 2
fleet 10 256 32 8
fleet 100 256 32 8
finish_benchmark
