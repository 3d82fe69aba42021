#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A host's samples split its time between guest, host and idle as its entries and exits do. In real
# time the emulator is too slow to halt within a nap, and delivers timers at some points more than
# at others.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

[[ $ICOUNT ]] || skip_all "timers are exact only under --icount"

copy_root
load sample_hz=4999
guest_start a -smp 1
record spin.tsync -- guest-shell a 'profile-load split 300'
check "a spinning guest: samples agree with entries and exits" judge modes spin.tsync
for ns in 2000000 0; do
	echo $ns >/sys/module/kvm/parameters/halt_poll_ns
	for load in nap doze; do
		record $load$ns.tsync -- guest-shell a "profile-load $load 800"
		check "a guest that takes a $load, polling for $ns ns: likewise" judge modes $load$ns.tsync
	done
	check "and the host did poll, or sleep" judge halts doze$ns.tsync $((!ns))
done
finish
