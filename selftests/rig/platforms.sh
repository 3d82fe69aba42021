# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2054
#
# The machines that tests run on.

# NAME		BOARD		HOST KERNEL	GUEST: ARCH	KERNEL
PLATFORMS='
x86-6.1		pc		6.1		amd64		6.1
x86-6.12	pc		6.12		amd64		6.12
x86-6.1-rt	pc-rt		6.1-rt		amd64		6.1-rt
x86-6.12-rt	pc-rt		6.12-rt		amd64		6.12-rt
x86-mixed	pc		6.12		amd64		6.1
x86-7.3		pc		7.3		amd64		7.3
x86-debug	pc		debug		amd64		6.12
arm64-6.1	vhe		6.1		arm64		6.1
arm64-6.12	vhe		6.12		arm64		6.12
arm64-6.12-rt	vhe		6.12-rt		arm64		6.12-rt
arm64-7.3	vhe		7.3		arm64		7.3
arm64-nvhe	nvhe		6.1		arm64		6.1
arm64-nvhe-32	nvhe		6.12		armhf		6.1
armhf-6.1	virt32		6.1		-		-
armhf-6.12	virt32		6.12		-		-
vexpress-a9	vexpress	6.1		-		-
'

# Level 5 puts warnings on the console, where they are looked for. The rest shortens the boot.
COMMON_CMDLINE='loglevel=5 printk.time=1 oops=panic mitigations=off cryptomgr.notests audit=0'
COMMON_CMDLINE+=' lsm=capability init_on_alloc=0 ipv6.disable=1 sysrq_always_enabled'
PC_CMDLINE='console=ttyS0 no_timer_check pci=lastbus=0 i8042.nokbd i8042.noaux 8250.nr_uarts=1'

# KVM on PREEMPT_RT insists on a constant TSC, which the emulator has but will only claim when forced
# to claim every feature asked for. So those that it really lacks are taken out.
CONSTANT_TSC=+invtsc,x-force-features=on,-fxsr-opt,-misalignsse,-osvw,-topoext,-nrip-save,-xsavec

# Sets ARCH, QEMU, MACHINE, CPU, BUS (the suffix of virtio devices), MEMORY and CMDLINE.
select_board() {
	BUS=device MEMORY=2G CMDLINE=console=ttyAMA0
	case $1 in
	pc | pc-rt)
		ARCH=amd64 QEMU=qemu-system-x86_64 MACHINE=pc CPU=EPYC,+svm,+npt BUS=pci
		CMDLINE="$PC_CMDLINE tsc=reliable"
		[[ $1 == pc ]] || CPU+=,$CONSTANT_TSC
		;;
	vhe | nvhe)
		ARCH=arm64 QEMU=qemu-system-aarch64 MACHINE=virt,virtualization=on,gic-version=3
		CPU=neoverse-n1
		[[ $1 == vhe ]] || CPU=cortex-a57
		;;
	virt32) ARCH=armhf QEMU=qemu-system-arm MACHINE=virt,highmem=off CPU=cortex-a15 MEMORY=768M ;;
	vexpress) ARCH=armhf QEMU=qemu-system-arm MACHINE=vexpress-a9 CPU=cortex-a9 MEMORY=768M ;;
	esac
	CMDLINE+=" $COMMON_CMDLINE"
}

# Sets GUEST_QEMU, GUEST_MACHINE, GUEST_CPU and GUEST_CMDLINE.
select_guest() {
	GUEST_QEMU=qemu-system-aarch64 GUEST_MACHINE=virt,gic-version=host GUEST_CPU=host
	GUEST_CMDLINE=console=ttyAMA0
	case $1 in
	amd64) GUEST_QEMU=qemu-system-x86_64 GUEST_MACHINE=pc GUEST_CMDLINE=$PC_CMDLINE ;;
	armhf) GUEST_MACHINE+=,highmem=off GUEST_CPU+=,aarch64=off ;;
	esac
	GUEST_CMDLINE+=" $COMMON_CMDLINE"
}

# Sets PLATFORM, BOARD, KERNEL, GUEST_ARCH and GUEST_KERNEL (empty without KVM), and the above.
select_platform() {
	while read -r PLATFORM BOARD KERNEL GUEST_ARCH GUEST_KERNEL; do
		[[ $PLATFORM && $PLATFORM == "$1" ]] || continue
		GUEST_ARCH=${GUEST_ARCH#-} GUEST_KERNEL=${GUEST_KERNEL#-}
		select_board "$BOARD"
		select_guest "$GUEST_ARCH"
		return
	done <<<"$PLATFORMS"
	die "no platform '$1'; there are:$(cut -f1 <<<"$PLATFORMS" | tr '\n' ' ')"
}
