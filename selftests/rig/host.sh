# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2153
#
# Started by init in the outer machine: runs the tests with the kernel's runner.

set -a
# shellcheck source=/dev/null
. /rig/platform
set +a

BASE_DIR=/rig
# shellcheck source=/dev/null
. /rig/kselftest/runner.sh
# shellcheck source=selftests/rig/monitor.sh
. /rig/monitor.sh

CGROUP=/sys/fs/cgroup/test

# Replaces the runner's own, which buffers when there is no perl and so hides where a test hangs.
tap_prefix() {
	local line

	while IFS= read -r line || [[ $line ]]; do echo "# $line"; done
}

# Says what a test that ran out of time was waiting for, here and in each guest.
describe_hang() {
	local guest processes='ps -N --ppid 2 -o pid,psr,stat,time,wchan:24,args --forest'

	$processes | cut -c-160
	for guest in /run/guests/*/pid; do
		[[ -e $guest ]] || continue
		guest=${guest%/pid}
		echo "guest ${guest##*/}:"
		hmp "$guest" 'info registers -a' | grep -E '^(CPU#|[RE]IP=| ?PC=|PSTATE=)'
		timeout 20 channel-run "$guest" "$processes | cut -c-160" || echo "it does not answer"
	done
}

# Replaces the runner's own, to leave nothing of a test behind however it ends.
tap_timeout() {
	local status

	(echo 0 >$CGROUP/cgroup.procs &&
		exec setsid timeout --foreground -k 5 "$TIME_LIMIT" "./$BASENAME_TEST") </dev/null
	status=$?
	((status != 124)) || describe_hang
	echo 1 >$CGROUP/cgroup.kill
	while [[ $(<$CGROUP/cgroup.events) == *'populated 1'* ]]; do sleep 0.05; done
	[[ ! -d /run/guests ]] || rm -r /run/guests
	[[ ! -d /sys/module/tsync ]] || rmmod tsync || status=1
	return $status
}

mount -t cgroup2 none /sys/fs/cgroup && mkdir -p $CGROUP "$RESULTS" &&
	modprobe -a 9pnet_virtio 9p &&
	mount -t 9p -o trans=virtio,msize=512000,cache=mmap results "$RESULTS" || exit

# A port can be opened only once, and the runner opens its log for every line.
exec > >(exec cat >"$(echo /dev/vport*p5)") 2>&1
relay=$!
kselftest_default_timeout=$TIME_LIMIT
read -ra tests <<<"$TESTS"
echo "TAP version 13"
echo "1..${#tests[@]}"
cd /rig/vm || exit
for number in "${!tests[@]}"; do
	export OUT=$RESULTS/${tests[number]%.sh}
	run_one vm "${tests[number]}" $((number + 1))
done
echo "# machine finished"
exec &>/dev/console
wait $relay
