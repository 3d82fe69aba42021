#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The host panics while it and two guests write marks. It must be the last test of its row.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

load
guest_start a -m 160M --no-wait
guest_start b -m 160M
for guest in a b; do
	guest_load $guest
	start_words $guest "in-$guest"
done
last-words in-host 0 1000 >/tmp/words &
await says /tmp/words writing || bail "no marks on the host"
sleep 1

# shellcheck disable=SC2016
host_panic '
	host_monitor "dump-guest-memory $OUT/host.elf"
	tsync recover -o found host.elf
	rm -f found/*~* # what earlier tests left in freed memory
	test "$(echo found/*)" = "found/a.tsync found/b.tsync found/host.tsync"
	for name in host a b; do
		"$TOP/selftests/oracle/crash.py" last_word host.elf in-$name found/$name.tsync
	done
	tsync check found/*
	tsync check --json found/* | jq "[.machines[1:][].cpus[]] | length == 4 and
		all(.method == \"exact\" and .outside == 0 and .events > 0)" | grep -x true
	rm host.elf'
