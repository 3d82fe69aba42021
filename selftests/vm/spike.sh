#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One stall in a long, loaded run makes a guest and its host save the same window.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

RING_BYTES=$((1024 * 1024))
THROTTLE=/proc/sys/kernel/sched_rt_runtime_us
BYTES="awk '\$1 == \"bytes\" { print \$2 }' $TSYNC_SYS/stats"

rings_have_wrapped() {
	(($(eval "$BYTES") > 4 * RING_BYTES && $(guest_run a "$BYTES") > 2 * RING_BYTES))
}

guest_says() {
	guest_run a "grep -q '$1' /tmp/log"
}

one_pair() {
	[[ $(cd "$OUT" && echo spike.*.tsync) == spike.1.tsync ]] &&
		[[ $(guest_run a 'echo /tmp/*.tsync') == /tmp/spike.1.tsync ]]
}

# ignored LOG TEXT
ignored() {
	guest_run a "echo 1 >$TSYNC_SYS/trigger" && await says "$1" "$2"
}

load
guest_start a -smp 1
taskset -pc 1 "$(guest_vcpu_tid a 0)" >/dev/null
taskset -pc 0 $$ >/dev/null
guest_load a
chrt -f 2 tsync snapshot -o "$OUT/spike.tsync" --on-trigger --trust-vm "$(guest_vcpu_tid a 0)" \
	--before 3 --vm-interval 1h &>/tmp/trusting &
chrt -f 2 tsync snapshot -o "$OUT/wary.tsync" --on-trigger &>/tmp/wary &
storm 1000000000 &
load=($!)
last-words load 0 0 >/dev/null &
load+=($!)
# shellcheck disable=SC2016
guest_run a 'chrt -f 2 tsync-record snapshot -o /tmp/spike.tsync --on-trigger --before 3 &>/tmp/log &
	     cyclictest -q -p 50 -i 20000 --default-system &>/dev/null &
	     last-words load 0 0 &>/dev/null & echo $! >/tmp/load
	     storm 1000000000 &>/dev/null & echo $! >>/tmp/load'
await guest_says waiting || bail "the guest's watcher did not start"
guest_run a "echo 1000000 >$TSYNC_SYS/trigger_us"
await rings_have_wrapped || bail "the load is too light: $(eval "$BYTES"; guest_run a "$BYTES")"

throttle=$(<$THROTTLE)
echo -1 >$THROTTLE
hog culprit 1 90 1500
echo "$throttle" >$THROTTLE
kill "${load[@]}"
# shellcheck disable=SC2016
guest_run a 'kill $(</tmp/load)'
check "the guest saves a snapshot, since its timer was late" await guest_says 'timer was'
check "so does the host, for that VM" await says /tmp/trusting "triggered by VM $(guest_pid a)"
check "there is one pair" one_pair
guest_get a /tmp/spike.1.tsync "$OUT/guest.tsync"
check "a trigger too soon after is ignored" ignored /tmp/trusting 'within --vm-interval'
check "without --trust-vm the host only says so" says /tmp/wary 'ignored without --trust-vm'
check "and neither saved anything" test "$(cd "$OUT" && echo *.?.tsync)" = spike.1.tsync
guest_stop a
check "trust ends with the VM" await says /tmp/trusting 'trusted no longer'

check "the pair merges exactly, with no loss" holds \
	"($GUEST_CPUS"' | all(.method == "exact")) and ([.machines[].cpus[].lost] | add == 0)' \
	spike.1.tsync guest.tsync
check "both hold the stall and the time around it" holds \
	'[.machines[].window] | (map(.to) | min) - (map(.from) | max) > 3e9' spike.1.tsync guest.tsync
check "their tasks have names" judge named spike.1.tsync guest.tsync
check "why names the cause" outside bash -o pipefail -c \
	'tsync why --json --machine a spike.1.tsync guest.tsync | jq ".delays[0] |
	 .total_ns > 1.4e9 and (.causes | max_by(.ns) | .ns > 1.4e9 and (.who | test(\"culprit\")))" |
	 grep -x true'
finish
