# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the scripts here: moves to a scratch directory that has the generator.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
cc -O2 -D_GNU_SOURCE -o generate "$here/generate.c" "$here"/../../native/support/{fleet,synth,ring}.c

# best_seconds OUTPUT COMMAND...: the CPU time of the best of three runs.
best_seconds() {
	local TIMEFORMAT='%3U %3S'

	for _ in 1 2 3; do { time "${@:2}" >"$1" 2>errors; } 2>&1 || { cat errors >&2 && exit 1; }; done |
		awk 'NR == 1 || $1 + $2 < best { best = $1 + $2 } END { print best }'
}
