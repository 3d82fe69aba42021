#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Boots a KVM host and a guest, stalls a task in the guest, records both and asks why.
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/rig/common.sh"

"$TOP/scripts/deps.sh" build test rig
echo "Booting a host and a guest (${ACCEL:-tcg}). The first run also downloads them."
log=$(mktemp)
trap 'rm -f "$log"' EXIT
"$RIG/run.sh" x86-6.1 demo >"$log" || { cat "$log" && exit 1; }

PATH=$("$RIG/build.sh" tool amd64):$PATH
cd "$BUILD/out/x86-6.1/demo"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

show tsync check host.tsync host.guest1.tsync
read -r moment _ < <(tsync dump host.tsync host.guest1.tsync | grep 'mark text=hello')
from=$((10#${moment/./} - 300000))
printf '\n$ tsync dump --from %sns host.tsync host.guest1.tsync | head -n 24\n' $from
head -n 24 < <(tsync dump --from ${from}ns host.tsync host.guest1.tsync)
show tsync why --task cyclictest host.tsync host.guest1.tsync
printf '\nThe recordings are in %s\n' "$PWD"
