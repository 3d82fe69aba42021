#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# git clone and make install, on a clean Debian root. It takes what is committed, and needs a
# machine to itself.
# shellcheck source=selftests/vm/install-lib.sh
. /rig/vm/install-lib.sh

# shellcheck disable=SC2016
outside bash -c 'git clone -q --bare --depth 1 "file://$TOP" tsync.git'
cp -r "$OUT/tsync.git" $ROOT/srv || bail "cannot copy the repository"

check "it clones, builds and installs" \
	debian 'git clone file:///srv/tsync.git; cd tsync; make -j2; make install' || finish
check_first_steps
finish
