#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest is restored while it streams its recording out, so that the stream itself goes back.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

load
record_host host.tsync
port=(-device "virtio-serial-$BUS,id=extra" -chardev "file,id=stream,path=/tmp/stream.tsync"
	-device 'virtserialport,bus=extra.0,chardev=stream,name=stream')
guest_start a -smp 1 "${port[@]}"
guest_load a
# shellcheck disable=SC2016
guest_run a 'port=$(grep -l stream /sys/class/virtio-ports/*/name); port=${port%/name}
	     cat /sys/kernel/tsync/buffer >/dev/${port##*/} &'
next_beacon
relay a 0
guest_monitor a 'savevm saved' || bail "cannot save"
next_beacon
relay a 0
sleep 1.5
guest_monitor a 'loadvm saved' || bail "cannot restore"
next_beacon
relay a 0
sleep 1
guest_stop a
cp /tmp/stream.tsync "$OUT"
end_host

check "both lives keep the guest's name, and are exact" holds "(.machines | map(.name)) ==
	[\"host\", \"a\", \"a\"] and ($GUEST_CPUS | all(.method == \"exact\" and .outside == 0))" \
	host.tsync stream.tsync
check "every mark comes once, in order" oracle relay $relayed host.tsync stream.tsync
finish
