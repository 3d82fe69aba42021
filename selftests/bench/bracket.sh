#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# How far the bracket method is from the exact one, where a nanosecond is an instruction.
#
# machine: x86-6.1 --icount --timeout 60
# shellcheck source=selftests/bench/measure.sh
. /rig/measure.sh
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

guest_start a -smp 1
load
guest_load a
guest_run a 'sleep 4'
save_guest a a.tsync
tsync-record snapshot -o "$OUT/host.tsync"
result=$(oracle bounded bracket host.tsync a.tsync) || bail "the bound does not hold"
target "largest error, ns" "${result% *} + 0.001" 'at most' 600
target "largest bound, ns" "${result#* }" 'at most' 600
finish_benchmark
