#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native printing speed, for one run that both tsync and trace-cmd recorded; and the writer's.
#
# machine: x86-6.1
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# events_per_second COMMAND: an expression for the best of three runs outside.
events_per_second() {
	# shellcheck disable=SC2016
	outside bash -ec 'set -o pipefail; lines=$($0 | wc -l) best=
		for run in 1 2 3; do
			start=${EPOCHREALTIME/[.,]/}
			$0 >/dev/null
			us=$((${EPOCHREALTIME/[.,]/} - start))
			((${best:-us} < us)) || best=$us
		done
		echo "($lines / $best * 1e6)"' "$1"
}

load events=sched sample_hz=0 buffer_kb=16384
# shellcheck disable=SC2046,SC2086
trace-cmd start -b 80000 $(printf -- '-e %s ' ${LIKE_EVENTS[sched]}) || bail "cannot start ftrace"
taskset 1 bench-load pipe 250000 >/dev/null
trace-cmd stop
echo 0 >$TSYNC_SYS/enable
cat $TSYNC_SYS/buffer >"$OUT/run.tsync"
trace-cmd extract --compression none -o "$OUT/run.dat" &>/dev/null || bail "cannot save ftrace"

ours=$(events_per_second 'tsync dump run.tsync') || bail "tsync dump failed"
theirs=$(events_per_second 'trace-cmd report run.dat') || bail "trace-cmd report failed"
figure "tsync dump: million events a second" "$ours / 1e6" 2
figure "trace-cmd report: million events a second" "$theirs / 1e6" 2
target "times faster than trace-cmd report" "$ours / $theirs" 'at least' 10
writer_ns=$(outside bench-writer) || bail "bench-writer failed"
figure "the ring's writer, with its TSC read: ns per record" "$writer_ns"
finish_benchmark
