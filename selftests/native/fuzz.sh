#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A short, seeded run of the fuzzer on each parser. "make fuzz" is the long one.
# shellcheck source=selftests/rig/ktap.sh
. "$TOP/selftests/rig/ktap.sh"

for parser in recordings:1000 dump:5000 perf:5000 dat:5000; do
	check "${parser#*:} mutations of ${parser%:*}" \
		"$TOP/selftests/fuzz/run.sh" "${parser#*:}x" "${parser%:*}"
done
finish
