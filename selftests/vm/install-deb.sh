#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The packages, on a clean Debian root. They are built outside; DKMS builds the module in here.
# It needs a machine to itself.
# shellcheck disable=SC2016 source=selftests/vm/install-lib.sh
. /rig/vm/install-lib.sh

outside bash -ec '"$TOP/scripts/deps.sh" build package; make -C "$TOP" deb
	cp "$TOP"/build/deb/{*.deb,*.changes,*.buildinfo} .' &>"$OUT/build.log" ||
	bail "make deb failed: $(tail "$OUT/build.log")"
check "lintian reports no errors" outside bash -c 'lintian --fail-on error ./*.changes'
cp "$OUT"/tsync{,-dkms}_*.deb $ROOT/root

check "the packages install" debian 'apt-get install -y ./tsync_*.deb ./tsync-dkms_*.deb' || finish
check "DKMS built the module" debian 'dkms status | grep "^tsync/.*$(uname -r).*installed"'
check "the unit is there, and disabled" debian 'test -e /lib/systemd/system/tsync-snapshot.service
	test -z "$(find /etc/systemd -name "tsync*")"'
check_first_steps
check "purging leaves nothing" debian 'dpkg --purge tsync tsync-dkms
	! find /usr/{bin,src,lib/modules} /var/lib/dkms -name "tsync*" | grep .'
finish
