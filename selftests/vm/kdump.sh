#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest panics into a kdump kernel. Its /proc/vmcore is recovered there, and after makedumpfile.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

# same_as_elf DUMP
same_as_elf() {
	outside tsync recover -o "$1.d" "$1" && outside cmp "$1.d/a.tsync" vmcore.d/a.tsync
}

# converts DUMP NEW: it is refused, and the command in the message makes NEW of it.
converts() {
	local said

	said=$(refused 'Convert it with: ' outside tsync recover -o none "$1") || return
	said=${said#*Convert it with: }
	said=${said/DUMP/$1}
	outside bash -c "${said/NEW/$2}"
}

load
# The guest has no network, so the dump leaves on a disk.
outside truncate -s 300M vmcore
guest_start a -m 400M --append crashkernel=160M \
	-drive "if=none,id=out,file=$OUT/vmcore,format=raw" -device "virtio-blk-$BUS,drive=out"
record_host host.tsync
guest_load a
# shellcheck disable=SC2016
guest_run a 'arm-kdump /rig/guest/{vmlinuz,initramfs} \
	"$(sed "s/crashkernel=[^ ]*//" /proc/cmdline) nr_cpus=1 reset_devices loglevel=6"' ||
	bail "cannot load the kdump kernel"
start_words a dying
expect_panic a
guest-shell a 'taskset -pc 1 $$; echo c >/proc/sysrq-trigger' </dev/null &>/dev/null &
await says "$OUT/a.console" 'sysrq triggered*Linux version' || bail "no kdump kernel started"
end_host
# Until the new kernel has reset the devices, a command would go into the dead one's buffers.
await says "$OUT/a.console" 'sysrq triggered*Linux version*device vdc' || bail "it did not boot"
guest_run a 'dd if=/proc/vmcore of=/dev/vdc bs=1M oflag=direct status=none' || bail "no vmcore"
guest_run a 'tsync recover -o /tmp/found /proc/vmcore >&2 && cat /tmp/found/a.tsync' \
	>"$OUT/in-place.tsync"
guest_stop a

check_recovery vmcore dying
check "/proc/vmcore gives the same in place" outside cmp in-place.tsync vmcore.d/a.tsync
outside bash -c 'makedumpfile -E -d 31 vmcore filtered; makedumpfile -F -c -d 31 vmcore >flat' \
	&>"$OUT/makedumpfile.log"
check "so does a filtered ELF file" same_as_elf filtered
check "a flattened dump is refused with a command that works" converts flat compressed
check "so is a compressed one" converts compressed plain
check "and that gives the same again" same_as_elf plain
((ktap_failed)) || rm "$OUT"/{vmcore,filtered,flat,compressed,plain}
finish
