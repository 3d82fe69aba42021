# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Sourced by the benchmarks, inside the machine: runs a workload under each recorder.

# shellcheck source=selftests/lib.sh
. /rig/lib.sh

TRACEFS=/sys/kernel/tracing

# The ftrace events that correspond to each of tsync's groups.
declare -A LIKE_EVENTS=(
	[sched]="sched_switch sched_waking sched_wakeup_new sched_migrate_task task_newtask
		 task_rename sched_process_exit"
	[irq]="irq_handler_entry irq_handler_exit softirq_entry softirq_exit"
	[timer]="hrtimer_expire_entry hrtimer_expire_exit"
	[kvm]="kvm_entry kvm_exit kvm_vcpu_wakeup kvm_userspace_exit"
	[power]="cpu_idle cpu_frequency"
)
if [[ $ARCH == amd64 ]]; then
	LIKE_EVENTS[irq]+=$(printf ' %s' \
		{local_timer,reschedule,call_function,call_function_single,irq_work}_{entry,exit})
else
	LIKE_EVENTS[irq]+=" ipi_entry ipi_exit"
fi

# Indexed by recorder: what the last workload took, and what was recorded meanwhile.
declare -A INSTRUCTIONS OPERATIONS EVENTS BYTES

calculate() {
	awk "BEGIN { printf \"%.${2:-1}f\", ($1) }"
}

# figure DESCRIPTION EXPRESSION [DECIMALS]
figure() {
	local value

	value=$(calculate "$2" "${3-}") || bail "cannot work out $1: $2"
	printf '# figure\t%s\t%s\n' "$1" "$value"
}

# target DESCRIPTION EXPRESSION 'at least'|'at most' LIMIT
target() {
	local value operator='<=' verdict=MISSED

	value=$(calculate "$2" 2) || bail "cannot work out $1: $2"
	[[ $3 == 'at most' ]] || operator='>='
	[[ $(calculate "($2) > 0 && ($2) $operator $4" 0) != 1 ]] || verdict=met
	printf '# figure\t%s\t%s\t%s\t%s\n' "$1" "$value" "$3 $4" $verdict
}

# timed RECORDER COMMAND...: the command prints its instructions and operations, as bench-load does.
timed() {
	local result

	result=$("${@:2}") || bail "failed: ${*:2}"
	read -r "INSTRUCTIONS[$1]" "OPERATIONS[$1]" "EVENTS[$1]" "BYTES[$1]" <<<"${result//$'\n'/ }"
}

# added RECORDER: an expression for the instructions that it added to the workload.
added() {
	echo "(${INSTRUCTIONS[$1]} - ${INSTRUCTIONS[none]})"
}

under_nothing() {
	# The first run also pays for reading the programs from disk.
	timed none "$@"
	timed none "$@"
}

tsync_stat() {
	awk -v key="$1" '$1 == key { print $2 }' $TSYNC_SYS/stats
}

# under_tsync GROUP COMMAND...
under_tsync() {
	local records bytes

	load events="$1" sample_hz=0
	records=$(tsync_stat records) bytes=$(tsync_stat bytes)
	timed tsync "${@:2}"
	EVENTS[tsync]=$(($(tsync_stat records) - records))
	BYTES[tsync]=$(($(tsync_stat bytes) - bytes))
	unload
}

# ftrace_start GROUP...
# ftrace at its cheapest: the raw counter for a clock where it has one, and no task names.
ftrace_start() {
	local group event

	echo 0 >$TRACEFS/tracing_on
	echo 32768 >$TRACEFS/buffer_size_kb
	[[ $ARCH != amd64 ]] || echo x86-tsc >$TRACEFS/trace_clock
	echo 0 >$TRACEFS/options/record-cmd
	for group; do
		for event in ${LIKE_EVENTS[$group]}; do
			echo "$event" >>$TRACEFS/set_event || bail "ftrace has no event $event"
		done
	done
	: >$TRACEFS/trace
	echo 1 >$TRACEFS/tracing_on
}

ftrace_stat() {
	awk -v key="$1:" '$1 == key { sum += $2 } END { print sum }' $TRACEFS/per_cpu/cpu*/stats
}

# under_ftrace GROUP COMMAND...
under_ftrace() {
	ftrace_start "$1"
	timed ftrace "${@:2}"
	echo 0 >$TRACEFS/tracing_on
	: >$TRACEFS/set_event
	(($(ftrace_stat overrun) == 0)) || bail "ftrace's buffer was too small"
	EVENTS[ftrace]=$(ftrace_stat entries)
	BYTES[ftrace]=$(ftrace_stat bytes)
}

under_ebpf() {
	timed ebpf bench-bpf "$@"
}

# compare_switches RECORDER...: the usual figures of a workload whose operations are switches.
compare_switches() {
	local recorder

	for recorder; do
		figure "$recorder: added instructions per switch" "$(per_operation "$recorder")"
		figure "$recorder: bytes per event" "${BYTES[$recorder]} / ${EVENTS[$recorder]}"
	done
}

per_operation() {
	echo "($(added "$1") / ${OPERATIONS[$1]})"
}

# advantage_over RECORDER
advantage_over() {
	echo "$(per_operation "$1") / $(per_operation tsync)"
}

# A benchmark fails only if it cannot measure; run.sh reports missed targets.
finish_benchmark() {
	ktap_result ok measured
	finish
}
