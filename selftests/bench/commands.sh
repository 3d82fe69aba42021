#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Native speed of each command that reads recordings, in CPU time, on shapes and a seed that
# nothing was tuned to. profile, correlate and recover need other input, and have their own.
#
# machine: x86-6.1 --timeout 900
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# fleet MILLIONS_OF_EVENTS CPUS GUESTS VCPUS_PER_GUEST
fleet() {
	local rates rate command

	rates=$(outside_script bench/fleet/commands.sh \
		"$(calculate "$1 * 1e6" 0)" "${@:2}" 77) || bail "cannot measure $*"
	while IFS=';' read -r rate command; do
		figure "$1 M events, $2 CPUs: $command, M events/s" "$rate / 1e6"
	done <<<"$rates"
}

fleet 0.3 2 1 1
fleet 3 48 12 4
fleet 30 48 12 4
finish_benchmark
