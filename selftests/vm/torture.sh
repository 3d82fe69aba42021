#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Everything at once, on the debug kernel, for $DURATION seconds and at least $LOADS loads.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${DURATION:=1800}" "${LOADS:=1000}"
LEAKS=/sys/kernel/debug/kmemleak

# pick NAME VALUE...: writes one of the values, if the module is there just now.
pick() {
	local values=("${@:2}")

	echo "${values[RANDOM % ${#values[@]}]}" >"$TSYNC_SYS/$1"
}

change_settings() {
	pick events none sched sched,irq,timer,kvm,power irq,kvm
	pick sample_hz 0 99 10000
	pick sample_cpus 0 1 0-1
	pick stack_depth 0 16
	pick counters none page-faults,memory
	pick trigger_us 0 1
	pick enable 0 1 1 1
	pick mark torture
	pick trigger 1
	sleep 0.1
}

plug_cpu() {
	echo 0 >/sys/devices/system/cpu/cpu1/online
	echo 1 >/sys/devices/system/cpu/cpu1/online
	sleep 2
}

come_stall_and_die() {
	cat "$TSYNC_SYS"/buffer >/dev/null &
	sleep 0.1
	kill -STOP $!
	sleep 0.1
	kill -CONT $!
	kill -KILL $!
	wait $!
}

cycle_kvm() {
	kvm_load
	bench-load exit 300
	rmmod kvm_amd kvm || rmmod kvm_intel kvm
}

inject_nmi() {
	host_monitor nmi
	sleep 1
}

# Each ends only between turns, so that it leaves the machine as it found it.
keep_doing() {
	while [[ -e /tmp/torturing ]]; do "$@"; done &>/dev/null &
	tormentors+=($!)
}

no_leaks() {
	# An object is reported once it is five seconds old and two scans have missed it.
	sleep 6
	echo scan >"$LEAKS" && echo scan >"$LEAKS" && ! grep . "$LEAKS"
}

echo scan >$LEAKS || bail "this is not the debug kernel"
echo clear >$LEAKS
echo 0 >/proc/sys/kernel/unknown_nmi_panic
: >/tmp/torturing
keep_doing storm 300
for torment in change_settings plug_cpu come_stall_and_die cycle_kvm inject_nmi; do
	keep_doing $torment
done

for ((loads = 0, SECONDS = 0; loads < LOADS || SECONDS < DURATION; loads++)); do
	load buffer_kb=16 sample_hz=10000
	sleep "0.$((RANDOM % 10))"
	unload
done
echo "# $loads loads in $SECONDS s"

# One more load under the same torments, for the accounts.
load buffer_kb=16
sleep 10
rm /tmp/torturing
wait "${tormentors[@]}"
echo 1 >$TSYNC_SYS/enable
echo 0 >$TSYNC_SYS/enable
cat $TSYNC_SYS/buffer >"$OUT/last.tsync"
check "every record is accounted for" holds "[.machines[0].cpus[] | .decoded + .lost + .earlier] ==
	[$(sed -n 's/^cpu[0-9]* //p' $TSYNC_SYS/stats | paste -sd,)]" last.tsync
unload
check "nothing leaked" no_leaks
finish
