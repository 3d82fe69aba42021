# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the tests of why and report. Host CPU 1 is kept for the vCPU under test and what disturbs it.

# shellcheck source=selftests/lib.sh
. /rig/lib.sh

# shellcheck disable=SC2034
STALL_MS=700

pin() {
	taskset -pc "$@" >/dev/null
}

# confine GUEST: moves this shell, the guest's QEMU and the guest's own shells to their CPU 0.
confine() {
	pin 0 $$
	taskset -apc 0 "$(guest_pid "$1")" >/dev/null
	# shellcheck disable=SC2016
	guest_run "$1" 'for pid in $(pgrep -x channel-serve); do taskset -pc 0 $pid; done' >/dev/null
}

# Prints a script that starts recording into /tmp/x.tsync, and returns once that has begun.
recorder() {
	echo 'rm -f /tmp/began
		tsync-record record -o /tmp/x.tsync -- sh -c ": >/tmp/began; exec sleep 999" &>/dev/null &
		echo $! >/tmp/recorder
		until [[ -e /tmp/began ]]; do sleep 0.05; done'
}

# Prints a script that signals the process named in a file, and waits for it to end.
ender() {
	echo "pid=\$(<$1); kill -${2:-TERM} \$pid
		while grep -qs '^State:.[^Z]' /proc/\$pid/status; do sleep 0.05; done"
}

# start_recording [GUEST]...
start_recording() {
	local guest

	bash -c "$(recorder)"
	for guest; do guest_run "$guest" "$(recorder)"; done
}

# end_recording NAME [GUEST]...: leaves NAME.host.tsync and NAME.GUEST.tsync in $OUT.
end_recording() {
	local guest

	for guest in "${@:2}"; do
		guest_run "$guest" "$(ender /tmp/recorder); cat /tmp/x.tsync" >"$OUT/$1.$guest.tsync"
	done
	bash -c "$(ender /tmp/recorder)"
	cp /tmp/x.tsync "$OUT/$1.host.tsync"
}

# prints 'ARGUMENTS' FILTER: the jq filter is true of what tsync prints for the arguments.
prints() {
	# shellcheck disable=SC2016
	outside bash -c '[[ $(tsync $0 --json | jq "$1") == true ]] || { tsync $0 | head -n 38; false; }' "$@"
}
