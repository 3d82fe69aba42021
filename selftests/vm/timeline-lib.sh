# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of recording and merging share. File names are relative to $OUT.

# shellcheck source=selftests/lib.sh
. /rig/lib.sh

relayed=0

# oracle TEST ARGUMENT...: see oracle/timeline.py.
oracle() {
	outside_script oracle/timeline.py "$@"
}

# holds JQ_FILTER ARGUMENT...: "tsync check" trusts the timeline, and the filter is true of it.
holds() {
	# shellcheck disable=SC2016
	outside bash -o pipefail -c \
		'tsync check --json "${@:2}" | jq -e "$1" || { tsync check "${@:2}"; false; }' - "$@"
}

# refused PATTERN COMMAND...: the command fails, and says this.
refused() {
	local said

	! said=$("${@:2}" 2>&1) || return
	echo "$said"
	[[ $said == *$1* ]]
}

mark() {
	echo "$*" >$TSYNC_SYS/mark
}

# relay GUEST [CPU]...: passes a mark from the host to each of those guest CPUs, and back.
relay() {
	local cpu

	for cpu in "${@:2}"; do
		mark relay $((relayed++))
		guest_run "$1" "taskset -pc $cpu \$\$ >/dev/null
				echo relay $((relayed++)) >$TSYNC_SYS/mark" || bail "guest $1 is gone"
		mark relay $((relayed++))
	done
}

# Waits out a sync period, so that the guest's busy CPUs send a beacon.
next_beacon() {
	sleep 0.4
}

# record_host FILE, and later end_host.
record_host() {
	cat $TSYNC_SYS/buffer >"/tmp/$1" &
	host_reader=$! host_file=$1
}

end_host() {
	echo 0 >$TSYNC_SYS/enable
	wait "$host_reader" || bail "the host's reader failed"
	mv "/tmp/$host_file" "$OUT"
	echo 1 >$TSYNC_SYS/enable
}

# save_guest GUEST FILE: takes all that its rings hold, after a last beacon from each CPU.
save_guest() {
	guest_run "$1" "echo 0 >$TSYNC_SYS/enable; tsync-record snapshot -o -;
			echo 1 >$TSYNC_SYS/enable" >"/tmp/$2" || bail "cannot save guest $1"
	mv "/tmp/$2" "$OUT"
}

# The guest's CPUs, in a jq filter.
# shellcheck disable=SC2034
GUEST_CPUS='[.machines[1:][].cpus[]]'
