#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# ftrace, recording the same run, sees the same switches, wakings and names.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

TRACEFS=/sys/kernel/tracing

workload() {
	echo 1 >"$TRACEFS"/tracing_on
	shapeshift 30
	hackbench -g 1 -f 5 -l 30 >/dev/null
	# The same pids again, under other names.
	echo $((BASHPID + 1)) >/proc/sys/kernel/ns_last_pid
	storm 1000
	shapeshift 5
	echo 0 >"$TRACEFS"/tracing_on
}

# Small rings, so that names are restated several times.
load buffer_kb=256 events=sched,irq,timer,power
echo 4096 >$TRACEFS/buffer_size_kb
echo 0 >$TRACEFS/tracing_on
echo sched_switch sched_waking >$TRACEFS/set_event
: >$TRACEFS/trace
storm 500
export -f workload
export TRACEFS
check "record runs a command" tsync record -o /tmp/run.tsync -- bash -c workload
check "the recording is its owner's alone" test "$(stat -c %a /tmp/run.tsync)" = 600
cat $TRACEFS/trace >/tmp/ftrace.txt
: >$TRACEFS/set_event
echo 1 >$TRACEFS/tracing_on
cp /tmp/ftrace.txt /tmp/run.tsync "$OUT"

check "nothing was lost, and the past is left out" \
	holds '.machines[0].cpus | all(.lost == 0) and (map(.earlier) | add > 1500)' run.tsync
check "ftrace saw the same events and names" oracle like_ftrace 4000 ftrace.txt run.tsync
check "every group and the sampler are there" outside bash -c "tsync dump --json run.tsync |
	jq -se '[\"sample\", \"irq_handler_entry\", \"softirq_exit\", \"hrtimer_expire_entry\",
		\"idle_entry\", \"task_newtask\", \"sched_process_exit\"] - map(.event) == []'"

tsync dump /tmp/run.tsync | md5sum >"$OUT/dump.md5"
check "this machine's tool prints what the build machine's does" \
	outside bash -c 'tsync dump run.tsync | md5sum | cmp - dump.md5'
finish
