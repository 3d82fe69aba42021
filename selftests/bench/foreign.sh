#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native speed and memory of export and correlate, in CPU time, with the writing of their files.
#
# machine: x86-6.1
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

FILES=(host.tsync a.tsync)

helper() {
	outside_script bench/foreign.py "$@"
}

# cost COMMAND...: sets $seconds and $kib.
cost() {
	read -r seconds kib < <(helper cost "$@") || bail "failed: $*"
}

load buffer_kb=16384
guest_start a -m 512M
guest_load a buffer_kb=8192
guest_run a 'cd /tmp; taskset 1 bench-load exit 100000
	     perf record -m 64M -e cs -c 1 -o perf.data taskset 1 bench-load pipe 100000
	     tsync-record snapshot -o a.tsync' &>/dev/null || bail "the guest failed"
guest_get a /tmp/perf.data "$OUT/perf.data"
guest_get a /tmp/a.tsync "$OUT/a.tsync"
guest_stop a
tsync-record snapshot -o "$OUT/host.tsync"

events=$(outside bash -o pipefail -c 'tsync dump "$@" | wc -l' - "${FILES[@]}") ||
	bail "dump failed"
figure "million events in the recordings" "$events / 1e6" 2
for format in perfetto trace.dat; do
	cost tsync export --format $format -o out "${FILES[@]}"
	target "$format: million events a second" "$events / $seconds / 1e6" 'at least' 5
	figure "$format: MiB resident" "$kib / 1024"
done

for times in 1 40; do
	helper repeat perf.data long.data $times
	name="perf.data of $(($(stat -c %s "$OUT/long.data") >> 20)) MiB"
	cost perf inject -i long.data -o out
	theirs=$seconds
	cost tsync correlate -i long.data -o out "${FILES[@]}"
	figure "$name: perf inject, seconds" "$theirs" 3
	figure "$name: correlate, seconds" "$seconds" 3
	target "$name: times faster than perf inject" "$theirs / $seconds" 'at least' 2
	figure "$name: MiB resident" "$kib / 1024"
done
outside rm long.data out
finish_benchmark
