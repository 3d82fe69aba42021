#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Real recordings in each released format still open, whole, with the same events at the same times.
# shellcheck source=selftests/rig/ktap.sh
. "$TOP/selftests/rig/ktap.sh"
set -o pipefail

# Only what a later release may not change: it is free to add fields.
summarise() {
	tsync check --json "$@" | jq -r '.machines[] | .name as $name | .cpus[] |
		"\($name) CPU \(.cpu): \(.method), \(.decoded) decoded, \(.lost) lost, \(.outside) outside"' &&
		tsync dump "$@" | awk '{ print $1, $2, $3, $4, $5 }' | LC_ALL=C sort | sha256sum
}

matches() {
	summarise "$1"/*.tsync | tee "$(basename "$1")" | diff - "$1/expected"
}

for fixture in "$TOP"/selftests/fixtures/*; do
	check "${fixture##*/}" matches "$fixture"
done
finish
