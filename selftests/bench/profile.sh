#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native speed of a profile, for a million samples with stacks that tsync and perf took together.
#
# machine: x86-6.1 --timeout 900
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

SAMPLES=${SAMPLES:-1000000}

# cpu_seconds COMMAND: the least of three runs outside.
cpu_seconds() {
	# shellcheck disable=SC2016
	outside bash -ec 'set -o pipefail; TIMEFORMAT="%U %S"
		for run in 1 2 3; do { time $0 >/dev/null 2>&1; } 2>&1; done |
			awk "{ print \$1 + \$2 }" | sort -g | head -n 1' "$1"
}

mkdir -p "$OUT/root/rig/bin"
cp /rig/bin/profile-load "$OUT/root/rig/bin"
cp /proc/kallsyms "$OUT"
load events=none sample_hz=0 buffer_kb=8192
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent 2>/dev/null

# Page faults come faster than an emulator takes timer interrupts, and both see every one.
cat >/tmp/workload <<-END
	until ((\$(awk '/^records/ { print \$2 }' $TSYNC_SYS/stats) > $SAMPLES + 20000)); do
		taskset 1 profile-load faults 2000 & taskset 2 profile-load faults 2000; wait
	done >/dev/null
END
tsync-record -o /tmp/run.tsync --counters page-faults:1 --stack-depth 64 -- \
	perf record -q -N -B --no-bpf-event -g -e page-faults -c 1 -m 4096 -o /tmp/run.data \
	bash /tmp/workload || bail "cannot record"
mv /tmp/run.{tsync,data} "$OUT"

ours=$(outside bash -c 'tsync profile --overflows --json run.tsync 2>/dev/null | jq .samples')
theirs=$(outside bash -c "perf report -f -i run.data --stats | awk '/SAMPLE/ { print \$3; exit }'")
our_time=$(cpu_seconds 'tsync profile --overflows --symfs root run.tsync') || bail "tsync failed"
report='perf report -f --stdio --symfs root --kallsyms kallsyms -i run.data'
their_time=$(cpu_seconds "$report") || bail "perf failed"
figure "tsync profile: samples" "$ours" 0
figure "tsync profile: seconds" "$our_time" 3
figure "perf report --stdio: samples" "$theirs" 0
figure "perf report --stdio: seconds" "$their_time" 3
target "times faster than perf report, a sample" "($their_time / $theirs) / ($our_time / $ours)" \
	'at least' 5
finish_benchmark
