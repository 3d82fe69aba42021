#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# CPUs that come late, and come and go. Needs several, of which one is online at boot.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${CYCLES:=100}"
CPUS=/sys/devices/system/cpu
count=$(nproc --all)

samplers() {
	grep -cE '#[0-9]+: .*(on_tick|\[tsync\])' /proc/timer_list
}

load sample_hz=500
check "loading brings no CPU online" test "$(<$CPUS/online)" = 0
record_host hotplug.tsync
for ((cycle = 0; cycle < CYCLES; cycle++)); do
	for ((cpu = 1; cpu < count; cpu++)); do
		echo 1 >$CPUS/cpu$cpu/online || bail "CPU $cpu did not come"
		taskset -pc $cpu $$ >/dev/null
		mark last on $cpu
		echo 0 >$CPUS/cpu$cpu/online || bail "CPU $cpu did not go"
	done
done
check "one sampler is left" test "$(samplers)" = 1
end_host

check "nothing is lost" \
	holds ".machines[0].cpus | length == $count and all(.lost == 0)" hotplug.tsync
check "each CPU recorded while online, to its last mark" \
	oracle hotplugged "$CYCLES" "$count" hotplug.tsync
check "no task is said to have waited while a CPU was offline" outside bash -o pipefail -c \
	"tsync why --json hotplug.tsync | jq -e '.delays[0].total_ns < 2e9'"
finish
