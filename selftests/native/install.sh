# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# What "make install" puts where, and that the manual and the completion know every option.
# shellcheck source=selftests/rig/ktap.sh
. "$TOP/selftests/rig/ktap.sh"

prefix=$OUT/root/opt/x
commands=$(tsync --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')

options_of() {
	tsync "$1" --help | grep -oE -- '^  (-., )?--[a-z-]+' | grep -oE -- '--[a-z-]+'
}

manual_is_complete() {
	local manual command option

	manual=$(MANWIDTH=500 LC_ALL=C man -l "$prefix/share/man/man1/tsync.1") || return
	for command in $commands; do
		for option in "tsync $command" $(options_of "$command"); do
			[[ $manual == *"$option"* ]] || { echo "no $option: run scripts/manual.py" && return 1; }
		done
	done
}

# completes EXPECTED WORD...
completes() {
	(
		# shellcheck source=/dev/null
		. /usr/share/bash-completion/bash_completion
		# shellcheck source=/dev/null
		. "$prefix/share/bash-completion/completions/tsync"
		COMP_WORDS=(tsync "${@:2}") COMP_CWORD=$(($# - 1))
		COMP_LINE=${COMP_WORDS[*]} COMP_POINT=${#COMP_LINE}
		_tsync tsync
		echo "${COMPREPLY[*]}"
		[[ ${COMPREPLY[*]} == "$1" ]]
	)
}

# The tools are built already.
mkdir -p tree/user/record
cp -r "$TOP"/{Makefile,Kbuild,docs,module,packaging,uapi} tree
cp "$TOP/user/record/recorder.h" tree/user/record
cp "$(command -v tsync)"{,-record} tree/user
check "it installs" make -C tree -o tools tools_install dkms_install DESTDIR="$OUT/root" PREFIX=/opt/x
check "under DESTDIR and PREFIX" "$prefix/bin/tsync" --version
check "the unit runs the installed tool" \
	grep '^ExecStart=/opt/x/bin/tsync snapshot' "$prefix/lib/systemd/system/tsync-snapshot.service"
check "and is not enabled" fails grep . <(find root -name '*.wants')
read -r _ version _ < <(tsync --version)
check "DKMS gets the sources under the tool's version" \
	grep "^PACKAGE_VERSION=\"$version\"" "root/usr/src/tsync-$version/dkms.conf"
for page in man1/tsync.1 man5/tsync.5; do
	check "$page has no warnings" \
		fails grep . <(man --warnings -l "$prefix/share/man/$page" 2>&1 >/dev/null)
done
check "the manual has every command and option" manual_is_complete
check "commands complete" completes snapshot sna
check "options complete" completes --trust-vm snapshot --tr
check "values complete" completes bracket check --sync b
finish
