#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest that floods beacons, and one that replays another's, on the victim's own host CPU.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

FLOOD=30000

stat_of() {
	sed -n "s/^$1 //p" $TSYNC_SYS/stats
}

guest_start victim -smp 1 --no-wait
guest_start forger -smp 1
guest_load victim
guest_load forger
sleep 0.6
load
record_host host.tsync
taskset -apc 0 "$(guest_pid victim)" >/dev/null
taskset -apc 0 "$(guest_pid forger)" >/dev/null
sleep 0.6

# All of the victim's tokens so far: some that the host saw, and some from before it recorded.
save_guest victim early.tsync
tokens=$(outside tsync dump early.tsync | sed -n 's/.* beacon token=\(0x[0-9a-f]*\).*/\1/p' | xargs)
started=$SECONDS
guest_run forger "forge-beacons $FLOOD $tokens" &
forger=$!
relay victim 0
wait $forger
flood_seconds=$((SECONDS - started + 1))
relay forger 0
next_beacon
relay victim 0
save_guest victim victim.tsync
save_guest forger forger.tsync
end_host

dropped=$(stat_of dropped_beacons)
check "the host lets in 20 beacons a second, and a burst of 16" \
	test $((FLOOD - dropped)) -le $((16 + 20 * flood_seconds))
check "the victim keeps its own VM, and the forgery is reported" holds "${GUEST_CPUS}[0] |
	.vcpu.process == $(guest_pid victim) and .outside == 0 and .beacons_contested >= 2 and
	all(.steps[]; .kind != \"migration\")" host.tsync victim.tsync
check "none of the victim's beacons was crowded out" outside bash -c "
	tsync dump --json host.tsync victim.tsync | jq -se '
	[.[] | select(.event == \"beacon\").token] as \$sent | (\$sent | length > 4) and
	\$sent - [.[] | select(.event == \"beacon_seen\").token] == []'"
check "both guests merge, with their marks in order" \
	oracle relay $relayed host.tsync victim.tsync forger.tsync
finish
