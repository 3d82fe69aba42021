#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# vCPU ids that skip a number, vCPUs added in reverse order, and a vCPU held by a FIFO spinner.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

# A spinner that rests, since the emulator has two CPUs for all six.
start_spinner() {
	guest_run a "cp /usr/bin/bash /tmp/spinner$1
		     taskset -c $1 /tmp/spinner$1 -c 'exec 3<> <(:)
			while :; do read -t 0.02 -u 3; done' &>/dev/null &"
}

# hold THREAD SPINNER: stops that one thread for a while.
hold() {
	hold-thread "$1" "echo hold $1 $2 >$TSYNC_SYS/mark; sleep 1; echo release >$TSYNC_SYS/mark"
}

# thread_of SOCKET CORE: by QEMU's own account.
thread_of() {
	guest_qmp a query-cpus-fast | jq -r ".. | objects |
		select(.props.\"socket-id\" == $1 and .props.\"core-id\" == $2) | .\"thread-id\""
}

add_vcpu() {
	guest_monitor a "device_add host-x86_64-cpu,socket-id=$1,core-id=$2,thread-id=0"
	guest_run a "until echo 1 >/sys/devices/system/cpu/cpu$3/online; do sleep 0.2; done 2>/dev/null"
}

load buffer_kb=4096
guest_start a -smp 4,sockets=2,cores=3,maxcpus=6
guest_load a sample_hz=10 events=sched
record_host host.tsync

started=$SECONDS
guest_run a "chrt -f 50 taskset -c 3 bash -c 'while :; do :; done' & sleep 0.3
	     echo 20 >$TSYNC_SYS/sample_hz; tsync-record -o - -d 0.01 >/tmp/brief.tsync; kill \$!"
check "a FIFO spinner delays neither a setting nor a recording" test $((SECONDS - started)) -lt 10
guest_get a /tmp/brief.tsync "$OUT/brief.tsync"

add_vcpu 1 2 4
add_vcpu 1 1 5
# Guest CPU n is at this socket and core.
places=('0 0' '0 1' '0 2' '1 0' '1 2' '1 1')
for cpu in "${!places[@]}"; do
	start_spinner "$cpu"
	# shellcheck disable=SC2086
	threads+=("$(thread_of ${places[cpu]})")
done
for cpu in "${!places[@]}"; do
	hold "${threads[cpu]}" "spinner$cpu"
done
relay a 4 5
save_guest a guest.tsync
end_host

check "each guest CPU is found on its own vCPU and thread" holds "$GUEST_CPUS |
	map(.vcpu.id) == [0, 1, 2, 4, 6, 5] and map(.vcpu.thread) == [$(IFS=, && echo "${threads[*]}")] and
	all(.outside == 0)" host.tsync guest.tsync
check "holding a thread stalls the right spinner" oracle victims 6 host.tsync guest.tsync
check "marks through the added vCPUs keep their order" oracle relay $relayed host.tsync guest.tsync
check "the brief recording places all four CPUs" holds "$GUEST_CPUS | length == 4 and
	all(.method == \"exact\" and .outside == 0)" host.tsync brief.tsync
finish
