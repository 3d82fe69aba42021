#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# How fast recover scans a dump of this machine from the page cache, natively, beside plain reading.
#
# machine: x86-6.1
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh

# best_seconds COMMAND...: the least CPU time of five runs outside.
best_seconds() {
	# shellcheck disable=SC2016
	outside bash -ec 'TIMEFORMAT="%U + %S"
		for run in 1 2 3 4 5; do time "$@" &>/dev/null; done 2>times
		awk "{ print \$1 + \$3 }" times | sort -n | head -n 1' - "$@"
}

load
taskset 1 storm 50000
host_monitor "dump-guest-memory $OUT/dump" || bail "cannot dump the machine"
bytes=$(outside stat -c %s dump)
ours=$(best_seconds tsync recover -o found dump) || bail "tsync recover failed"
reading=$(best_seconds dd if=dump of=/dev/null bs=128K)
kb=$(outside python3 -c 'import os; os.system("tsync recover -o found dump >/dev/null")
import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)')
outside rm dump

figure "size of the dump, GB" "$bytes / 1e9" 2
figure "dd: GB a second" "$bytes / 1e9 / $reading"
figure "tsync recover: peak memory, MB, at most" "$kb / 1e3"
target "tsync recover: GB a second" "$bytes / 1e9 / $ours" 'at least' 2
finish_benchmark
