#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Software counters against /proc, samples on page faults, and the recorder's settings.
# shellcheck source=selftests/vm/profile-lib.sh
. /rig/vm/profile-lib.sh

settings() {
	(cd $TSYNC_SYS && cat events sample_hz sample_cpus stack_depth counters)
}

# The kernel's own figures, as a mark, between two readings of ours.
mark_figures() {
	sleep 0.3
	mark "$(awk '$1 == "pgfault" { print "page-faults", $2 }
		     $1 == "pgpgin" { print "block-read", $2 * 1024 }
		     $1 == "ctxt" { print "context-switches", $2 }
		     $1 == "lo:" { print "net-rx", $2; print "net-tx", $10 }
		     $1 == "MemTotal:" { total = $2 }
		     $1 == "MemAvailable:" { print "memory", (total - $2) * 1024 }' \
		OFMT=%.0f /proc/{vmstat,stat,net/dev,meminfo})"
	sleep 0.3
}

copy_root
load
before=$(settings)

check "a recording of true" record true.tsync -- true
check "is small" test "$(stat -c %s "$OUT/true.tsync")" -lt 65536
check "a bad value is refused" refused "from 0 to 64" \
	tsync-record -o /dev/null --events irq --stack-depth 65
check "an unknown counter" refused "a list of cycles" tsync-record -o /dev/null --counters cpu
check "a counter that cannot be sampled on" refused "a list of cycles" \
	tsync-record -o /dev/null --counters memory:5
check "a period that would flood the machine" refused "10000 or more" \
	tsync-record -o /dev/null --counters cycles:10
[[ $ARCH != amd64 || -e /sys/devices/cpu ]] || check "a PMU that is not there" refused "no PMU" \
	tsync-record -o /dev/null --counters memory,cycles
check "a second recorder may not change the same setting" refused "another tsync record" \
	tsync-record -o /dev/null --sample-hz 50 -- tsync-record -o /dev/null --sample-hz 60
check "the options take effect" test "$(tsync-record -o /dev/null --events irq --sample-hz 50 \
	--sample-cpus 0 --stack-depth 5 --counters ' Memory, page-faults:7' -- \
	cat $TSYNC_SYS/{events,sample_hz,sample_cpus,stack_depth,counters} | xargs)" = \
	"irq 50 0 5 page-faults:7,memory"
tsync-record -o - --sample-hz 51 2>/dev/null | head -c 1 >/dev/null
check "the earlier settings came back each time" test "$(settings)" = "$before"

busybox ifconfig lo up
echo page-faults,context-switches,memory,block-read,block-write,net-rx,net-tx >$TSYNC_SYS/counters
# A CPU that comes back is counted again.
for online in 0 1; do
	echo $online >/sys/devices/system/cpu/cpu1/online || bail "cannot hotplug CPU 1"
done
record_host counters.tsync
mark_figures
taskset 2 profile-load faults 700 >/dev/null
storm 3000
dd if=/dev/vda of=/tmp/ballast bs=1M count=32 iflag=direct status=none
for ((i = 0; i < 100; i++)); do echo "datagram $i" >/dev/udp/127.0.0.1/9; done
mark_figures
end_host
rm /tmp/ballast
echo none >$TSYNC_SYS/counters
check "counters agree with /proc" judge counters counters.tsync

faults=$(record faults.tsync --counters page-faults:10 --stack-depth 8 -- profile-load faults 500)
check "samples on page faults add up to them" judge overflows faults.tsync touch_pages "$faults" 3

printf '%s\n' 'B|7|outer range' 'C|7|queue|-2.5' 'E|7' 'B|seven|no' >$TSYNC_SYS/mark
tsync-record snapshot -o "$OUT/marks.tsync"
check "annotations" judge annotations marks.tsync
finish
