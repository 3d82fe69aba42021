#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Dumps at random moments, while small rings wrap. A live reader's stream is the truth.
# The machine needs --memory 192M.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

DUMPS=200

load buffer_kb=256 sample_hz=1000
chrt -f 50 dd if=$TSYNC_SYS/buffer of="$OUT/live.tsync" ibs=4K obs=128K status=none &
reader=$!
taskset 1 last-words busy 0 0 &>/tmp/words &
taskset 2 storm 1000000000 &
await says /tmp/words writing || bail "no marks"

check "$DUMPS dumps have no hole, and end with the last mark committed" \
	judge take_dumps $DUMPS busy $((192 << 20))
echo 0 >$TSYNC_SYS/enable
wait $reader
judge match_live $DUMPS live.tsync
check "they hold nothing torn or invented" test $? = 0
((ktap_failed)) || outside bash -c 'rm -r live.tsync [0-9]*'
finish
