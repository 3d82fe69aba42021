#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Everything at once, on the debug kernel, for $DURATION seconds and at least $LOADS loads.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${DURATION:=1800}" "${LOADS:=1000}"
AUDIT_EVERY=50
LEAKS=/sys/kernel/debug/kmemleak
TORMENTS=(switch_storm change_settings plug_cpu come_stall_and_die inject_nmi run_guests)

# Starts no process, which is slow here.
nap() {
	read -rt "$1" <>/tmp/never || :
}

# pick NAME VALUE...: writes one of the values, if the module is there just now.
pick() {
	local values=("${@:2}")

	echo "${values[RANDOM % ${#values[@]}]}" >"$TSYNC_SYS/$1"
}

switch_storm() {
	storm 2000
}

# An audit needs recording to stay on until it is over.
change_settings() {
	nap 0.3
	case $((RANDOM % 8)) in
	0) pick events none sched sched,irq,timer,kvm,power irq,kvm ;;
	1) pick sample_hz 0 99 10000 ;;
	2) pick sample_cpus 0 1 0-1 ;;
	3) pick stack_depth 0 16 ;;
	4) pick counters none page-faults,memory page-faults:1 ;;
	5) pick trigger_us 0 1 && pick trigger 1 ;;
	6) pick mark torture ;;
	7) { flock -n 9 && pick enable 0 && pick enable 1; } 9>/tmp/audit ;;
	esac
}

plug_cpu() {
	nap 10
	echo 0 >/sys/devices/system/cpu/cpu1/online && echo 1 >/sys/devices/system/cpu/cpu1/online
}

come_stall_and_die() {
	local stalled

	cat "$TSYNC_SYS"/buffer >/dev/null &
	nap 0.5
	kill -STOP $!
	stalled=$?
	nap 0.5
	kill -KILL $!
	wait $!
	return "$stalled"
}

inject_nmi() {
	nap 3
	host_monitor nmi
}

# Tiny guests that come and go with kvm.ko; then QEMU, killed somewhere in the boot of Linux.
run_guests() {
	local turn

	for ((turn = 0; turn < 5; turn++)); do
		kvm_load && bench-load exit 300 && rmmod "$(basename /sys/module/kvm_*)" kvm || return
	done
	guest_start a --no-wait
	nap $((30 + RANDOM % 60))
	guest_vcpu_tid a 0
	turn=$?
	guest_stop a
	return "$turn"
}

# Each ends only between turns, so that it leaves the machine as it found it.
keep_doing() {
	while [[ -e /tmp/torturing ]]; do "$1" && echo >>"/tmp/$1.turns"; done &>"/tmp/$1.log" &
	tormentors+=($!)
}

# A reader that is lapped again and again must learn of every record that was written.
audit() {
	flock 9
	echo 1 >$TSYNC_SYS/enable
	cat $TSYNC_SYS/buffer >/tmp/audit.tsync &
	nap 1 && kill -STOP $! && nap 1 && kill -CONT $! && nap 1
	echo 0 >$TSYNC_SYS/enable
	wait $!
	cp /tmp/audit.tsync "$OUT/$1.tsync"
	check "load $1: every record is accounted for" holds "
		[.machines[0].cpus[] | .decoded + .lost + .earlier] ==
		[$(sed -n 's/^cpu[0-9]* //p' $TSYNC_SYS/stats | paste -sd,)]" "$1.tsync"
} 9>/tmp/audit

no_leaks() {
	# An object is reported once it is five seconds old and two scans have missed it.
	sleep 6
	echo scan >"$LEAKS" && echo scan >"$LEAKS" && ! grep . "$LEAKS"
}

echo scan=off >$LEAKS || bail "this is not the debug kernel"
echo 0 >/proc/sys/kernel/unknown_nmi_panic
mkfifo /tmp/never
: >/tmp/torturing
for torment in "${TORMENTS[@]}"; do
	keep_doing "$torment"
done

# Or else the torments leave the loads too little of the machine.
busybox renice -n -10 -p $$
for ((loads = 0, SECONDS = 0; loads < LOADS || SECONDS < DURATION; loads++)); do
	load buffer_kb=16 sample_hz=10000
	if ((loads % AUDIT_EVERY)); then nap "0.$((RANDOM % 6))"; else audit $loads; fi
	unload
done
echo "# $loads loads in $SECONDS s"
rm /tmp/torturing
wait "${tormentors[@]}"

for torment in "${TORMENTS[@]}"; do
	check "$torment had $(wc -l <"/tmp/$torment.turns") turns" test -s "/tmp/$torment.turns" ||
		tail -n 5 "/tmp/$torment.log"
done
check "nothing leaked" no_leaks
check "lockdep was watching to the end" grep -q 'debug_locks: *1' /proc/lockdep_stats
finish
