#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Guests with more than one life or body: a reboot, clones of a snapshot, and a move between hosts.
# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

# settle GUEST
settle() {
	next_beacon
	relay "$1" 0
	next_beacon
}

restore_as() {
	guest_start "$1" -smp 1 -incoming 'exec:cat /tmp/state'
}

load buffer_kb=4096
record_host host.tsync
guest_start a -smp 1
guest_load a
settle a
save_guest a first-boot.tsync
guest_reboot a
guest_load a
settle a

guest_send a 'exec:cat >/tmp/state' || bail "cannot save the guest"
guest_stop a
restore_as b
restore_as c
settle b
settle c
settle b
save_guest b b.tsync
save_guest c c.tsync
guest_stop c

files=(host.tsync first-boot.tsync b.tsync c.tsync)
relayed_on_first_host=$relayed
guest_send b 'exec:cat >/tmp/state' || bail "cannot save the guest"
clone=$(guest_pid b)
guest_stop b
end_host
check "two boots and two clones are each placed exactly" holds "$GUEST_CPUS | length == 3 and
	all(.method == \"exact\" and .outside == 0) and (map(.vcpu.process) | unique | length == 3) and
	any(.vcpu.process == $clone)" "${files[@]}"
check "marks keep their order, and what the clones share comes once" \
	oracle relay $relayed_on_first_host "${files[@]}"

# To the tool, another load of the module is another host.
unload
load
record_host second-host.tsync
restore_as d
settle d
save_guest d moved.tsync
end_host
files=(host.tsync second-host.tsync moved.tsync first-boot.tsync c.tsync)
check "two hosts are related only on request" \
	refused "exact,wall" outside tsync check "${files[@]}"
check "then the guest is followed from one to the other" holds ".machines[1].method == \"wall\" and
	any(.machines[]; .file == \"moved.tsync\" and (.cpus[0] | .method == \"exact\" and
	.outside == 0 and any(.steps[]; .kind == \"migration\") and .vcpu.host == \"host#2\"))" \
	--sync exact,wall "${files[@]}"
check "and marks keep their order across both" oracle relay $relayed --sync exact,wall "${files[@]}"
finish
