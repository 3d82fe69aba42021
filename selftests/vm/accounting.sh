#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The smallest ring, a switch storm, fast sampling, and readers that keep stalling.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

MARKS=20000

# Both readers must have begun before the first lap, so that what they miss counts as lost.
load buffer_kb=16 events=none sample_hz=0
dd if=$TSYNC_SYS/buffer of=/tmp/odd.tsync bs=333 status=none &
readers=($!)
busybox cat $TSYNC_SYS/buffer >/tmp/sendfile.tsync &
readers+=($!)
until [[ -s /tmp/odd.tsync && -s /tmp/sendfile.tsync ]]; do sleep 0.1; done
sleep 0.3
echo sched,irq,timer >$TSYNC_SYS/events
echo 1000 >$TSYNC_SYS/sample_hz

for cpu in 0 1; do
	taskset -c $cpu count-marks $MARKS &
	writers+=($!)
	taskset -c $cpu storm -1 &
	storms+=($!)
done
for ((stalls = 0; stalls < 6; stalls++)); do
	kill -STOP "${readers[@]}"
	sleep 0.4
	kill -CONT "${readers[@]}"
	sleep 0.2
done
wait "${writers[@]}"
kill "${storms[@]}"
echo 0 >$TSYNC_SYS/enable
check "both readers reach the end" wait "${readers[@]}"
cp /tmp/{odd,sendfile}.tsync $TSYNC_SYS/stats "$OUT"

for reader in odd sendfile; do
	check "$reader reads: decoded plus lost is written, on every CPU" \
		oracle accounted stats $reader.tsync $MARKS
done
finish
