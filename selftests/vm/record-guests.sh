#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One command records host and guests: Ctrl-C, a guest that fails, a size cap and a full disk.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

SHELL_THERE='echo Welcome; guest-shell a'

interrupted() {
	local recorder

	rm -f /tmp/started
	set -m
	tsync-record -o "$OUT/stop.tsync" --guest "$SHELL_THERE" -- \
		bash -c ': >/tmp/started; exec sleep 100' &
	recorder=$!
	set +m
	until [[ -e /tmp/started ]]; do sleep 0.1; done
	relay a 0
	kill -INT -- -"$recorder"
	wait "$recorder"
}

# A sixteenth of the cap is kept for symbols.
fits_in() {
	local file size

	for file in "${@:2}"; do
		size=$(stat -c %s "$file") && ((size <= $1 && size > $1 * 15 / 16 - 8192)) || return
	done
}

load
guest_start a -smp 1
check "a guest without the module is named, and fails the command" refused "not loaded there" \
	tsync-record -o "$OUT/none.tsync" --guest "$SHELL_THERE" -d 0.1
guest_load a

check "Ctrl-C ends host and guest cleanly" interrupted
check "and both have all that came before it" oracle relay $relayed stop.tsync stop.guest1.tsync
check "the guest's file is its owner's alone" test "$(stat -c %a "$OUT/stop.guest1.tsync")" = 600
check "nothing is left running in the guest" fails guest_run a "pgrep -x 'cat|tsync-record'"

check "a command can ask for a password" on-terminal 'Password:' secret tsync-record -d 0.1 \
	-o /tmp/asked.tsync --guest "printf Password: >/dev/tty; read -r word </dev/tty
				     [ \$word = secret ] && $SHELL_THERE"
check "a failing guest is reported, as plain text" refused "gave no recording:  [2Jno route" \
	tsync-record -o "$OUT/some.tsync" --guest "printf '\033[2Jno route' >&2" \
	--guest "$SHELL_THERE" -d 0.3
check "and the others are not lost" holds '.machines | length == 2' some.tsync some.guest2.tsync

mkdir /tmp/small
mount -t tmpfs -o size=16m small /tmp/small || bail "cannot make a small disk"
guest_run a 'storm -1 &>/dev/null &'
# Without the busiest group the host's file grows slowest, so the guest reaches the cap first.
echo kvm >$TSYNC_SYS/events
echo 10 >$TSYNC_SYS/sample_hz
tsync-record -o /tmp/small/cap.tsync --guest "$SHELL_THERE" --max-size 400K -d 100 -- bash -c "
	until ((\$(stat -c %s /tmp/small/cap.guest1.tsync) > 364 * 1024)); do sleep 0.5; done
	echo sched,kvm >$TSYNC_SYS/events; exec storm -1"
check "reaching the cap is no failure" test $? = 0
check "the cap holds on host and guest" fits_in $((400 * 1024)) /tmp/small/cap{,.guest1}.tsync

mv /tmp/small/cap* "$OUT"
fallocate -l 15M /tmp/small/ballast
storm -1 &
check "a full disk is an error" refused "No space left" \
	tsync-record -o /tmp/small/full.tsync --guest "$SHELL_THERE" -d 60
kill $!
mv /tmp/small/full* "$OUT"
umount /tmp/small
for name in cap full; do
	check "$name: the files still merge" \
		holds "$GUEST_CPUS | all(.method == \"exact\" and .events > 0)" $name.tsync $name.guest1.tsync
done
finish
