#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The main job: a host and its guest on one timeline, by each method, and never a false fit.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

: "${EVENTS:=100000}"

# Under emulation a 32-bit guest whose vCPUs change places crashes, with or without tsync.
[[ $GUEST_ARCH == "$ARCH" ]] && step=1 || step=0

shuffle_vcpus() {
	local threads=("$@") turn

	for ((turn = 0; ; turn += step)); do
		taskset -pc $((turn % 2)) "${threads[0]}"
		taskset -pc $(((turn + 1) % 2)) "${threads[1]}"
		sleep 0.2
	done >/dev/null
}

offsets_match_debugfs() {
	local cpu offset

	for cpu in 0 1; do
		offset=$(cat /sys/kernel/debug/kvm/"$(guest_pid a)"-*/vcpu"$cpu"/tsc-offset) || return
		# As text, since jq would round it.
		outside tsync check --json host.tsync a.tsync | grep "\"thread\": ${threads[cpu]}," \
			-A20 | grep -m1 '"offset"' | grep -F ": $offset," || return
	done
}

# The guest goes first here; the other tests load the host's module first.
guest_start a
guest_load a buffer_kb=4096
threads=("$(guest_vcpu_tid a 0)" "$(guest_vcpu_tid a 1)")
load
record_host host.tsync

shuffle_vcpus "${threads[@]}" &
shuffler=$!
next_beacon
relay a 0 1
guest_run a "taskset -c 0 storm $((EVENTS / 7)) & taskset -c 1 storm $((EVENTS / 7)); wait"
for _ in 1 2 3; do
	guest_run a "echo date $(date +%s%N) >$TSYNC_SYS/mark"
	next_beacon
done
relay a 1 0
kill $shuffler
save_guest a a.tsync
end_host

check "both vCPUs are exact, and their own threads" holds "$GUEST_CPUS |
	map([.method, .error_ns, .outside, .lost, .vcpu.thread]) ==
	[[\"exact\", 0, 0, 0, ${threads[0]}], [\"exact\", 0, 0, 0, ${threads[1]}]]" a.tsync host.tsync
check "$EVENTS events of two vCPUs lie inside their runs" \
	oracle contained "$EVENTS" $((2 * step)) host.tsync a.tsync
[[ $ARCH != amd64 ]] || check "the offsets are KVM's, to the cycle" offsets_match_debugfs
check "marks passed to the guest and back keep their order" oracle relay $relayed host.tsync a.tsync
check "bracket's bound holds the exact time" oracle bounded bracket host.tsync a.tsync
check "marks keep their order under bracket" oracle relay $relayed --sync bracket host.tsync a.tsync
check "pairing's bound holds the exact time" oracle bounded pairing host.tsync a.tsync
check "the guest alone gets pairing" holds '.clock == "realtime" and
	.machines[0].method == "pairing"' a.tsync
check "and so the host's wall-clock times" oracle wall_clock a.tsync

unload
load
tsync-record -o "$OUT/later.tsync" -d 0.3
check "a host recording from another load is refused" \
	refused "no other recording saw a beacon" outside tsync dump later.tsync a.tsync
check "the same file twice is refused" \
	refused "hold the same events" outside tsync dump host.tsync a.tsync a.tsync

# One changed byte makes the module believe that it was built for another kernel.
unload
version=$(uname -v)
sed "s/${version:1:12}/${version:1:11}~/" "$TSYNC_KO" >/tmp/foreign.ko
TSYNC_KO=/tmp/foreign.ko load
relayed=0
record_host foreign.tsync
guest_run a "rmmod tsync; insmod \$TSYNC_KO"
next_beacon
relay a 0 1
next_beacon
save_guest a b.tsync
end_host
if [[ $GUEST_ARCH == "$ARCH" ]]; then
	check "a module built for another kernel falls back to bracket" holds "$GUEST_CPUS |
		all(.method == \"bracket\" and .vcpu.id == null and .mappings == [])" foreign.tsync b.tsync
	check "and marks keep their order" oracle relay $relayed foreign.tsync b.tsync
	check "and exact is refused" \
		refused "could not read KVM" outside tsync check --sync exact foreign.tsync b.tsync
else
	check "a module built for another kernel cannot see a 32-bit guest's beacons" \
		refused "no other recording saw a beacon" outside tsync check foreign.tsync b.tsync
fi
finish
