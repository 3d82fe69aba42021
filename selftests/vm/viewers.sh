#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Perfetto's trace processor against tsync's own commands, on a host and guest with a stall,
# stacks, counters, annotations, hostile names and a loss. And KernelShark's library.
# shellcheck source=selftests/vm/stalls-lib.sh
. /rig/vm/stalls-lib.sh

SETTINGS=(stack_depth=16 'counters=memory,context-switches' 'events=sched,irq,timer,kvm,power')

# agrees 'KINDS' ARGUMENT...: oracle/perfetto.py finds no difference, and some of each kind.
agrees() {
	local kind counts

	counts=$(outside_script oracle/perfetto.py "${@:2}") ||
		return
	echo "$counts"
	for kind in $1; do
		grep -q "^$kind [1-9]" <<<"$counts" || return
	done
}

# shellcheck disable=SC2016
outside bash -c '"$TOP/scripts/deps.sh" viewers && "$TOP/selftests/oracle/fetch-perfetto.sh"' \
	>/dev/null || bail "cannot get Perfetto's trace processor, or KernelShark"

load "${SETTINGS[@]}"
guest_start a
guest_load a "${SETTINGS[@]}"
confine a
pin 1 "$(guest_vcpu_tid a 1)"
start_recording a
guest_run a "cd $TSYNC_SYS; printf 'a\\033[2J\\377\"\\nb' >/proc/self/comm
	for i in 1 2 3; do
		echo \"B|\$\$|request \$i\" >mark; echo \"C|\$\$|queue|\$i.5\" >mark
		echo \"B|\$\$|parse\" >mark; ls /usr/bin >/dev/null; echo E >mark
		printf 'done \\033[2J\\377' >mark; echo E >mark
	done
	cyclictest -q -t1 -a1 -p80 -i2000 -l500 --laptop &>/dev/null & echo \$! >/tmp/periodic
	until [[ \$(ps -Lo rtprio= \$!) == *80* ]]; do sleep 0.05; done"
hog backup 1 50 100
guest_run a "$(ender /tmp/periodic 0)"
end_recording run a

# Without a stretch from its middle, the host's recording has lost records.
size=$(stat -c %s "$OUT/run.host.tsync")
tsync-record snapshot -o /tmp/all.tsync
{ head -c $((size / 2)) /tmp/all.tsync && tail -c +$((size / 2 + 20000)) /tmp/all.tsync; } \
	>"$OUT/holed.tsync"

check "the whole recording" \
	agrees 'tasks names delays exits marks ranges values levels samples calls' \
	run.host.tsync run.a.tsync
check "a window of it" agrees 'tasks delays exits' --from +0.9 --to +1.7 run.host.tsync run.a.tsync
check "a host alone, with a loss" agrees 'tasks exits losses' holed.tsync
# shellcheck disable=SC2016
check "KernelShark links the guest to its host" outside bash -c \
	'"$TOP/selftests/oracle/foreign.py" kernelshark run.host.tsync run.a.tsync'
finish
