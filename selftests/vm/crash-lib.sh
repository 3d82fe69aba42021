# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of triggers and of recovery share. File names are relative to $OUT.

# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

# judge FUNCTION ARGUMENT...: see oracle/crash.py.
judge() {
	outside_script oracle/crash.py "$@"
}

# await COMMAND...: until it succeeds, or a minute has passed.
await() {
	local end=$((SECONDS + 60))

	until "$@"; do
		((SECONDS < end)) || return
		sleep 0.1
	done
}

# says FILE TEXT
says() {
	[[ -e $1 && $(<"$1") == *$2* ]]
}

# start_words GUEST TAG: leaves marks being written on the guest's CPU 0.
start_words() {
	guest_run "$1" "taskset 1 last-words $2 0 200 >/tmp/$2 2>&1 &
			until [[ -s /tmp/$2 ]]; do sleep 0.1; done; sleep 1" || bail "no marks in $1"
}

crash_guest() {
	expect_panic "$1"
	guest_run "$1" 'taskset -pc 1 $$; echo c >/proc/sysrq-trigger' &>/dev/null
}

# dump_guest GUEST FILE: also ends the guest and the host's recording.
dump_guest() {
	guest_monitor "$1" stop || bail "cannot stop guest $1"
	end_host
	# QEMU writes a page at a time, which is too slow for $OUT.
	guest_monitor "$1" "dump-guest-memory /tmp/$2" || bail "cannot dump guest $1"
	guest_stop "$1"
	dd if="/tmp/$2" of="$OUT/$2" bs=4M status=none && rm "/tmp/$2"
}

# check_recovery DUMP TAG: of guest a, while host.tsync was recorded.
check_recovery() {
	check "$1 is recovered" outside tsync recover -o "$1.d" "$1"
	check "it ends with the last mark committed" judge last_word "$1" "$2" "$1.d/a.tsync"
	check "it merges exactly with the host's live recording" holds \
		"$GUEST_CPUS"' | length == 2 and all(.method == "exact" and .outside == 0 and .lost == 0)' \
		host.tsync "$1.d/a.tsync"
	check "the last mark is on the merged timeline" \
		judge last_word "$1" "$2" host.tsync "$1.d/a.tsync"
}
