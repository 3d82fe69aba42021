# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2207
#
# Completion for tsync. Commands and options come from --help, so they are never out of date.

_tsync() {
	local cur prev words cword split choices

	_init_completion -s || return
	case $cword:$prev in
	1:*) choices="$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p') --help --version" ;;
	*:--format) choices='perfetto trace.dat' ;;
	*:--sync) choices='exact bracket pairing wall' ;;
	*:--trust-vm) _pids && return ;;
	*:-[io] | *:--input | *:--output) _filedir && return ;;
	*)
		if [[ $cur == -* && $split == false ]]; then
			choices="$("$1" "${words[1]}" --help 2>/dev/null |
				sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p') --help"
		elif [[ ${words[1]} == recover ]]; then
			_filedir && return
		else
			_filedir tsync && return
		fi
		;;
	esac
	COMPREPLY+=($(compgen -W "${choices-}" -- "$cur"))
}
complete -F _tsync tsync
