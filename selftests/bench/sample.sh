#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a sample with its stack costs at 10 kHz, beside perf. Neither's reader is counted.
#
# machine: x86-6.1 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# At real-time priority, so that perf's reader waits for the end.
workload() {
	chrt -f 1 profile-load "$@"
}

# per_sample RECORDER: the samples are those that fell within the timed part.
per_sample() {
	echo "($(added "$1") / (${INSTRUCTIONS[$1]} / 100000))"
}

under_sampler() {
	load events=none sample_hz=10000 stack_depth=64
	timed tsync workload "$@"
	echo 0 >$TSYNC_SYS/enable
	cat $TSYNC_SYS/buffer >"$OUT/$1.tsync"
	unload
}

under_perf() {
	timed perf perf record -q -N -B --no-bpf-event --synth=no -g -e cpu-clock -c 100000 -m 1024 \
		-o /tmp/perf.data -- chrt -f 1 profile-load "$@"
	mv /tmp/perf.data "$OUT/$1.data"
}

# per_line FILE COMMAND: an expression for its size over the lines that the command prints.
per_line() {
	echo "($(stat -c %s "$OUT/$1") / $(outside bash -c "$2 | wc -l"))"
}

compare() {
	under_nothing workload "$@"
	under_sampler "$@"
	under_perf "$@"
	our_bytes=$(per_line "$1.tsync" "tsync dump $1.tsync | grep ' sample .*mode=[ku]'")
	figure "perf, $1: instructions a sample" "$(per_sample perf)" 0
	figure "perf, $1: bytes a sample" "$(per_line "$1.data" "perf script -f -i $1.data -G -F ip")"
}

echo -1 >/proc/sys/kernel/sched_rt_runtime_us
compare deep 1000
target "tsync, deep: instructions a sample" "$(per_sample tsync)" 'at most' 1400
target "times cheaper than perf record -g" "$(per_sample perf) / $(per_sample tsync)" 'at least' 2
target "tsync, deep: bytes a sample" "$our_bytes" 'at most' 40

compare kernel 500
figure "tsync, kernel: instructions a sample" "$(per_sample tsync)" 0
figure "tsync, kernel: bytes a sample" "$our_bytes"
finish_benchmark
