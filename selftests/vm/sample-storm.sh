#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Every writer at once, into the smallest rings: the highest rate, the deepest stacks, a storm of
# switches, overflows and NMIs. It also runs on a machine too slow for that rate.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

counter=page-faults:1
[[ $ARCH == amd64 ]] || counter=cycles:10000
copy_root
load buffer_kb=16 sample_hz=10000 stack_depth=64
record_host storm.tsync
profile-load corrupt 1500 &
profile-load faults 1500 >/dev/null &
storm 1000 &
jobs=$(jobs -p | tail -n 3)
check "the machine takes orders" tee $TSYNC_SYS/counters <<<$counter
[[ $ARCH != amd64 ]] || outside eval 'for i in {1..20}; do host_monitor nmi; done'
for job in $jobs; do
	check "a workload ran to its end" wait "$job"
done
echo 0 >$TSYNC_SYS/enable
cp $TSYNC_SYS/stats "$OUT"
wait
mv /tmp/storm.tsync "$OUT"
check "time never goes back, and every record is read or counted as lost" \
	judge storm storm.tsync stats
finish
