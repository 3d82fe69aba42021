#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: run.sh [--platform PATTERN] [NAME]...
# Runs the benchmarks in this directory, or the named ones, and prints their figures as one table.
# A benchmark is a test script with a "# machine: PLATFORM [OPTION]..." line for each boot.
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/../rig/common.sh"

pattern='*'
[[ ${1-} != --platform ]] || { pattern=${2:?} && shift 2; }
[[ ${1-} != -* ]] || usage
cd "$TOP/selftests/bench"
names=("$@")
(($#)) || mapfile -t names < <(grep -l '^# machine: ' ./*.sh | sed 's|^\./||')
"$TOP/scripts/deps.sh" build test rig

log=$(mktemp)
trap 'rm -f "$log"' EXIT
table=''
broken=0
for name in "${names[@]%.sh}"; do
	grep -qs '^# machine: ' "$name.sh" || die "no benchmark '$name'"
	while read -ra machine <&3; do
		# shellcheck disable=SC2053
		[[ ${machine[0]} == $pattern ]] || continue
		echo "running $name on ${machine[0]}" >&2
		if ! "$RIG/run.sh" "${machine[@]}" "./$name.sh" &>"$log"; then
			cat "$log" >&2
			broken=1
		fi
		table+=$(sed -n "s/^# # figure\t/$name\t${machine[0]}\t/p" "$log")$'\n'
	done 3< <(sed -n 's/^# machine: //p' "$name.sh")
done

awk -F '\t' -v broken=$broken '
	NF < 4 { next }
	$1 $2 != last { printf "\n%s on %s\n", $1, $2; last = $1 $2 }
	NF == 4 { printf "  %-58s %9s\n", $3, $4 }
	NF > 4 { printf "  %-58s %9s   %-14s %s\n", $3, $4, $5, $6; count[$6]++ }
	END {
		printf "\n%d targets met, %d missed\n", count["met"], count["MISSED"]
		exit broken || count["MISSED"]
	}' <<<"$table"
