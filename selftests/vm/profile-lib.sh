# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of profiling share. File names are relative to $OUT.

# shellcheck source=selftests/vm/timeline-lib.sh
. /rig/vm/timeline-lib.sh

# judge TEST ARGUMENT...: see oracle/profile.py. What it measured goes into the log.
judge() {
	outside_script oracle/profile.py "$@" >&"$ktap_fd"
}

# record FILE ARGUMENT...
record() {
	tsync-record -o "/tmp/$1" "${@:2}" && mv "/tmp/$1" "$OUT"
}

# Makes "root" stand for this machine's root, as a user's copy of a board's would.
copy_root() {
	local file

	mkdir -p "$OUT/root/rig/bin" "$OUT/root/usr/lib"
	cp /rig/bin/profile-load "$OUT/root/rig/bin"
	for file; do
		cp --parents "$(realpath "$file")" "$OUT/root"
	done
}

# What perf needs in order to be quick under emulation.
# shellcheck disable=SC2034
PERF_RECORD='perf record -q -N -B --no-bpf-event --synth=no -e cpu-clock'
