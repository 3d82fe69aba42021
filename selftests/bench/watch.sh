#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What "snapshot --on-trigger" costs on a quiet machine that runs one instruction a nanosecond.
#
# machine: x86-6.1 --icount
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# Prints the watcher's time on the CPU in nanoseconds, and the time since boot in seconds.
usage() {
	local busy_ns uptime

	read -r busy_ns _ <"/proc/$watcher/schedstat"
	read -r uptime _ </proc/uptime
	echo "$busy_ns $uptime"
}

load
tsync snapshot -o /tmp/spike.tsync --on-trigger 2>/dev/null &
watcher=$!
sleep 1
read -r ns_before before < <(usage)
sleep 60
read -r ns_after after < <(usage)
target "percent of a core" "($ns_after - $ns_before) / 1e7 / ($after - $before)" 'at most' 1
finish_benchmark
