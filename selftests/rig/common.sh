# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# Paths and small functions for the scripts that run on the build machine.

RIG=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
TOP=${RIG%/selftests/rig}
BUILD=$TOP/build
CACHE=${TSYNC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tsync}

# depmod and modinfo are in sbin, which an ordinary user's PATH lacks.
PATH=$PATH:/usr/sbin:/sbin
# A calling make's variables and job server are not meant for the builds started here.
unset MAKEFLAGS MAKELEVEL MFLAGS

declare -A TRIPLET=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu [armhf]=arm-linux-gnueabihf)
declare -A KERNEL_ARCH=([amd64]=x86 [arm64]=arm64 [armhf]=arm)

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '4,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

# lock DIR: creates DIR and keeps other processes out of it until this (sub)shell exits.
lock() {
	mkdir -p "$1"
	exec 9>"$1.lock"
	flock 9
}
