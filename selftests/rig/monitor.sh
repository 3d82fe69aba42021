# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Talks to a QEMU whose directory holds its pid and the FIFOs qmp.in and qmp.out. Used on both
# sides of the outer machine; it starts no process, because those are slow on the inside.

# qmp DIR COMMAND [ARGUMENTS]: prints the JSON result of a QMP command.
qmp() {
	# A FIFO forgets what it holds unless it is kept open, and QEMU may still be starting.
	qmp_exchange "$@" 0<>"$1/qmp.out" 3<>"$1/qmp.in"
}

qmp_exchange() {
	local id=$SRANDOM line='' part pid

	read -r pid <"$1/pid" || return
	# Only the first negotiation counts; the errors from later ones are skipped below.
	printf '{"execute":"qmp_capabilities"}{"execute":"%s","arguments":%s,"id":%s}\n' \
		"$2" "${3:-"{}"}" "$id" >&3
	while :; do
		if ! IFS= read -rt 1 part; then
			line+=$part
			kill -0 "$pid" 2>/dev/null && continue
			echo "$1: QEMU has exited" >&2
			return 1
		fi
		line+=${part%$'\r'}
		[[ $line == *"\"id\": $id"[,\}]* ]] && break
		line=
	done

	if [[ $line != '{"return": '* ]]; then
		echo "$line" >&2
		return 1
	fi
	line=${line#'{"return": '}
	echo "${line%', "id": '*}"
}

# hmp DIR COMMAND: prints the output of a human monitor command, and fails if that is an error.
hmp() {
	local command=${2//\\/\\\\} text

	text=$(qmp "$1" human-monitor-command "{\"command-line\":\"${command//\"/\\\"}\"}") || return
	text=${text:1:-1}
	text=${text//\\r/}
	printf '%b' "${text//\\\"/\"}"
	[[ $text != Error:* && $text != 'unknown command'* ]]
}
