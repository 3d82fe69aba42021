#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Settings as people type them, and bad ones: refused with a reason, and nothing changed.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

logged() {
	[[ $(dmesg | tail -n 4) == *$1* ]]
}

load_refused() {
	! insmod "$TSYNC_KO" "$1" && logged "$2" && [[ ! -e $TSYNC_SYS ]]
}

set_to() {
	printf '%b' "$2" >"$TSYNC_SYS/$1"
}

reads_back() {
	set_to "$1" "$2" && [[ $(<"$TSYNC_SYS/$1") == "$3" ]]
}

write_refused() {
	local before

	before=$(<"$TSYNC_SYS/$1")
	! set_to "$1" "$2" && logged "$3" && [[ $(<"$TSYNC_SYS/$1") == "$before" ]]
}

# As nobody.
unprivileged() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

check "the tool says when the module is missing" refused "not loaded" tsync-record -d 1
check "a ring size that is no power of two" load_refused buffer_kb=1000 "not a power of two"
check "a ring that is too small" load_refused buffer_kb=8 "not a power of two from 16"
check "a ring that cannot be allocated" load_refused buffer_kb=1048576 "over half of"
check "which killed nothing" grep -qx 'oom_kill 0' /proc/vmstat
check "an unknown group" load_refused events=sched,shed "'shed' is not sched"

load
check "the defaults" test "$(cd $TSYNC_SYS && cat enable events sample_hz buffer_kb beacon version |
	xargs)" = "1 sched,irq,timer,kvm 99 1024 1 1"
record_host settings.tsync
mark before
check "groups in any case, with spaces and CRLF" reads_back events ' KVM, Sched \r\n' sched,kvm
check "no groups" reads_back events 'None\n' none
check "a number with spaces" reads_back sample_hz ' 250 \r\n' 250
check "a list of CPUs" reads_back sample_cpus '0\r\n' 0
check "on and off as words" reads_back beacon 'Off\n' 0
check "an unknown group is refused" write_refused events sched,disk "'disk' is not"
check "an empty list of groups" write_refused events '\n' "names no group"
check "a rate that is too high" write_refused sample_hz 99999999 "not a number from 0"
check "a negative rate" write_refused sample_hz -1 "not a number from 0"
check "a stack that is too deep" write_refused stack_depth 65 "not a number from 0 to 64"
check "a CPU that does not exist" write_refused sample_cpus 0-999 "not a list of CPUs"
check "a ring size after load" write_refused buffer_kb 64 "give it to insmod"
check "a flag that is neither" write_refused enable maybe "neither 1 nor 0"
check "a mark that is too long" fails mark "$(printf '%01025d' 0)"
set_to mark 'two\r\nlines \033[31m"\\\xff\n'
mark after
check "only root reads the stream" refused "only root" unprivileged tsync-record snapshot -o /dev/null
check "only root changes a setting" fails unprivileged tee $TSYNC_SYS/enable <<<0
check "nor can anyone else read the stream or write any file by other means" test -z \
	"$(unprivileged find $TSYNC_SYS /sys/module/tsync -type f -writable -o -name buffer -readable)"
end_host

check "the recording went on through it all, and its text stays text" \
	test "$(outside tsync dump settings.tsync | sed -n 's/.* mark text=//p' | tr '\n' '|')" = \
	'before|two|lines \x1b[31m"\\\xff|after|'
check "only the listed CPU was sampled in the end" outside bash -c "tsync dump --json settings.tsync |
	jq -se 'map(select(.event == \"state\" and .cause == \"settings\")) |
		group_by(.cpu) | map(last.sample_hz) | .[0] == 250 and all(.[1:][]; . == 0)'"

echo precious >/tmp/kept.tsync
tsync-record snapshot -o /tmp/kept.tsync
check "an earlier file is kept" grep -q precious /tmp/kept.tsync.old
check "a failing command fails the recorder" refused "status 1" tsync-record -o /dev/null -- false
set_to enable 0
check "the tool says when recording is off" refused "recording is off" tsync-record -o /dev/null
check "and so does a mark" fails mark lost
finish
