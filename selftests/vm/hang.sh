#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A guest hangs with interrupts off on every CPU. Its memory still has blocks of an earlier boot.
# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

cat >"$OUT/hang.c" <<'END'
#include <linux/module.h>
#include <linux/smp.h>
static void spin(void *unused) { pr_emerg("hung, irqs %s\n", irqs_disabled() ? "off" : "on");
	for (;;) cpu_relax(); }
static int hang(void) { on_each_cpu(spin, NULL, false); return 0; }
module_init(hang);
MODULE_LICENSE("GPL");
END
echo 'obj-m := hang.o' >"$OUT/Kbuild"
# shellcheck disable=SC2016
outside bash -c 'make -sC "$("$TOP/selftests/rig/fetch.sh" kernel "$@")/build" M="$OUT" \
	CONFIG_DEBUG_INFO_BTF_MODULES= modules' - "$GUEST_ARCH" "$GUEST_KERNEL" ||
	bail "cannot build the module that hangs"

load
guest_start a -m 160M
# Large rings, so that some of their blocks outlive the reset.
guest_load a buffer_kb=8192
guest_run a 'last-words earlier 60000 0' >/dev/null
guest_reboot a || bail "the guest did not come back"
record_host host.tsync
guest_load a
guest_put a /tmp/hang.ko "$OUT/hang.ko"
start_words a stuck
guest_run a 'taskset 2 insmod /tmp/hang.ko' &>/dev/null &
check "the guest hangs with interrupts off" await says "$OUT/a.console" 'hung, irqs off*hung, irqs off'
dump_guest a hang.elf

check_recovery hang.elf stuck
# Whether enough of it is left for a recording depends on which pages the new boot took.
check "the earlier boot is found" outside bash -c \
	'tsync recover -o again hang.elf 2>&1 | grep -E "a~2.tsync|stray blocks"'
check "and kept apart" outside bash -c \
	'tsync dump hang.elf.d/a.tsync >events && ! grep "earlier [0-9]" events'
((ktap_failed)) || rm "$OUT/hang.elf"
finish
