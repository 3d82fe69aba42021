#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: deps.sh GROUP...
# Installs the Debian packages of those groups that this machine lacks.
set -euo pipefail

declare -A packages=(
	[build]="gcc make libc6-dev pkg-config libjansson-dev libdw-dev libelf-dev libzstd-dev
		 libncurses-dev zlib1g-dev"
	[test]="bash-completion libasan8 libubsan1 libxml2-utils python3 tmux jq linux-perf makedumpfile man-db spin
		time trace-cmd"
	[viewers]="libkshark2 nodejs"
	[rig]="gcc-12 binutils cpio debian-archive-keyring erofs-utils kmod patchelf rsync xz-utils
	       zstd"
	[arm64]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
	[armhf]="gcc-arm-linux-gnueabihf libc6-dev-armhf-cross"
	[debug]="bc bison flex libssl-dev"
	[package]="debhelper dh-dkms dpkg-dev fakeroot git lintian mmdebstrap"
	[fuzz]="clang libclang-rt-14-dev"
	[lint]="clang-format clang-tidy git perl shellcheck sparse"
)

die() {
	echo "deps.sh: $*" >&2
	exit 1
}

wanted=()
for group; do
	[[ -v packages[$group] ]] || die "no group '$group'; there are: ${!packages[*]}"
	read -rd '' -a names <<<"${packages[$group]}" || true
	wanted+=("${names[@]}")
done
((${#wanted[@]})) || die "name at least one of: ${!packages[*]}"
command -v dpkg-query >/dev/null || die "this is not Debian; install these by hand: ${wanted[*]}"

status=$(dpkg-query -Wf '${Package}=${db:Status-Status}\n' "${wanted[@]}" 2>/dev/null || true)
missing=()
for name in "${wanted[@]}"; do
	[[ $'\n'$status == *$'\n'$name=installed* ]] || missing+=("$name")
done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
if ((EUID)); then
	command -v sudo >/dev/null || die "as root, install: ${missing[*]}"
	apt=(sudo "${apt[@]}")
fi

echo "installing ${missing[*]}" >&2
# An unrelated source may be unreachable; the install says whether that matters.
"${apt[@]}" update >&2 || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
