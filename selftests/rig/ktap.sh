# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# KTAP output for shell tests, in a test machine or native.

ktap_count=0
ktap_failed=0

ktap_result() {
	((ktap_count++)) || echo 'KTAP version 1'
	echo "$1 $ktap_count $2"
}

# check DESCRIPTION COMMAND...: one result. The command's output is shown only if it fails.
check() {
	local ktap_log=${TMPDIR:-/tmp}/check.$BASHPID.$ktap_count ktap_status=0

	# Not in a subshell, so that the command can set variables.
	"${@:2}" &>"$ktap_log" || ktap_status=$?
	if ((ktap_status == 0)); then
		ktap_result ok "$1"
	else
		ktap_result 'not ok' "$1"
		echo "# exit status $ktap_status: ${*:2}"
		tail -n 40 "$ktap_log" | sed 's/^/# /'
		((++ktap_failed))
	fi
	rm -f "$ktap_log"
	return $ktap_status
}

# fails COMMAND...: for "check DESCRIPTION fails COMMAND".
fails() {
	! "$@"
}

# skip DESCRIPTION REASON
skip() {
	ktap_result ok "$1 # SKIP $2"
}

skip_all() {
	echo "1..0 # SKIP $*"
	exit 4
}

# Ends the test as failed, when there is no point in going on.
bail() {
	echo "Bail out! $*" >&"$ktap_fd"
	exit 1
}

# A test that checked nothing has not passed.
finish() {
	echo "1..$ktap_count"
	exit $((ktap_failed || !ktap_count))
}

# Lets bail be heard from inside a check.
exec {ktap_fd}>&2
