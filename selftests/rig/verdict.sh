# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Judges a run from outside, once the machine is gone and can add nothing to its logs.

KERNEL_TROUBLE='WARNING:|BUG:|kernel BUG|Oops|Internal error|Unable to handle|Kernel panic|UBSAN:'
KERNEL_TROUBLE+='|general protection|Call [Tt]race|soft lockup|hard LOCKUP|blocked for more than'
KERNEL_TROUBLE+='|detected (expedited )?stall|Out of memory|unchecked MSR access'

# scan_console LOG PANIC_EXPECTED: fails, showing the place, if that kernel was in trouble.
scan_console() {
	local end='' found

	if [[ $2 ]]; then
		end='/Kernel panic - not syncing: sysrq triggered/,/end Kernel panic/d'
	fi
	found=$(sed "s/\r//; $end" "$1" | grep -aE -m1 -B3 -A40 "$KERNEL_TROUBLE") || true
	[[ $found ]] || return 0
	echo "# kernel trouble in $1:"
	echo "#   ${found//$'\n'/$'\n#   '}"
	return 1
}

# verdict KTAP_FILE CONSOLE TEST...: prints why the run failed, if it did.
verdict() {
	local ktap=$1 console=$2 status=0 number=0 host_panic='' test out log

	for test in "${@:3}"; do
		out=$RESULTS/${test%.sh}
		((++number))
		grep -aq "^ok $number selftests: " "$ktap" || status=1
		[[ ! -e $out/after-panic ]] || host_panic=yes
		for log in "$out"/*.console; do
			[[ -e $log ]] || continue
			scan_console "$log" "$(compgen -G "${log%.console}.panic-expected")" ||
				status=1
		done
	done
	scan_console "$console" "$host_panic" || status=1
	if ! grep -aqx '# machine finished' "$ktap"; then
		echo "# the machine hung or died before its last test ended; its console ends:"
		tail -n 15 "$console" | sed 's/\r//; s/^/#   /'
		grep -A20 -m1 'Triple fault' "${console%.log}.resets" | sed 's/^/#   /' || true
		status=1
	fi
	return $status
}
