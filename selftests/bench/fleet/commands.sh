#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: commands.sh EVENTS CPUS GUESTS VCPUS_PER_GUEST SEED
# Generates such recordings, and prints the events a second of each command that reads them.
# shellcheck source=selftests/bench/fleet/lib.sh
. "$(dirname "$0")/lib.sh"

events=$(./generate "$@")
host_events=$(tsync check --json host.tsync | jq '[.machines[0].cpus[].decoded] | add')

# rate EVENTS 'ARGUMENTS' FILE...
rate() {
	local seconds

	# shellcheck disable=SC2086
	seconds=$(best_seconds /dev/null tsync $2 "${@:3}")
	echo "$1 / $seconds;${2%% -o *}"
}

for command in check dump 'dump --json' why 'why --svg x.svg' report 'report --json' \
	'export --format perfetto -o x.pftrace' 'export --format trace.dat -o x.dat'; do
	rate "$events" "$command" ./*.tsync
done
rate "$host_events" 'top -d 0.1' host.tsync
