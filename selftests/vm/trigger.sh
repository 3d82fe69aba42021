#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# snapshot --on-trigger on one machine: its window, its caps, and what it says about loss.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

# watch NAME [OPTION]...: saves to NAME.N.tsync, and logs to /tmp/NAME.
watch() {
	# Or an earlier watcher's log could pass for this one's.
	rm -f "/tmp/$1"
	tsync-record snapshot -o "$OUT/$1.tsync" --on-trigger --after 100ms "${@:2}" &>"/tmp/$1" &
	watcher=$!
	await says "/tmp/$1" 'waiting for triggers' || bail "no watcher: $(<"/tmp/$1")"
}

trigger() {
	echo 1 >$TSYNC_SYS/trigger
}

# marks_are FILE TEXTS
marks_are() {
	[[ $(outside tsync dump "$1" | sed -n 's/.*text="\?only-\([a-z]*\).*/\1/p' | xargs) == "$2" ]]
}

files_are() {
	[[ $(cd "$OUT" && echo "$1".*) == "$2" ]]
}

load buffer_kb=64
trigger
watch window --before 1 --after 2 --max-count 2
mark only-old
sleep 3
mark only-before
trigger
trigger
mark only-after
await says /tmp/window 'window.1.tsync: triggered by hand'
check "a window holds the time around its trigger, and no more" marks_are window.1.tsync 'before after'
check "its tasks have names" judge named window.1.tsync
check "an old trigger, and one within the window, make no file" files_are window window.1.tsync
trigger
check "it ends at --max-count" wait $watcher
check "the cap holds across a restart" refused '--max-count 2 is reached' \
	tsync snapshot -o "$OUT/window.tsync" --on-trigger --max-count 2

watch window --after 1h
trigger
kill $watcher
wait $watcher
check "a signal saves what was pending, under the next number" \
	files_are window 'window.1.tsync window.2.tsync window.3.tsync'

watch memory --before 1h --memory 256K --max-count 1
last-words filler 10000 0 >/dev/null
storm 100
trigger
wait $watcher
check "--memory bounds the history" test "$(stat -c %s "$OUT/memory.1.tsync")" -lt $((512 << 10))
check "and says when it cuts a window" says /tmp/memory '--memory left room for only'
check "what is left has names" judge named memory.1.tsync

watch size --before 1h --max-size 300K
last-words filler 10000 0 >/dev/null
sleep 1
trigger
check "it ends at --max-size" wait $watcher
check "with a shorter window that fits" test "$(stat -c %s "$OUT/size.1.tsync")" -le $((300 << 10))
check "and opens" holds '.machines[0].window' size.1.tsync

watch loss --before 1h --max-count 1
kill -STOP $watcher
last-words flood 5000 0 >/dev/null
kill -CONT $watcher
trigger
wait $watcher
check "loss is reported at once" says /tmp/loss 'fell behind and lost'
[[ $(</tmp/loss) =~ lacks\ ([0-9]+) ]]
check "and counted to the record" holds "[.machines[0].cpus[].lost] | add == ${BASH_REMATCH[1]-}" \
	loss.1.tsync

mkdir /tmp/small && mount -t tmpfs -o size=64k none /tmp/small
watch full -o /tmp/small/full.tsync --before 1h
trigger
check "a full disk is an error" fails wait $watcher
cp /tmp/small/full.1.tsync "$OUT" && umount /tmp/small
check "and leaves a file that opens" holds '.machines[0].cpus | length == 2' full.1.tsync

watch unloaded
unload
check "it fails when no trigger can fire any more" fails wait $watcher
finish
