#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# report against the kernel's own figures: ftrace's exits, and the scheduler's run-queue wait. The
# guest is paused at both ends, so that all three see the same run.
# shellcheck source=selftests/vm/stalls-lib.sh
. /rig/vm/stalls-lib.sh

TRACEFS=/sys/kernel/tracing

waited_ns() {
	cut -d' ' -f2 "/proc/$(guest_pid a)/task/$vcpu/schedstat"
}

# Prints ftrace's exits as a JSON object of counts. arm64 names a trap's class apart.
ftrace_exits() {
	# shellcheck disable=SC2016
	outside bash -c 'sed -nE "s/.* kvm_exit: .*reason (.*) rip .*/\1/p
			s/.* kvm_exit: TRAP: HSR_EC: [^ ]* \(([^)]*)\).*/\1/p
			s/.* kvm_exit: ([A-Z_]*): HSR_EC.*/\1/p" ftrace.txt |
		jq -Rnc "reduce inputs as \$name ({}; .[\$name | gsub(\" \"; \"_\")] += 1)"'
}

kvm_load
load events=sched,irq,timer,kvm,power
guest_start a
confine a
vcpu=$(guest_vcpu_tid a 1)
pin 1 "$vcpu"
guest_run a 'hog spinner 1 0 0 &>/dev/null &'
guest_monitor a stop

echo 16384 >$TRACEFS/buffer_size_kb
echo kvm_exit >$TRACEFS/set_event
start_recording
before=$(waited_ns)
guest_monitor a cont
guest_run a 'cat /proc/cpuinfo /proc/interrupts >/dev/null; echo hello >/dev/console' &
hog rival 1 0 2000
wait
guest_monitor a stop
waited=$(($(waited_ns) - before))
end_recording run
: >$TRACEFS/set_event
cat $TRACEFS/trace >/tmp/ftrace.txt
: >$TRACEFS/trace
cp /tmp/ftrace.txt "$OUT"
echo 1408 >$TRACEFS/buffer_size_kb

exits=$(ftrace_exits)
echo "# ftrace: $exits; /proc: $waited ns"
check "exits by reason equal ftrace's" prints 'report run.host.tsync' "
	[.vms[0].exits_by_reason[] | {(.reason): .count}] | add | length >= 3 and . == $exits"
check "runnable time agrees with /proc within 2%" prints 'report run.host.tsync' "
	.vms[0].vcpus[] | select(.thread == $vcpu) | (.preempted_ns / $waited - 1 | fabs) <= 0.02"
check "the rival is who preempted it" prints 'report run.host.tsync' "
	.vms[0].vcpus[] | select(.thread == $vcpu) | .preempted_by[0].task == \"rival\""
check "idle states are reported" prints 'report run.host.tsync' '
	any(.machines[0].cpus[].idle_states[]; .count > 0 and .ns > 0)'

guest_monitor a cont
hog rival 1 0 0 &
tsync top --json --updates 3 >"$OUT/top.json"
check "top shows the vCPU and its rival sharing a CPU" outside bash -c "[[ \$(jq -s '
	length == 3 and (.[1:] | all((.to - .from) as \$ns | .vms[0].vcpus[] | select(.vcpu == 1) |
		.preempted_by[0].task == \"rival\" and .preempted_ns > 0.25 * \$ns and
		.guest_ns > 0.1 * \$ns and .unknown_ns < 0.05 * \$ns))' top.json) == true ]]"
finish
