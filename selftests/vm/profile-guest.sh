#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One profile of a host and its guest: accuracy, stolen time, and whose samples are whose.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

# both NAME COMMAND: records host and guest while the guest runs the command.
both() {
	record "$1.tsync" --sample-hz 499 --stack-depth 16 --guest 'guest-shell a' -- \
		guest-shell a "$2" && mv "/tmp/$1.guest1.tsync" "$OUT"
}

copy_root
load sample_cpus=0-1
guest_start a -smp 1
guest_load a sample_hz=0
taskset -p 2 "$(guest_vcpu_tid a 0)" >/dev/null
taskset -p 1 $$ >/dev/null

both split "$PERF_RECORD -F 251 -o /tmp/perf.data profile-load split 4000"
guest_get a /tmp/perf.data "$OUT/perf.data"
check "a 75/25 split in a guest, on which perf agrees" judge split perf.data split{,.guest1}.tsync
check "the host's time in the guest is the guest's stacks" judge nested split{,.guest1}.tsync

taskset 2 bash -c 'while :; do :; done' &
both hog "profile-load split 5000"
kill $!
check "the same while a hog takes half of the vCPU" judge split - hog{,.guest1}.tsync
check "the stolen half is not charged to the guest's functions" judge stolen hog{,.guest1}.tsync

polling=/sys/module/kvm/parameters/halt_poll_ns
was=$(<$polling)
echo 997 >$TSYNC_SYS/sample_hz
record spin.tsync --sample-cpus 1 -- guest-shell a 'profile-load split 1500'
check "a spinning guest: samples agree with entries and exits" judge modes spin.tsync
for ns in 2000000 0; do
	echo $ns >$polling
	record nap$ns.tsync --sample-cpus 1 -- guest-shell a 'profile-load nap 1500'
	check "a napping guest, polling for $ns ns: likewise" judge modes nap$ns.tsync
done
echo "$was" >$polling
finish
