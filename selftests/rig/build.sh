#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: build.sh ITEM [MAKE_ARGUMENT]...
# Brings ITEM up to date under build/ and prints its directory.
#
#   module ARCH FLAVOUR   tsync.ko for one of fetch.sh's kernels
#   tool ARCH             tsync and tsync-record; amd64 is also the native build
#   selftests ARCH        the C tests, the workloads and the rig's own programs
#   native amd64          the C tests in selftests/native/
#
# VARIANT is a suffix for the directory of a module that is built with other flags.
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/common.sh"

run_make() {
	make -s -j"$(nproc)" "$@" >&2
}

build_module() {
	local kernel

	kernel=$("$RIG/fetch.sh" kernel "$arch" "$1")
	# Kernels before 6.13 can only build a module beside its sources. What git ignores is neither
	# copied nor deleted.
	rsync -a --delete --exclude-from="$TOP/.gitignore" "$TOP"/{Kbuild,module,uapi} "$dir"
	PATH=$kernel/toolchain/usr/bin:$PATH run_make -C "$kernel/build" M="$dir" \
		ARCH="${KERNEL_ARCH[$arch]}" CROSS_COMPILE="$cross" CONFIG_DEBUG_INFO_BTF_MODULES= \
		PAHOLE=none CONFIG_PAHOLE_VERSION=0 "${@:2}" modules
}

build_tool() {
	local root libs

	if [[ $arch == amd64 ]]; then
		run_make -C "$TOP/user" O="$dir" "$@"
		return
	fi
	root=$("$RIG/fetch.sh" root "$arch")/tree
	libs=$root/usr/lib/${TRIPLET[$arch]}
	PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$libs/pkgconfig:$root/usr/share/pkgconfig \
		run_make -C "$TOP/user" O="$dir" CC="${cross}gcc --sysroot=$root" \
		PKG_CONFIG=pkg-config "$@"
}

build_selftests() {
	local source

	source=$("$RIG/fetch.sh" kselftest)
	run_make -C "$TOP/selftests" OUTPUT="$dir" CROSS_COMPILE="$cross" \
		KSELFTEST="$source/tools/testing/selftests" msg= "$@"
}

build_native() {
	local source

	source=$("$RIG/fetch.sh" kselftest)
	run_make -C "$TOP" -f "$RIG/native.mk" O="$dir" KSELFTEST="$source/tools/testing/selftests" "$@"
}

[[ $# -ge 2 && -v TRIPLET[$2] ]] || usage
item=$1 arch=$2 cross=${TRIPLET[$2]}-
case $item in
module) dir=$BUILD/module/$arch-${3:?which kernel?}${VARIANT-} ;;
tool | selftests | native) dir=$BUILD/$item/$arch ;;
*) usage ;;
esac

groups=(build rig)
[[ $arch == amd64 ]] || groups+=("$arch")
"$TOP/scripts/deps.sh" "${groups[@]}"
lock "$dir"
"build_$item" "${@:3}"
echo "$dir"
