#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The cost of the irq, timer, power and kvm groups, each beside ftrace with the like events.
#
# machine: x86-6.1 --icount
# machine: x86-6.12 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# compare GROUP OPERATION COMMAND...
compare() {
	local recorder

	under_nothing "${@:3}"
	under_ftrace "$1" "${@:3}"
	under_tsync "$1" "${@:3}"
	for recorder in tsync ftrace; do
		figure "$1, $recorder: added instructions per $2" "$(per_operation $recorder)"
		figure "$1, $recorder: bytes per $2" "${BYTES[$recorder]} / ${OPERATIONS[$recorder]}"
		figure "$1, $recorder: events per $2" "${EVENTS[$recorder]} / ${OPERATIONS[$recorder]}"
	done
	figure "$1: times cheaper than tuned ftrace" "$(advantage_over ftrace)"
}

# bench-load keeps the CPU from idling. A wake-up from idle is late by the second of its two records.
wake_from_idle() {
	cyclictest -q -N -p 1 -i 500 -l 5000 --laptop 2>/dev/null |
		awk '{ sub(/.*Avg: */, "") } END { print $1 * 5000, 5000 }'
}

compare irq interrupt bench-load sleep 5000
compare timer expiry bench-load sleep 5000
compare power wake-up wake_from_idle
kvm_load
compare kvm exit bench-load exit 10000
finish_benchmark
