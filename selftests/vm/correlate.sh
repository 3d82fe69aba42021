#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# perf and trace-cmd record in a guest whose clock steps, while ftrace on the host records its
# runs. CASES: forward (default options), backward, named (a pause, under MONOTONIC), tsc.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${CASES:=forward}"
TRACEFS=/sys/kernel/tracing
declare -A CLOCKS=([forward]='local perf' [backward]='local perf' [named]=mono [tsc]=x86-tsc)

# foreign TEST ARGUMENT...: see oracle/foreign.py.
foreign() {
	outside_script oracle/foreign.py "$@"
}

# The host's own view of the runs, on each clock that the case's files use.
trace_runs() {
	local clock

	for clock in ${CLOCKS[$1]}; do
		mkdir "$TRACEFS/instances/$clock"
		echo "$clock" >"$TRACEFS/instances/$clock/trace_clock"
		echo 16384 >"$TRACEFS/instances/$clock/buffer_size_kb"
		echo kvm_entry kvm_exit >"$TRACEFS/instances/$clock/set_event"
	done
}

save_runs() {
	local clock

	for clock in ${CLOCKS[$1]}; do
		echo 0 >"$TRACEFS/instances/$clock/tracing_on"
		trace-cmd extract -B "$clock" --compression none -o /tmp/runs.dat &>/dev/null
		mv /tmp/runs.dat "$OUT/$1.$clock.runs"
		[[ ! -d $TRACEFS/instances/$clock ]] || rmdir "$TRACEFS/instances/$clock"
	done
}

# in_guest CASE TRACE_CMD_OPTIONS PERF_COMMAND MIDWAY: both tools record one workload.
in_guest() {
	guest_run a "cd /tmp; echo 'roam 80; $4; roam 80' >work; echo '$3 sh work' >profile
		     trace-cmd record $2 -o $1.dat sh profile &>log || sed 's/^/# /' log"
}

case_forward() {
	in_guest forward '-e sched' 'perf record -o forward.data' 'step-counter 1 200000000'
}

case_backward() {
	in_guest backward '--compression none -e sched -B other -e sched_switch' \
		'>backward.data perf record -e cpu-clock,cs --sample-cpu -o -' \
		'step-counter 0 -100000000'
}

case_named() {
	guest_run a 'mkfifo /tmp/midway /tmp/resumed'
	in_guest named '--file-version 6 -C mono -e sched' \
		'perf record -e cpu-clock -a -z -k mono -o named.data' 'echo >midway; read _ <resumed' &
	guest_run a 'read -r _ </tmp/midway'
	guest_monitor a stop
	sleep 0.5
	guest_monitor a cont
	guest_run a 'echo >/tmp/resumed'
	wait $!
}

case_tsc() {
	in_guest tsc '-C x86-tsc -e sched' '' 'step-counter 1 100000000'
}

load buffer_kb=16384
# A step leaves one CPU's kvm-clock behind, and its time stands still at each update by the other.
# If that is just short of a tick, a tickless kernel re-arms its timer there for ever.
[[ $CASES == named ]] || periodic=(--append 'nohz=off highres=off')
guest_start a -m 512M "${periodic[@]}"
guest_load a buffer_kb=4096
# At perf's usual 4 kHz, a guest in an emulator does nothing but take samples.
guest_run a 'echo 200 >/proc/sys/kernel/perf_event_max_sample_rate'
[[ $ARCH != amd64 ]] || guest_run a 'modprobe msr allow_writes=on'
for name in ${CASES//,/ }; do
	trace_runs "$name"
	"case_$name"
	save_runs "$name"
	guest_get a "/tmp/$name.dat" "$OUT/$name.dat"
	[[ $name == tsc ]] || guest_get a "/tmp/$name.data" "$OUT/$name.data"
done
save_guest a a.tsync
guest_stop a
tsync-record snapshot -o "$OUT/host.tsync"

for name in ${CASES//,/ }; do
	read -r ftrace_clock perf_clock <<<"${CLOCKS[$name]}"
	check "$name: trace-cmd reads every event, and each is in a run" \
		foreign corrected_dat "$name.dat" "$name.$ftrace_clock.runs" host.tsync a.tsync
	[[ $name == tsc ]] || check "$name: perf reads every event, and each is in a run" \
		foreign corrected_perf "$name.data" "$name.${perf_clock:-$ftrace_clock}.runs" \
		host.tsync a.tsync
done
check "trace-cmd lists the exported events as dump does" foreign same_as_dump host.tsync a.tsync
finish
