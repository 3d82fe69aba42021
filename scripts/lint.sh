#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: lint.sh [--format] [FILE]...
# Checks the named files, or all that git tracks. --format rewrites C files in the project's style.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=selftests/rig/common.sh
. "$(dirname "$0")/../selftests/rig/common.sh"

# Where clang-format has the last word, or the rule is about the kernel's own tree.
IGNORE_EVERYWHERE=FILE_PATH_CHANGES,LINUX_VERSION_CODE,CONSTANT_COMPARISON,LEADING_SPACE
IGNORE_EVERYWHERE+=,SUSPECT_CODE_INDENT,TABSTOP,SPACING
# Misread compat stubs, iteration macros, declarations made by macros, and data in strings.
IGNORE_EVERYWHERE+=,MACRO_ARG_UNUSED,COMPLEX_MACRO,LINE_SPACING,REPEATED_WORD,MISSING_SPACE
# Advice to use what only the kernel has.
IGNORE_IN_USER_SPACE=PREFER_DEFINED_ATTRIBUTE_MACRO,PREFER_FALLTHROUGH,PREFER_KERNEL_TYPES,VOLATILE
IGNORE_IN_USER_SPACE+=,STRCPY,STRLCPY,STRNCPY,SSCANF_TO_KSTRTO,NAKED_SSCANF,ARRAY_SIZE,CONST_STRUCT
IGNORE_IN_USER_SPACE+=,SPLIT_STRING,USE_NEGATIVE_ERRNO,ENOSYS,MINMAX,EMBEDDED_FILENAME
IGNORE_IN_USER_SPACE+=,EMBEDDED_FUNCTION_NAME,SYMBOLIC_PERMS,UNSPECIFIED_INT

# The kernels that "make test" fetches anyway: one for each of the module's architectures.
MODULE_KERNELS=("amd64 6.1" "arm64 6.12" "armhf 6.1")

# Includes point one way: towards the end of this list.
LAYERS=(user/{cli,record,correlate,export} user/lib/{analysis,symbols,salvage,timeline,clocks,recording}
	user/lib uapi)

failed=()
kernel_c=() user_c=() shell=()

sort_files() {
	local file

	for file; do
		[[ -f $file ]] || die "no file '$file'"
		case $file in
		module/*.[ch]) kernel_c+=("$file") ;;
		*.[ch]) user_c+=("$file") ;;
		*.sh) shell+=("$file") ;;
		*) [[ $(head -c 20 "$file" | tr -d '\0') != '#!/bin/'@(ba|)sh* ]] || shell+=("$file") ;;
		esac
	done
}

# each FILES COMMAND...: runs the command on the files in that array, on all CPUs.
each() {
	local -n list=$1

	((${#list[@]})) || return 0
	printf '%s\0' "${list[@]}" | xargs -0 -n 8 -P "$(nproc)" "${@:2}"
}

clang_format() {
	local loops style=$BUILD/clang-format.$$ status=0

	loops=$(git grep --untracked -hoE '\w*(for_each|foreach)\w*\(' -- '*.[ch]' | sort -u |
		tr '(\n' ', ' || true)
	mkdir -p "$BUILD"
	sed "/^ForEachMacros/s/\[/[$loops/" .clang-format >"$style"
	clang-format --style="file:$style" "$@" "${kernel_c[@]}" "${user_c[@]}" || status=1
	rm "$style"
	return $status
}

check_format() {
	((${#kernel_c[@]} + ${#user_c[@]} == 0)) || clang_format --dry-run -Werror
}

check_patch() {
	local status=0 command=("$source/scripts/checkpatch.pl" --no-tree -f -q --terse --no-summary
		--show-types --max-line-length=100 --ignore "$IGNORE_EVERYWHERE")

	each kernel_c "${command[@]}" || status=1
	each user_c "${command[@]}" --ignore "$IGNORE_IN_USER_SPACE" || status=1
	return $status
}

# The recorder stands apart, since it is also linked alone.
check_includes() {
	local file header from to status=0

	for file in "${user_c[@]}"; do
		from=${file%/*}
		[[ $from == @(user|uapi)* ]] || continue
		while read -r header; do
			to=$(realpath -m --relative-to=. "$from/$header")
			[[ " ${LAYERS[*]} " != *" ${to%/*} "?(*" ")"$from "* &&
				($from != user/record || $to == @(user/record|uapi)/*) ]] && continue
			echo "$file: must not include $to"
			status=1
		done < <(sed -n 's/^#include "\(.*\/.*\)"/\1/p' "$file")
	done
	return $status
}

check_shell() {
	each shell shellcheck --external-sources --format=gcc --exclude=SC2317
}

check_module() {
	local kernel messages status=0

	((${#kernel_c[@]})) || return 0
	for kernel in "${MODULE_KERNELS[@]}"; do
		# shellcheck disable=SC2086
		messages=$(VARIANT=-lint "$RIG/build.sh" module $kernel W=1 C=2 KCFLAGS=-Werror \
			2>&1 >/dev/null) || { echo "$messages" && status=1 && continue; }
		# sparse exits with 0, and also objects to the kernel's own headers.
		! grep -E '(^|/)(module|uapi)/[^:]*:[0-9:]+ (warning|error)' <<<"$messages" |
			grep -v /linux-headers- || status=1
	done
	return $status
}

check_user() {
	local flags product=() tests=() status=0 file

	# shellcheck disable=SC2016
	read -ra flags < <(make -s -f user/flags.mk --eval 'flags:; @echo $(TSYNC_CFLAGS)')
	flags+=(-O2 -Werror -I. -isystem "$source/tools/testing/selftests")
	for file in "${user_c[@]}"; do
		case $file in
		user/*.c) product+=("$file") ;;
		*.c) tests+=("$file") ;;
		esac
	done
	each tests gcc -fsyntax-only "${flags[@]}" || status=1
	((${#product[@]})) || return $status

	each product gcc -fsyntax-only "${flags[@]}" || status=1
	# shellcheck disable=SC2016
	each product bash -c 'clang-tidy --quiet "$@" -- $0 2>&1 | sed "/ generated\.$/d"
		exit "${PIPESTATUS[0]}"' "${flags[*]}" || status=1
	return $status
}

format=
[[ ${1-} != --format ]] || { format=1 && shift; }
[[ ${1-} != -* ]] || usage
"$TOP/scripts/deps.sh" build lint
if (($#)); then
	mapfile -t files < <(realpath -m --relative-to="$TOP" "$@")
else
	mapfile -t files < <(git -C "$TOP" ls-files)
fi
cd "$TOP"
sort_files "${files[@]}"

if [[ $format ]]; then
	((${#kernel_c[@]} + ${#user_c[@]} == 0)) || clang_format -i
	exit
fi
source=$("$RIG/fetch.sh" kselftest)
for step in format patch includes shell module user; do
	"check_$step" || failed+=("$step")
done
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
echo "lint: clean"
