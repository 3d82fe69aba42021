#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: run.sh [OPTION]... PLATFORM TEST...
# Boots one machine and runs tests in it. TEST is a name in selftests/vm/ or the path of a script.
#
#   --smp SPEC        the machine's CPUs (2)
#   --memory SIZE     its memory
#   --append TEXT     more kernel command line
#   --qemu 'ARGS'     more QEMU arguments
#   --icount          one CPU, on which a nanosecond is an instruction
#   --monitor PATH    a socket for QEMU's monitor
#   --qmp PATH        a socket for QMP
#   --env NAME=VALUE  a variable for the tests
#   --timeout SECONDS the limit for each test (300)
#
# ACCEL=kvm runs an x86 machine on this one's KVM, which must allow nesting.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=selftests/rig/platforms.sh
. "$RIG/platforms.sh"
# shellcheck source=selftests/rig/stage.sh
. "$RIG/stage.sh"
# shellcheck source=selftests/rig/verdict.sh
. "$RIG/verdict.sh"

smp=2 memory='' append='' ICOUNT='' timeout=300
extra=() variables=() operands=() tests=() children=()

parse_arguments() {
	local words

	while (($#)); do
		case $1 in
		--icount) ICOUNT=1 smp=1 && shift && continue ;;
		-*) (($# > 1)) || usage ;;&
		--smp) smp=$2 ;;
		--memory) memory=$2 ;;
		--append) append+=" $2" ;;
		--qemu) read -ra words <<<"$2" && extra+=("${words[@]}") ;;
		--monitor | --qmp) extra+=("${1#-}" "unix:$2,server=on,wait=off") ;;
		--env) variables+=("$2") ;;
		--timeout) timeout=$2 ;;
		-*) usage ;;
		*) operands+=("$1") && shift && continue ;;
		esac
		shift 2
	done
	((${#operands[@]} > 1)) || usage
}

stage_tests() {
	local test

	for test in "${operands[@]:1}"; do
		if [[ $test == */* && $test != *.c ]]; then
			install "$test" "$1/vm"
		fi
		test=${test##*/}
		test=${test%.c}
		[[ -f $1/vm/$test ]] || test+=.sh
		[[ -f $1/vm/$test ]] || die "no test '${test%.sh}' in selftests/vm"
		tests+=("$test")
	done
}

# What the scripts inside need to know.
describe_platform() {
	# While counting instructions, idle time passes at once, so only the limit out here holds.
	# shellcheck disable=SC2034
	local TESTS=${tests[*]} TIME_LIMIT=$((ICOUNT ? 0 : timeout)) name

	for name in PLATFORM ARCH KERNEL BUS GUEST_{ARCH,KERNEL,QEMU,MACHINE,CPU,CMDLINE} ICOUNT \
		RESULTS TESTS TIME_LIMIT; do
		printf '%s=%q\n' "$name" "${!name}"
	done
	for name in "${variables[@]}"; do
		printf '%s=%q\n' "${name%%=*}" "${name#*=}"
	done
}

stage() {
	local tree=$TMP/rig source

	stage_programs "$tree" "$ARCH"
	stage_tests "$tree"
	stage_kernel "$tree" "$ARCH" "$KERNEL"
	[[ -z $GUEST_ARCH ]] || stage_guest "$tree"
	source=$("$RIG/fetch.sh" kselftest)
	cp -r "$source/tools/testing/selftests/kselftest" "$tree"
	describe_platform >"$tree/platform"
	make_disk "$tree" "$TMP/rig.img"
	stage_initramfs "$TMP/initramfs" "$KERNEL_DIR" "$tree/init"

	if [[ $ARCH == amd64 ]]; then
		ln -s rig "$TMP/native"
	else
		stage_programs "$TMP/native" amd64
	fi
}

# Prints QEMU's arguments, one a line.
# shellcheck disable=SC2054
qemu_arguments() {
	local args=(-accel tcg,thread=multi -cpu "$CPU") firmware port disk

	if [[ $ICOUNT ]]; then
		args=(-accel tcg -icount shift=0,sleep=off -cpu "$CPU")
	elif [[ ${ACCEL:-tcg} == kvm && $ARCH == amd64 ]]; then
		args=(-accel kvm -cpu host)
	fi
	for firmware in qemu seabios; do
		args+=(-L "$QEMU_DIR/tree/usr/share/$firmware")
	done
	args+=(-nodefaults -display none -no-reboot -M "$MACHINE" -smp "$smp"
		-m "${memory:-$MEMORY}" -kernel "$KERNEL_DIR/image" -initrd "$TMP/initramfs"
		-append "$CMDLINE$append" -serial "file:$CONSOLE" -pidfile "$TMP/pid"
		-chardev "pipe,id=qmp,path=$TMP/qmp" -qmp chardev:qmp
		-d cpu_reset -D "${CONSOLE%.log}.resets")
	[[ $BOARD != vexpress ]] || args+=(-dtb "$KERNEL_DIR/vexpress-v2p-ca9.dtb" -audio none)
	for disk in "$ROOT_DIR/usr.img" "$TMP/rig.img"; do
		args+=(-drive "if=none,id=${disk##*/},file=$disk,format=raw,readonly=on"
			-device "virtio-blk-$BUS,drive=${disk##*/},num-queues=1")
	done
	args+=(-fsdev "local,id=results,path=$RESULTS,security_model=none"
		-device "virtio-9p-$BUS,fsdev=results,mount_tag=results"
		-device "virtio-serial-$BUS,max_ports=6"
		-chardev "file,id=ktap,path=$TMP/ktap" -device virtserialport,chardev=ktap,nr=5)
	for port in 1 2 3 4; do
		args+=(-chardev "pipe,id=port$port,path=$TMP/$port"
			-device "virtserialport,chardev=port$port,nr=$port")
	done
	printf '%s\n' "${args[@]}" "${extra[@]}"
}

host_monitor() {
	# shellcheck source=selftests/rig/monitor.sh
	. "$RIG_MACHINE/rig/monitor.sh" && hmp "$RIG_MACHINE" "$1"
}

# Gives the commands that tests run outside the native tool and the machine's monitor.
export_outside_environment() {
	export PATH=$TMP/native/bin:$PATH RIG_MACHINE=$TMP TOP
	export -f host_monitor
}

# The last test may have crashed the machine on purpose, leaving a script to finish its work.
finish_after_panic() {
	local out=$RESULTS/${tests[-1]%.sh} result=ok

	[[ -e $out/after-panic ]] || return 0
	(cd "$out" && OUT=$out timeout "$timeout" bash -e after-panic 2>&1) | sed 's/^/# /' ||
		result='not ok'
	echo "$result ${#tests[@]} selftests: vm: ${tests[-1]}"
	echo '# machine finished'
}

boot() {
	local args qemu

	mkfifo "$TMP"/{1,2,3,4,qmp}.{in,out}
	touch "$TMP/ktap" "$CONSOLE"
	export_outside_environment
	channel-serve "$TMP" </dev/null 8>&- &
	children+=($!)
	mapfile -t args < <(qemu_arguments)
	timeout --foreground -k 5 $((60 + timeout * ${#tests[@]})) "$QEMU_DIR/bin/$QEMU" \
		"${args[@]}" </dev/null 2> >(sed '/TCG doesn.t support/d; /on signal 15/d; s/^/# /' >&2) &
	qemu=$!
	children+=("$qemu")
	tail -n +1 -f -s 0.1 --pid=$qemu "$TMP/ktap" 8>&- &

	if grep -aq 'end Kernel panic' < <(tail -n +1 -f -s 0.1 --pid=$qemu "$CONSOLE"); then
		finish_after_panic >>"$TMP/ktap"
		kill $qemu
	fi
	wait $qemu || echo "# QEMU ended with status $?"
	kill "${children[0]}"
	wait
	children=()
}

clean_up() {
	kill "${children[@]}" 2>/dev/null || true
	rm -rf "$TMP"
}

parse_arguments "$@"
select_platform "${operands[0]}"
[[ ${ACCEL:-tcg} == @(tcg|kvm) ]] || die "ACCEL is tcg or kvm"
RESULTS=$BUILD/out/$PLATFORM
[[ $RESULTS != /usr/* ]] || die "the machine's own /usr would hide $RESULTS; move the source tree"
QEMU_DIR=$("$RIG/fetch.sh" qemu)
ROOT_DIR=$("$RIG/fetch.sh" root "$ARCH")
KERNEL_DIR=$("$RIG/fetch.sh" kernel "$ARCH" "$KERNEL")
TMP=$(mktemp -d -t tsync-rig.XXXXXX)
trap clean_up EXIT
stage
CONSOLE=$RESULTS/${tests[0]%.sh}/host.log

# Machines that compete for CPUs stall, and the tests take stalls for faults. The lock is on a
# directory that every user can open.
exec 8</run/lock
flock -n 8 || { echo "# waiting for another test machine to finish" >&2 && flock 8; }
for test in "${tests[@]}"; do
	rm -rf "${RESULTS:?}/${test%.sh}"
	mkdir -p "$RESULTS/${test%.sh}"
done
SECONDS=0
boot
if verdict "$TMP/ktap" "$CONSOLE" "${tests[@]}"; then
	echo "# PASS $PLATFORM in $SECONDS s"
else
	echo "# FAIL $PLATFORM in $SECONDS s; files are in $RESULTS"
	exit 1
fi
