#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A PMU's counters and overflows. Under --icount an instruction is a nanosecond, and a cycle too.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

[[ $ICOUNT && $ARCH == arm64 ]] || skip_all "only QEMU's arm64 machine has a PMU, exact under --icount"
copy_root
load
for counter in instructions cycles; do
	ns=$(record $counter.tsync --counters $counter:200000 --stack-depth 16 -- \
		profile-load deep 300)
	# QEMU raises an overflow of instructions only at the next interrupt from elsewhere.
	[[ $counter != cycles ]] ||
		check "samples on $counter add up to them" judge overflows $counter.tsync level6 "$ns" 5
	check "samples on $counter have stacks" judge stack $counter.tsync profile-load \
		';level4;level5;level6$' --overflows
	check "the count of $counter keeps pace" judge pace $counter.tsync $counter
done
record both.tsync --sample-hz 1000 --stack-depth 16 --counters instructions:100000 -- \
	profile-load split 300
check "a 75/25 split in instructions" judge split - both.tsync --overflows
finish
