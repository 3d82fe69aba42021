#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native speed and memory of why and report on generated recordings, in CPU time. The machine is
# only for a trace.dat, which gives the speed of trace-cmd report.
#
# machine: x86-6.1 --timeout 900
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# fleet MILLIONS_OF_EVENTS CPUS GUESTS VCPUS_PER_GUEST
fleet() {
	local size="$1 M events, $2 CPUs, $3 guests" result events bytes command rate
	local -A seconds heap

	# shellcheck disable=SC2016
	result=$(outside bash -c '"$TOP/selftests/bench/fleet/measure.sh" "$@"' - "${1}000000" "${@:2}") ||
		bail "cannot measure $size"
	read -r events bytes 'seconds[why]' 'heap[why]' 'seconds[report]' 'heap[report]' <<<"$result"
	for command in why report; do
		rate="$events / ${seconds[$command]}"
		target "$command, $size: M events/s" "$rate / 1e6" 'at least' 20
		target "$command, $size: x trace-cmd" "$rate / $theirs" 'at least' 40
		target "$command, $size: heap, MB" "${heap[$command]} / 1e6" 'at most' \
			$((64 + bytes / 100000000))
	done
}

# shellcheck disable=SC2046,SC2086
trace-cmd start -b 40000 $(printf -- '-e %s ' ${LIKE_EVENTS[sched]}) || bail "cannot start ftrace"
taskset 1 bench-load pipe 100000 >/dev/null
trace-cmd stop
trace-cmd extract --compression none -o "$OUT/run.dat" &>/dev/null || bail "cannot save ftrace"
# shellcheck disable=SC2016
theirs=$(outside bash -ec 'TIMEFORMAT="%U + %S"
	echo "($(trace-cmd report run.dat | wc -l) / ($({ time trace-cmd report run.dat >/dev/null; } 2>&1)))"') ||
	bail "trace-cmd report failed"
figure "trace-cmd report: M events/s" "$theirs / 1e6" 2

fleet 10 4 2 2
fleet 100 4 2 2
fleet 10 256 32 8
fleet 100 256 32 8
finish_benchmark
