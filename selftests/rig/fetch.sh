#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: fetch.sh ITEM
# Prints the cache directory that holds ITEM, after filling it if need be.
#
#   qemu                  the emulator for the outer machine
#   kselftest             the kernel's test harness and checkpatch
#   root ARCH             a root file system, as a tree (the cross sysroot) and as usr.img
#   kernel ARCH FLAVOUR   image, modules and headers; FLAVOUR is 6.1, 6.12, 7.3, one with -rt, or debug
#   toolchain ARCH        the compiler that built the 7.3 kernels
#   debian RELEASE        root.img: Debian as installed, with what it takes to install tsync
set -euo pipefail
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=selftests/rig/apt.sh
. "$RIG/apt.sh"
# shellcheck source=selftests/rig/debug-kernel.sh
. "$RIG/debug-kernel.sh"
# shellcheck source=selftests/rig/mend-qemu.sh
. "$RIG/mend-qemu.sh"

# An item's directory is named after a hash of its recipe and of the tables below that it uses,
# so an edit here is all it takes to have it fetched again.
declare -A ROOT_PACKAGES=(
	[all]="bash busybox coreutils dash diffutils findutils grep jq kmod mawk mount procps sed
	       util-linux ncurses-base linux-perf rt-tests trace-cmd
	       libc6-dev libdw-dev libelf-dev libjansson-dev libncurses-dev zlib1g-dev
	       libzstd-dev"
	[amd64]="qemu-system-x86"
	[arm64]="qemu-system-arm"
	[armhf]=""
)
BUSYBOX_APPLETS="devmem gzip hexdump killall less microcom time usleep vi which xxd"

# Modules to keep, with what they depend on. A kernel that lacks one has it built in or unused.
BOOT_MODULES="virtio_pci virtio_mmio virtio_blk virtio_console crc32c_generic erofs"
OTHER_MODULES="9p 9pnet_virtio kvm kvm-amd kvm-intel msr cpuid ptp_kvm vhost_vsock
	       vmw_vsock_virtio_transport"

# What docs/install.md asks for, and the two ends of ssh.
DEBIAN_PACKAGES="dkms git gcc make pkg-config libdw-dev libelf-dev libjansson-dev libncurses-dev
		 libzstd-dev zlib1g-dev openssh-client openssh-server"

fetch_qemu() {
	local name libs=$DIR/tree/usr/lib/x86_64-linux-gnu

	apt_use trixie amd64
	apt_unpack_closure "$DIR/tree" -t trixie-backports qemu-system-{x86,arm} qemu-utils
	mend_qemu "$DIR/tree/usr/bin/qemu-system-x86_64"
	mkdir "$DIR/bin"
	for name in qemu-system-{x86_64,aarch64,arm} qemu-img; do
		cat >"$DIR/bin/$name" <<-END
			#!/bin/sh
			export QEMU_MODULE_DIR="$libs/qemu"
			exec "$libs/ld-linux-x86-64.so.2" --library-path "$libs" \\
				"$DIR/tree/usr/bin/$name" "\$@"
		END
		chmod +x "$DIR/bin/$name"
	done
	"$DIR/bin/qemu-img" create -qf qcow2 "$DIR/snapshots.qcow2" 1M
}

fetch_kselftest() {
	local tests=tools/testing/selftests

	apt_use bookworm amd64
	apt_unpack "$WORK/source" linux-source-6.12
	xz -dcT0 "$WORK/source/usr/src/linux-source-6.12.tar.xz" |
		tar -xC "$DIR" --strip-components=1 --no-same-owner \
			linux-source-6.12/$tests/{lib.mk,kselftest,kselftest.h,kselftest_harness.h} \
			linux-source-6.12/scripts/{checkpatch.pl,spelling.txt,const_structs.checkpatch}
}

fetch_root() {
	local arch=$1 usr=$DIR/tree/usr name

	apt_use bookworm "$arch"
	# shellcheck disable=SC2086
	apt_unpack_closure "$DIR/tree" ${ROOT_PACKAGES[all]} ${ROOT_PACKAGES[$arch]}
	for name in $BUSYBOX_APPLETS; do
		[[ -e $usr/bin/$name ]] || ln -sf busybox "$usr/bin/$name"
	done
	ln -sf mawk "$usr/bin/awk"
	ln -s /rig/modules "$usr/lib/modules"
	mkfs.erofs --quiet --all-root -x-1 -Enoinline_data --exclude-path=include \
		--exclude-regex='\.a$' "$DIR/usr.img" "$usr"
}

fetch_toolchain() {
	local triplet=${TRIPLET[$1]}

	apt_use trixie amd64
	apt_unpack_closure "$DIR" "gcc-14-${triplet//_/-}" libelf1t64 libssl3t64
	use_libraries_of "$DIR" "$DIR"/usr/bin/"$triplet"-* "$DIR"/usr/libexec/gcc*
}

# use_libraries_of TOOLCHAIN PATH...: lets programs from a newer Debian run on this one.
use_libraries_of() {
	local libs=$1/usr/lib/x86_64-linux-gnu program

	find "${@:2}" -type f -executable | while read -r program; do
		patchelf --print-interpreter "$program" &>/dev/null || continue
		patchelf --set-interpreter "$libs/ld-linux-x86-64.so.2" "$program"
		patchelf --force-rpath --set-rpath "$libs" "$program"
	done
}

# keep_module NAME: copies a module after those it needs, and prints each one's file name.
keep_module() {
	local name=${1//-/_} kept=$DIR/modules/$release/${1//-/_}.ko file dependency

	file=$(grep -m1 -E "/${name//_/[-_]}\.ko(\.xz)?$" "$WORK/modules") || return 0
	[[ ! -e $kept ]] || return 0
	for dependency in $(modinfo -F depends "$file" | tr , ' '); do
		keep_module "$dependency"
	done
	xz -dcf "$file" >"$kept"
	# Checking a module's BTF and signature is a large part of an emulated boot.
	"$cross"objcopy --remove-section=.BTF --remove-section=.BTF.base "$kept"
	echo "$name.ko"
}

# QEMU boots an x86 ELF kernel directly, which saves decompressing it under emulation.
unpack_bzimage() {
	local sectors offset length start

	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	start=$(((sectors + 1) * 512 + offset))
	dd if="$1" iflag=skip_bytes,count_bytes skip=$start count=$((length - 4)) bs=1M \
		status=none | zstd -dc
}

fetch_kernel() {
	local arch=$1 version=${2%-rt} flavour=${1/armhf/armmp} suite=bookworm
	local cross=${TRIPLET[$1]}- tree=$WORK/tree meta headers release kbuild image name

	[[ $2 != *-rt ]] || flavour=rt-$flavour
	case $version in
	6.1) meta=linux-headers-$flavour ;;
	6.12) meta=linux-headers-6.12-$flavour ;;
	7.3) meta=linux-headers-$flavour/trixie-backports suite=trixie ;;
	*) die "no kernel '$2'" ;;
	esac

	apt_use $suite "$arch"
	headers=$(apt_dependency "$meta" '^linux-headers-[0-9]')
	release=${headers#linux-headers-}
	kbuild=$(apt_dependency "$headers" '^linux-kbuild-')
	apt_unpack "$DIR/headers" "$headers" "$(apt_dependency "$headers" '^linux-headers-.*common')"
	if [[ $suite == trixie ]]; then
		apt_unpack "$tree" linux-{base,binary-unsigned,modules}-"$release"
	else
		apt_unpack "$tree" "linux-image-$release"
	fi
	apt_use $suite amd64
	apt_unpack "$DIR/headers" "$kbuild"

	sed -i "s| /usr/src| $DIR/headers/usr/src|; s|=/usr/src|=$DIR/headers/usr/src|" \
		"$DIR/headers/usr/src/$headers/Makefile"
	ln -s "headers/usr/src/$headers" "$DIR/build"
	if [[ $suite == trixie ]]; then
		ln -s "$("$0" toolchain "$arch")" "$DIR/toolchain"
		use_libraries_of "$DIR/toolchain" "$DIR/headers/usr/lib/$kbuild"
	fi

	image=$(find "$tree" -type f -name 'vmlinuz*')
	cp "$image" "$DIR/vmlinuz"
	if [[ $arch == amd64 ]]; then
		unpack_bzimage "$image" >"$DIR/image"
	else
		ln "$DIR/vmlinuz" "$DIR/image"
	fi
	find "$tree" -name vexpress-v2p-ca9.dtb -exec cp {} "$DIR" \;

	mkdir -p "$DIR/modules/$release"
	find "$tree" -name '*.ko*' >"$WORK/modules"
	for name in $BOOT_MODULES; do keep_module "$name"; done >"$DIR/boot-modules"
	for name in $OTHER_MODULES; do keep_module "$name"; done >/dev/null
	cp "$tree/lib/modules/$release"/modules.{builtin*,order} "$DIR/modules/$release"
	ln -s . "$DIR/lib"
	depmod -b "$DIR" "$release"
	echo "$release" >"$DIR/release"
}

# Unlike the other roots, this one has had its packages' scripts run, which takes privilege.
fetch_debian() {
	local release=$1 modules=$WORK/root/usr/lib/modules/$1 sudo=() name

	((EUID == 0)) || sudo=(sudo)
	apt_use bookworm amd64
	apt_unpack "$WORK/kernel" "linux-image-$release"
	"${sudo[@]}" mmdebstrap --quiet --variant=apt --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
		--include="$(xargs <<<"$DEBIAN_PACKAGES") linux-headers-$release" bookworm \
		"$WORK/root" "$WORK/apt-bookworm-amd64/sources.list"
	"${sudo[@]}" chown -R "$EUID" "$WORK/root"

	# Only the modules that the test needs, since depmod over all of them takes minutes inside.
	mkdir "$modules/kernel"
	for name in overlay failover net_failover virtio_net; do
		find "$WORK/kernel" -name "$name.ko" -exec cp {} "$modules/kernel" \;
	done
	cp "$WORK/kernel/lib/modules/$release"/modules.{builtin*,order} "$modules"
	depmod -b "$WORK/root" "$release"
	mkfs.erofs --quiet --all-root -x-1 -Enoinline_data "$DIR/root.img" "$WORK/root"
}

recipe() {
	[[ ${3-} != debug ]] || { cat "$RIG"/debug{-kernel.sh,.config} && return; }
	declare -f "fetch_$1"
	case $1 in
	qemu) declare -f blank mend_qemu ;;
	root) echo "${ROOT_PACKAGES[all]} ${ROOT_PACKAGES[$2]} $BUSYBOX_APPLETS" ;;
	debian) echo "$DEBIAN_PACKAGES" ;;
	kernel) declare -f keep_module && echo "$BOOT_MODULES $OTHER_MODULES" ;;
	esac
}

case ${1-}:$# in
qemu:1 | kselftest:1 | debian:2) ;;
root:2 | toolchain:2 | kernel:3) [[ -v TRIPLET[$2] ]] || die "no architecture '$2'" ;;
*) usage ;;
esac

hash=$(recipe "$@" | sha256sum)
DIR=$CACHE/$(IFS=- && echo "$*")-${hash:0:8}

# Some items hold their own path, so they are made in place and count only once marked.
if [[ ! -e $DIR/complete ]]; then
	"$TOP/scripts/deps.sh" rig
	[[ $1 != debian ]] || "$TOP/scripts/deps.sh" package
	[[ $1 != kernel || $2 == amd64 ]] || "$TOP/scripts/deps.sh" "$2"
	lock "$DIR"
fi
if [[ ! -e $DIR/complete ]]; then
	echo "fetching $*" >&2
	WORK=$DIR.work
	trap 'rm -rf "$WORK"' EXIT
	rm -rf "$DIR" "$WORK"
	mkdir "$DIR" "$WORK"
	if [[ ${3-} == debug ]]; then build_debug_kernel; else "fetch_$1" "${@:2}"; fi >&2
	touch "$DIR/complete"
fi
echo "$DIR"
