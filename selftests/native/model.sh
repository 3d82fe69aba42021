#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Checks the model of the ring exhaustively, and that it fails without each of its safeguards.
# shellcheck source=selftests/rig/ktap.sh
. "$TOP/selftests/rig/ktap.sh"

# finds ERRORS [DEFINE]
finds() {
	spin ${2:+"-D$2"} -a ring.pml && cc -DSAFETY -w -o pan pan.c && ./pan -m100000 >result
	cat result
	! grep -q 'too small' result && grep -q "errors: $1" result &&
		{ (($1 == 0)) || grep -q 'assertion violated' result; }
}

cp "$TOP/selftests/model/ring.pml" .
check "no record is torn, repeated or lost uncounted" finds 0
for step in VALIDATE READ_BARRIER CLAIM PUBLISH HEAD_RELEASE; do
	check "the model fails without $step" finds 1 NO_$step
done
finish
