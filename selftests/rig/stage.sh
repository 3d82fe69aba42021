# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2153
#
# Makes the disk that a machine mounts at /rig, and its initramfs. They are private copies, so
# that a rebuild cannot disturb a machine that is running or waiting for its turn.

# stage_initramfs FILE KERNEL_DIR INIT
stage_initramfs() {
	local tree=$1.tree number=10 module

	mkdir -p "$tree"/{boot,etc,run/ports,var}
	ln -s -t "$tree" usr/{bin,sbin,lib,lib64}
	ln -s ../tmp "$tree/var/tmp"
	printf '%s\n' root:x:0:0::/tmp:/bin/bash nobody:x:65534:65534::/:/bin/false \
		>"$tree/etc/passwd"
	cp "$3" "$tree/init"
	while read -r module; do
		cp "$2/modules/$(<"$2/release")/$module" "$tree/boot/$((number++))-$module"
	done <"$2/boot-modules"
	(cd "$tree" && find . | cpio --quiet -oH newc -R 0:0) >"$1"
	rm -r "$tree"
}

# stage_kernel DIR ARCH FLAVOUR
stage_kernel() {
	local kernel module

	kernel=$("$RIG/fetch.sh" kernel "$2" "$3")
	module=$("$RIG/build.sh" module "$2" "$3")
	cp -r "$kernel/modules" "$1"
	flock "$module.lock" cp "$module/tsync.ko" "$1/modules/$(<"$kernel/release")"
}

# stage_programs DIR ARCH
stage_programs() {
	local tool built source name

	tool=$("$RIG/build.sh" tool "$2")
	built=$("$RIG/build.sh" selftests "$2")
	mkdir -p "$1"/{bin,vm}
	flock "$tool.lock" cp "$tool"/tsync{,-record} "$1/bin"
	(
		lock "$built"
		shopt -s nullglob
		cp "$built"/rig/channel-{run,serve} "$1/bin"
		cp "$built/rig/init" "$1"
		for source in "$TOP"/selftests/{helpers,bench,vm}/*.c; do
			name=${source#"$TOP/selftests/"}
			[[ $name == vm/* ]] && into=vm || into=bin
			cp "$built/${name%.c}" "$1/$into"
		done
	)
	rsync -a --ignore-missing-args --chmod=+x --exclude='*.[ch]' "$TOP/selftests/vm" "$1"
	cp "$TOP"/selftests/{lib,bench/measure}.sh "$RIG"/{guest,host,ktap,monitor}.sh "$1"
	cp "$RIG/guest-shell" "$1/bin"
}

make_disk() {
	mkfs.erofs --quiet --all-root -x-1 -Enoinline_data "$2" "$1"
}

# stage_guest DIR: puts what guests boot from into the host's tree.
stage_guest() {
	local dir=$1/guest own=$1 kernel root

	mkdir "$dir"
	if [[ $GUEST_ARCH != "$ARCH" ]]; then
		# Such a guest cannot use the host's disks.
		own=$1.guest
		stage_programs "$own" "$GUEST_ARCH"
		stage_kernel "$own" "$GUEST_ARCH" "$GUEST_KERNEL"
		make_disk "$own" "$dir/rig.img"
		root=$("$RIG/fetch.sh" root "$GUEST_ARCH")
		cp "$root/usr.img" "$dir"
	elif [[ $GUEST_KERNEL != "$KERNEL" ]]; then
		stage_kernel "$own" "$GUEST_ARCH" "$GUEST_KERNEL"
	fi
	kernel=$("$RIG/fetch.sh" kernel "$GUEST_ARCH" "$GUEST_KERNEL")
	cp "$kernel"/{image,vmlinuz} "$QEMU_DIR/snapshots.qcow2" "$dir"
	stage_initramfs "$dir/initramfs" "$kernel" "$own/init"
}
