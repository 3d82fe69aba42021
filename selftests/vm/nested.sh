#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest of a guest maps through the middle machine, and not without it.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

load buffer_kb=16384 events=sched,kvm sample_hz=0
guest_start middle -smp 1 -m 700M
guest_load middle buffer_kb=4096 events=sched,kvm sample_hz=0
guest_run middle ". /rig/lib.sh; guest_start inner -smp 1; guest_load inner sample_hz=10"
mark relay 0
guest_run middle ". /rig/lib.sh; echo relay 1 >$TSYNC_SYS/mark
	guest_run inner 'echo relay 2 >$TSYNC_SYS/mark; storm 100'; echo relay 3 >$TSYNC_SYS/mark
	guest_run inner 'echo 0 >$TSYNC_SYS/enable; tsync-record snapshot -o -' >/tmp/inner.tsync
	guest_stop inner"
mark relay 4
guest_get middle /tmp/inner.tsync "$OUT/inner.tsync"
save_guest middle middle.tsync
tsync-record snapshot -o "$OUT/host.tsync"

check "all three are on one timeline" holds "(.machines | map(.host)) == [null, \"host\", \"middle\"]
	and ($GUEST_CPUS | all(.method == \"exact\" and .outside == 0 and .events > 400))" \
	inner.tsync host.tsync middle.tsync
check "marks passed down and up keep their order" oracle relay 5 inner.tsync host.tsync middle.tsync
check "without the middle machine it is refused" \
	refused "no other recording saw a beacon" outside tsync check host.tsync inner.tsync
finish
