#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: measure.sh EVENTS CPUS GUESTS VCPUS_PER_GUEST
# Generates such recordings, and runs the tsync on PATH over them. Prints their events and bytes,
# then for each of why and report the CPU seconds of the best of three runs, and the heap's peak;
# then the events a second of trace-cmd report, on an export of a million events of the same kind.
# shellcheck source=selftests/bench/fleet/lib.sh
. "$(dirname "$0")/lib.sh"

events=$(./generate "$@" 1)
printf '%s %s' "$events" "$(cat ./*.tsync | wc -c)"

for command in why report; do
	seconds=$(best_seconds output tsync $command ./*.tsync)
	[[ $command != why ]] || grep -q "^because the host's task hog" output
	# The C library's own heap profiler.
	peak=$(LD_PRELOAD=libmemusage.so tsync $command ./*.tsync 2>&1 >/dev/null |
		sed -n 's/.*heap peak: \([0-9]*\).*/\1/p')
	printf ' %s %s' "$seconds" "$peak"
done

rm ./*.tsync
./generate 1000000 4 2 2 1 >/dev/null
tsync export --format trace.dat -o host.dat host.tsync >/dev/null
seconds=$(best_seconds output trace-cmd report host.dat)
awk -v seconds="$seconds" 'END { printf " %d\n", NR / seconds }' output
