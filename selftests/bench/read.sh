#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a cat of the buffer into a file in memory adds to the cost of recording.
#
# machine: x86-6.1 --icount
# machine: x86-6.12 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

with_reader() {
	local reader status

	cat "$TSYNC_SYS/buffer" >/tmp/read.tsync &
	reader=$!
	sleep 0.2
	"$@"
	status=$?
	echo 0 >"$TSYNC_SYS/enable"
	wait "$reader" && return "$status"
}

workload=(bench-load pipe 100000)
under_tsync sched "${workload[@]}"
INSTRUCTIONS[none]=${INSTRUCTIONS[tsync]}
under_tsync sched with_reader "${workload[@]}"
(($(stat -c %s /tmp/read.tsync) >= BYTES[tsync])) || bail "the reader did not keep up"

target "instructions per event added by cat" "$(added tsync) / ${EVENTS[tsync]}" 'at most' 50
finish_benchmark
