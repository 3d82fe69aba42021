# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The guest_* half of lib.sh. Each guest has a directory with its channel, monitor and pid.

GUESTS=/run/guests

kvm_load() {
	[[ -e /dev/kvm ]] || modprobe "kvm_$(grep -qw vmx /proc/cpuinfo && echo intel || echo amd)"
}

# Prints QEMU's arguments for the two read-only disks and the channel, one a line.
guest_devices() {
	local dir=$1 disks=(/dev/vd[ab]) disk port

	[[ ! -e /rig/guest/rig.img ]] || disks=(/rig/guest/{usr,rig}.img)
	for disk in "${disks[@]}"; do
		printf '%s\n' -drive "if=none,id=${disk##*/},file=$disk,format=raw,readonly=on" \
			-device "virtio-blk-$BUS,drive=${disk##*/},num-queues=1"
	done
	printf '%s\n' -device "virtio-serial-$BUS,max_ports=5"
	for port in 1 2 3 4; do
		printf '%s\n' -chardev "pipe,id=port$port,path=$dir/$port" \
			-device "virtserialport,chardev=port$port,nr=$port"
	done
}

# guest_start NAME [--append TEXT] [--cpu FLAGS] [--no-wait] [QEMU_ARGUMENT]...
guest_start() {
	local name=$1 dir=$GUESTS/$1 cmdline="$GUEST_CMDLINE RIG_GUEST=$1" cpu=$GUEST_CPU
	local console=file,id=console,path=$OUT/$1.console,append=on wait=1 smp=(-smp 2) extra=()
	local devices

	[[ $GUEST_ARCH ]] || bail "$PLATFORM cannot run guests"
	shift
	while (($#)); do
		case $1 in
		--append) cmdline+=" $2" && shift ;;
		--cpu) cpu+=,$2 && shift ;;
		--no-wait) wait= ;;
		-smp) smp=(-smp "$2") && shift ;;
		*) extra+=("$1") ;;
		esac
		shift
	done
	# A nested guest's warnings must reach a log that is scanned.
	[[ -z ${RIG_GUEST-} ]] || console+=,logfile=/dev/console,logappend=on

	[[ ! -e $dir ]] || bail "guest $name is running already"
	kvm_load || bail "KVM is not available"
	mkdir -p "$dir"
	mkfifo "$dir"/{1,2,3,4,qmp}.{in,out}
	cp /rig/guest/snapshots.qcow2 "$dir"
	ln -s "$OUT/$name.console" "$dir/console"
	: >>"$dir/console"
	mapfile -t devices < <(guest_devices "$dir")

	# The subshell keeps QEMU out of the test's jobs, so that a plain "wait" works.
	(
		"$GUEST_QEMU" -name "$name,debug-threads=on" -nodefaults -display none -accel kvm \
			-M "$GUEST_MACHINE" -cpu "$cpu" "${smp[@]}" -m 256M \
			-kernel /rig/guest/image -initrd /rig/guest/initramfs -append "$cmdline" \
			-chardev "$console" -serial chardev:console \
			-chardev "pipe,id=qmp,path=$dir/qmp" -mon qmp,mode=control \
			-drive "if=none,id=snapshots,file=$dir/snapshots.qcow2,format=qcow2" \
			"${devices[@]}" "${extra[@]}" </dev/null &>>"$OUT/$name.qemu" &
		echo $! >"$dir/pid"
	)
	[[ -z $wait ]] || guest_run "$name" : ||
		bail "guest $name did not start: $(<"$OUT/$name.qemu")"
}

guest_run() {
	channel-run "$GUESTS/$1" "${@:2}"
}

guest_load() {
	guest_run "$1" "insmod \$TSYNC_KO ${*:2}" || bail "cannot load tsync in guest $1"
}

# guest_put NAME GUEST_PATH LOCAL_PATH
guest_put() {
	local command="cat >${2@Q}"

	[[ ! -x $3 ]] || command+=" && chmod +x ${2@Q}"
	channel-run -i "$GUESTS/$1" "$command" <"$3"
}

# guest_get NAME GUEST_PATH LOCAL_PATH
guest_get() {
	guest_run "$1" "cat ${2@Q}" >"$3"
}

guest_monitor() {
	hmp "$GUESTS/$1" "$2"
}

guest_qmp() {
	qmp "$GUESTS/$1" "${@:2}"
}

guest_pid() {
	echo "$(<"$GUESTS/$1/pid")"
}

guest_vcpu_tid() {
	[[ $(guest_monitor "$1" 'info cpus') =~ CPU\ \#$2:\ thread_id=([0-9]+) ]] &&
		echo "${BASH_REMATCH[1]}"
}

guest_reboot() {
	guest_monitor "$1" system_reset && guest_run "$1" :
}

# guest_send NAME URI: migrates the guest's state there and leaves the guest paused.
guest_send() {
	local state

	guest_qmp "$1" migrate-set-parameters '{"max-bandwidth":10000000000}' >/dev/null &&
		guest_qmp "$1" migrate "{\"uri\":\"$2\"}" >/dev/null || return
	while state=$(guest_qmp "$1" query-migrate); do
		[[ $state != *'"status": "completed"'* ]] || return 0
		[[ $state != *'"status": "failed"'* ]] || break
		sleep 0.2
	done
	echo "$state" >&2
	return 1
}

# guest_migrate FROM TO [ARGUMENT]...: TO needs the arguments that FROM was started with.
guest_migrate() {
	local uri=unix:$GUESTS/$2/incoming

	guest_start "${@:2}" --no-wait -incoming defer
	guest_monitor "$2" "migrate_incoming $uri" && guest_send "$1" "$uri" && guest_stop "$1"
}

guest_stop() {
	local pid

	read -r pid <"$GUESTS/$1/pid" || return
	kill -KILL "$pid" 2>/dev/null
	while [[ -e /proc/$pid ]]; do sleep 0.05; done
	rm -r "${GUESTS:?}/$1"
}
