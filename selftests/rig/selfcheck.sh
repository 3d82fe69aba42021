#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Checks that the rig gives tests what docs/testing.md promises on this platform.
# With --env THOROUGH=1, also through a guest's snapshot, migration, reboot and panic.
# shellcheck source=selftests/lib.sh
. /rig/lib.sh

exits_with() {
	"${@:2}"
	(($? == $1))
}

shares_files() {
	echo inside >"$OUT/note"
	[[ $(outside cat note) == inside ]]
}

copies_both_ways() {
	guest_put "$1" /tmp/copy /usr/bin/bash && guest_get "$1" /tmp/copy /tmp/copy &&
		cmp /usr/bin/bash /tmp/copy
}

outlives_background_job() {
	guest_run a '(sleep 0.3; echo output; touch /tmp/alive) &' &&
		guest_run a 'sleep 1; test -e /tmp/alive'
}

cancels_command() {
	timeout 1 guest-shell a 'exec yes' >/dev/null </dev/null
	guest_run a 'sleep 0.2; ! pidof yes'
}

restores_snapshot() {
	guest_monitor a 'savevm before' && guest_run a 'touch /tmp/after' &&
		guest_monitor a 'loadvm before' && guest_run a 'test ! -e /tmp/after'
}

# survives COMMAND...: a guest on CPU 0 takes many interrupts meanwhile. See mend-qemu.sh.
survives() {
	guest_start busy -smp 1
	taskset -apc 0 "$(guest_pid busy)" >/dev/null
	guest_run busy '{ cyclictest -q -i 500 & while :; do hackbench -g 1 -l 50; done; } &>/dev/null &'
	"$@"
	timeout 30 channel-run "$GUESTS/busy" true && guest_stop busy
}

if [[ ${THOROUGH-} && $ARCH == amd64 ]]; then
	check "a guest survives while another CPU restores its FPU" survives \
		timeout 10 taskset -c 1 restore-fpu
	# shellcheck disable=SC2016
	check "a guest survives while its host is paused and resumed" survives \
		outside bash -c 'for i in {1..2000}; do host_monitor stop; host_monitor cont; sleep 0.003; done'
fi
load
check "the module is loaded" test -d /sys/module/tsync
check "outside sees the test's files" shares_files
check "outside returns the exit status" exits_with 7 outside sh -c 'exit 7'
check "the machine's monitor answers" grep -q running <(host_monitor 'info status')
[[ $GUEST_ARCH ]] || finish

guest_start a
guest_load a
check "guest_run returns the output" test "$(guest_run a uname -n)" = a
check "guest_run returns the exit status" exits_with 7 guest_run a 'exit 7'
check "guest-shell passes input on" test "$(guest-shell a <<<'expr 6 + 7')" = 13
check "a binary file survives both directions" copies_both_ways a
check "a vCPU's thread is found" grep -q 'CPU 1/KVM' "/proc/$(guest_vcpu_tid a 1)/comm"
check "a monitor error is a failure" fails guest_monitor a 'loadvm missing'
guest_monitor a cont
[[ ${THOROUGH-} ]] || finish

check "a background job neither blocks nor dies" outlives_background_job
check "killing the caller kills the command" cancels_command
check "a snapshot is restored" restores_snapshot
check "the guest migrates" guest_migrate a b
check "and still has its files" guest_run b 'test -e /tmp/copy'
check "the guest reboots" guest_reboot b
check "and has lost them" guest_run b 'test ! -e /tmp/copy'
expect_panic b
check "a panic ends guest_run" exits_with 255 guest_run b 'echo c >/proc/sysrq-trigger'
guest_stop b
finish
