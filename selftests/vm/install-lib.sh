# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of installing share: a clean Debian root at $ROOT, on this machine's stock Debian
# kernel, and a guest that serves ssh from the same root. No packet leaves this machine.

# shellcheck source=selftests/vm/crash-lib.sh
. /rig/vm/crash-lib.sh

ROOT=/tmp/debian/root

# debian SCRIPT: runs it as root would after logging in.
debian() {
	env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
		/usr/sbin/chroot $ROOT bash -ec "cd; $1"
}

# The disk comes after boot, since init would take it for /usr.
mount_debian() {
	local image name

	# shellcheck disable=SC2016
	image=$(outside bash -c '"$TOP/selftests/rig/fetch.sh" debian "$0"' "$(uname -r)")/root.img &&
		host_monitor "drive_add 0 if=none,id=debian,file=$image,format=raw,readonly=on" &&
		host_monitor 'device_add virtio-blk-pci,drive=debian' &&
		await test -b /dev/vdc || return
	mkdir -p /tmp/debian/{root,clean,changes,work} &&
		mount -t erofs -o ro /dev/vdc /tmp/debian/clean &&
		modprobe -d /tmp/debian/clean overlay &&
		mount -t overlay -o lowerdir=/tmp/debian/clean,upperdir=/tmp/debian/changes \
			-o workdir=/tmp/debian/work none $ROOT || return
	for name in dev proc sys; do
		mount --rbind /$name $ROOT/$name || return
	done
}

start_ssh_guest() {
	# shellcheck disable=SC2016
	debian 'mkdir -p .ssh; ssh-keygen -qt ed25519 -N "" -f .ssh/id_ed25519
		cp .ssh/id_ed25519.pub .ssh/authorized_keys
		echo "vm1 $(</etc/ssh/ssh_host_ed25519_key.pub)" >.ssh/known_hosts
		printf "%s\n" "Host vm1" "HostName 127.0.0.1" "Port 2222" "HostKeyAlias vm1" \
			"BatchMode yes" >.ssh/config' && busybox ip link set lo up || return
	guest_start vm1 -netdev user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:2222-:22 \
		-device virtio-net-pci,netdev=net,romfile= \
		-virtfs local,path=$ROOT,mount_tag=debian,security_model=none,readonly=on,multidevs=remap
	# shellcheck disable=SC2016
	guest_run vm1 'set -e; modprobe -a 9pnet_virtio 9p
		mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 debian /mnt
		for name in dev proc sys; do mount --rbind /$name /mnt/$name; done
		mount -t tmpfs -o mode=755 none /mnt/run; mkdir /mnt/run/sshd
		chroot /mnt modprobe virtio_net
		busybox ip address add 10.0.2.15/24 dev eth0; busybox ip link set eth0 up
		chroot /mnt /usr/sbin/sshd'
}

# As the README has them.
check_first_steps() {
	check "a guest serves ssh" start_ssh_guest || finish
	check "modprobe finds the module, on the host and in the guest" \
		debian 'modprobe tsync; ssh root@vm1 modprobe tsync'
	check "one command records both" \
		debian "tsync record -o host.tsync --guest 'ssh root@vm1' -d 10"
	check "tsync check trusts the timeline" \
		debian 'tsync check host.tsync host.guest1.tsync >check; cat check'
	check "and placed both vCPUs exactly" test "$(grep -c 'exact, error' $ROOT/root/check)" = 2
	check "tsync why finds delays in the guest" \
		debian 'tsync why host.tsync host.guest1.tsync >why; cat why; grep -q vm1 why'
	cp $ROOT/root/{check,why,*.tsync} "$OUT"
	guest_stop vm1
	unload
}

mount_debian || bail "cannot mount the Debian root"
