#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: run.sh SECONDS [recordings|dump|foreign]...
# Fuzzes each of tsync's parsers for that long, under ASan and UBSan. Findings stay in build/fuzz/.
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/../rig/common.sh"

[[ ${1-} == +([0-9]) ]] || usage
seconds=$1
shift
(($#)) || set -- recordings dump foreign
"$TOP/scripts/deps.sh" build test fuzz
dir=$BUILD/fuzz
mkdir -p "$dir"/{recordings,dump,foreign}
make -s -j"$(nproc)" -C "$TOP" -f selftests/fuzz/fuzz.mk O="$dir/build"
tool=$("$RIG/build.sh" tool amd64)

cd "$dir"
ASAN_OPTIONS=detect_leaks=0 build/seeds
cat host.tsync guest.tsync >recordings/synthetic
for fixture in "$TOP"/selftests/fixtures/*/; do
	cat "$fixture"/*.tsync >"recordings/$(basename "$fixture")"
done
"$tool/tsync" export --format trace.dat -o foreign/host.dat host.tsync guest.tsync >/dev/null

for kind; do
	rm -rf work && mkdir work
	(cd work && FUZZ=$kind FUZZ_HOST=../host.tsync FUZZ_GUEST=../guest.tsync \
		../build/fuzz -seed=1 -max_total_time="$seconds" -timeout=20 -max_len=30000 -close_fd_mask=3 \
		-artifact_prefix="../$kind-" "../$kind" 2>../log) || { tail -n 60 log && exit 1; }
	echo "$kind: $(tail -n 1 log)"
done
