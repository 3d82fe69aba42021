#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: deb.sh VERSION
# Builds the Debian packages into build/deb, from a copy of the tree. "make deb" runs this.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."
unset MAKEFLAGS MAKELEVEL MFLAGS

version=${1:?which version?}
source=build/deb/tsync-$version

rm -rf build/deb
mkdir -p "$source"
cp -r COPYING Kbuild Makefile ./*.md docs module packaging uapi user packaging/debian "$source"
cat >"$source/debian/changelog" <<END
tsync ($version) unstable; urgency=medium

  * Build of tsync $version.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")
END
(cd "$source" && dpkg-buildpackage --build=binary --no-sign)
ls build/deb/*.deb
