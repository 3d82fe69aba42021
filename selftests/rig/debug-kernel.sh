# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The part of fetch.sh that builds an x86-64 kernel with the checks that Debian's lack.

build_debug_kernel() {
	local make=(make -s -C "$DIR/build" -j"$(nproc)") release

	"$TOP/scripts/deps.sh" build debug
	apt_use bookworm amd64
	apt_unpack "$WORK/source" linux-source-6.12
	mkdir "$DIR/build"
	xz -dcT0 "$WORK/source/usr/src/linux-source-6.12.tar.xz" |
		tar -xC "$DIR/build" --strip-components=1 --no-same-owner

	"${make[@]}" tinyconfig
	cat "$RIG/debug.config" >>"$DIR/build/.config"
	"${make[@]}" olddefconfig 2>/dev/null
	! grep -E '^CONFIG' "$RIG/debug.config" | grep -vxFf "$DIR/build/.config" ||
		die "those options of debug.config did not take"
	"${make[@]}" bzImage modules

	release=$(<"$DIR/build/include/config/kernel.release")
	cp "$DIR/build/arch/x86/boot/bzImage" "$DIR/vmlinuz"
	# QEMU's direct boot of the ELF kernel runs instrumented code before KASAN is set up.
	ln "$DIR/vmlinuz" "$DIR/image"
	ln -s . "$DIR/lib"
	# Unsigned: lockdown brings in signing, but not all that it takes to check a signature.
	"${make[@]}" INSTALL_MOD_PATH="$DIR" CONFIG_MODULE_SIG_ALL= modules_install
	rm -f "$DIR/modules/$release/build"
	: >"$DIR/boot-modules"
	echo "$release" >"$DIR/release"
}
