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

CGROUP=/sys/fs/cgroup/test

# Replaces the runner's own, which buffers when there is no perl and so hides where a test hangs.
tap_prefix() {
	local line

	while IFS= read -r line || [[ $line ]]; do echo "# $line"; done
}

# Replaces the runner's own, to leave nothing of a test behind however it ends.
tap_timeout() {
	local status

	(echo 0 >$CGROUP/cgroup.procs && exec timeout -k 5 "$TIME_LIMIT" "./$BASENAME_TEST") \
		</dev/null
	status=$?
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
