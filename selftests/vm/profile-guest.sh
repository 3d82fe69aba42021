#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One profile of a host and its guest: accuracy, and stolen time.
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
finish
