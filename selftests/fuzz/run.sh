#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: run.sh SECONDS|RUNSx [recordings|dump|perf|dat]...
# Fuzzes each of tsync's parsers under ASan and UBSan: for that long, growing the corpus in
# build/fuzz/; or for that many seeded runs from the seeds alone. Findings stay in build/fuzz/.
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/../rig/common.sh"

[[ ${1-} == +([0-9])?(x) ]] || usage
length=$1
shift
(($#)) || set -- recordings dump perf dat
"$TOP/scripts/deps.sh" build test fuzz
dir=$BUILD/fuzz
tool=$("$RIG/build.sh" tool amd64)

make_seeds() {
	local fixture

	mkdir -p "$dir"/seeds/{recordings,dump,perf,dat}
	cd "$dir/seeds"
	ASAN_OPTIONS=detect_leaks=0 ../build/seeds
	cat host.tsync guest.tsync >recordings/synthetic
	for fixture in "$TOP"/selftests/fixtures/*/; do
		cat "$fixture"/*.tsync >"recordings/$(basename "$fixture")"
	done
	"$tool/tsync" export --format trace.dat -o dat/host.dat host.tsync guest.tsync >/dev/null
	trace-cmd convert -i dat/host-guest.dat -o dat/v6.dat --file-version 6 &>/dev/null
	trace-cmd convert -i dat/host-guest.dat -o dat/zstd.dat --compression zstd &>/dev/null
}

fuzz() {
	local work=$dir/$1.work limit=-runs=${length%x} corpus=corpus

	[[ $length == *x ]] || limit=-max_total_time=$length corpus=$dir/$1
	rm -rf "$work" && mkdir "$work" && cd "$work" && mkdir -p "$corpus"
	cp ../seeds/{host,guest}.tsync .
	FUZZ=$1 ../build/fuzz -seed=1 "$limit" -timeout=20 -max_len=30000 -close_fd_mask=3 \
		-artifact_prefix="../$1-" "$corpus" "../seeds/$1" 2>log || { tail -n 60 log && exit 1; }
	echo "$1: $(tail -n 1 log); $(grep -o 'cov: [0-9]*' log | tail -n 1)"
}

(
	lock "$dir/build"
	make -s -j"$(nproc)" -C "$TOP" -f selftests/fuzz/fuzz.mk O="$dir/build"
	make_seeds
)
for kind; do
	[[ -d $dir/seeds/$kind ]] || usage
	fuzz "$kind"
done
