#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: suite.sh quick|all|debug [PLATFORM_PATTERN]
#        suite.sh native [NAME]...
# Runs the native tests, then the rows of suite.txt. With a pattern, only the rows that match.
set -euo pipefail
shopt -s nullglob inherit_errexit
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/common.sh"

passed=0
failures=()

# tally LABEL PREFIX COMMAND...: runs it and counts the KTAP results that follow PREFIX.
tally() {
	local label=$1 indent=$2 before=${#failures[@]} status=0 count line

	echo "== $label"
	"${@:3}" </dev/null 2>&1 | tee "$log" || status=$?
	count=$(grep -aE "^${indent}ok [0-9]" "$log" | grep -acv '# SKIP' || true)
	((passed += count)) || true
	while read -r line; do
		failures+=("$label: ${line#*not ok }")
	done < <(grep -aE "^${indent}not ok [0-9]" "$log")

	((${#failures[@]} == before)) || return 0
	if ((status && status != 4)); then
		failures+=("$label: exit status $status")
	elif ! grep -aqE "^${indent}1\.\.[0-9]" "$log"; then
		failures+=("$label: no KTAP plan")
	fi
}

native_test() {
	local name=${1##*/} command=("$1") out

	out=$BUILD/out/native/${name%.*}
	(
		lock "$out"
		rm -rf "$out" && mkdir "$out" && cd "$out" || exit
		case $name in
		*.c)
			built=$("$RIG/build.sh" native amd64 "$BUILD/native/amd64/${name%.c}") || exit
			command=("$built/${name%.c}")
			;;
		*.sh) command=(bash "$1") ;;
		*.py) command=(python3 -B "$1") ;;
		esac
		OUT=$out TOP=$TOP timeout -k 5 600 "${command[@]}" 9>&-
	)
}

run_native() {
	local files=("$TOP"/selftests/native/*.{c,sh,py}) name file found tool

	if (($#)); then
		files=()
		for name; do
			name=${name##*/}
			found=$(compgen -G "$TOP/selftests/native/${name%.*}.*" | grep -E "\.(c|sh|py)$") ||
				die "no test '$name' in selftests/native"
			mapfile -tO ${#files[@]} files <<<"$found"
		done
	fi
	tool=$("$RIG/build.sh" tool amd64)
	for file in "${files[@]}"; do
		PATH=$tool:$PATH tally "native ${file##*/}" '' native_test "$file"
	done
}

run_machines() {
	local row

	while read -ra row <&3; do
		# shellcheck disable=SC2053
		[[ ${row[0]-} == @("$1"|"${1/all/quick}") && ${row[1]} == ${2:-*} ]] || continue
		# The table may quote an option's value as a shell would.
		eval "row=(${row[*]:1})"
		tally "${row[*]}" '# ' "$RIG/run.sh" "${row[@]}"
	done 3<"$RIG/suite.txt"
}

cd "$TOP"
[[ ${1-} == @(quick|all|debug|native) ]] || usage
scripts/deps.sh build test rig
log=$(mktemp)
trap 'rm -f "$log"' EXIT

if [[ $1 == native ]]; then
	run_native "${@:2}"
else
	[[ $# -gt 1 || $1 == debug ]] || run_native
	run_machines "$@"
fi
((passed || ${#failures[@]})) || failures+=("no test ran")
for failure in "${failures[@]}"; do
	echo "FAILED $failure"
done
echo "$passed passed, ${#failures[@]} failed"
((${#failures[@]} == 0))
