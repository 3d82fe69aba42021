# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sourced by the shell tests in vm/, inside the test machine. docs/testing.md has the reference.

set -uo pipefail

# shellcheck source=/dev/null
. /rig/platform
# shellcheck source=selftests/rig/monitor.sh
. /rig/monitor.sh
# shellcheck source=selftests/rig/guest.sh
. /rig/guest.sh
# shellcheck source=selftests/rig/ktap.sh
. /rig/ktap.sh

# shellcheck disable=SC2034
TSYNC_SYS=/sys/kernel/tsync

# load [PARAMETER=VALUE]...
# shellcheck disable=SC2120
load() {
	insmod "$TSYNC_KO" "$@" || bail "cannot load tsync $*"
}

unload() {
	rmmod tsync || bail "cannot unload tsync"
}

# outside COMMAND [ARGUMENT]...: runs natively on the build machine, in $OUT.
outside() {
	channel-run /run/ports "export OUT=${OUT@Q} && cd \"\$OUT\" && ${*@Q}"
}

# outside_script PATH [ARGUMENT]...: the same for a script in selftests/.
outside_script() {
	# shellcheck disable=SC2016
	outside bash -c 'PYTHONDONTWRITEBYTECODE=1 "$TOP/selftests/$0" "$@"' "$@"
}

host_monitor() {
	outside host_monitor "$1"
}

# expect_panic GUEST: a panic of that guest by sysrq does not fail the run.
expect_panic() {
	: >"$OUT/$1.panic-expected"
}

# host_panic SCRIPT: crashes this machine. SCRIPT then runs outside, and decides the test.
host_panic() {
	((ktap_failed == 0)) || finish
	echo "$1" >"$OUT/after-panic"
	# Lets the results so far out of the runner's pipe.
	sleep 0.5
	echo c >/proc/sysrq-trigger
}
