# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Downloads Debian packages of any suite and architecture without root and without touching the
# machine's own apt state. Everything temporary goes under $WORK.

# mirror LABEL: the address this machine uses for the archive with that Release label.
mirror() {
	# shellcheck disable=SC2016
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

# apt_use SUITE ARCH: points the functions below at fresh lists for that suite.
apt_use() {
	local suite=$1 arch=$2 dir=$WORK/apt-$1-$2 main security
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	APT_ARCHIVES=$dir/cache/archives
	APT_OPTIONS=(-qq -o "Dir::State::Lists=$dir/lists" -o "Dir::State::status=$dir/status"
		-o "Dir::State::extended_states=$dir/extended" -o "Dir::Cache=$dir/cache"
		-o "Dir::Etc::SourceList=$dir/sources.list" -o "Dir::Etc::SourceParts=$dir/none"
		-o "Dir::Etc::PreferencesParts=$dir/none" -o Dir::Cache::pkgcache=pkgcache.bin
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Retries=3
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
	[[ -d $dir ]] && return

	main=${TSYNC_MIRROR:-$(mirror Debian)}
	security=$(mirror Debian-Security)
	[[ $main ]] || die "apt knows no Debian mirror: run 'apt-get update' or set TSYNC_MIRROR"
	mkdir -p "$dir"/{lists/partial,none} "$APT_ARCHIVES/partial"
	touch "$dir/status"
	{
		echo "deb $key $main $suite main"
		echo "deb $key $main $suite-backports main"
		[[ -z $security ]] || echo "deb $key $security $suite-security main"
	} >"$dir/sources.list"
	apt-get "${APT_OPTIONS[@]}" update --error-on=any
}

# apt_dependency PACKAGE PATTERN: the first dependency of PACKAGE that matches.
apt_dependency() {
	apt-cache "${APT_OPTIONS[@]}" -o quiet=0 depends "$1" 2>/dev/null |
		sed -n 's/^ *|\?Depends: //p' | grep -E "$2" | sed -n 1p
}

# Moves the downloaded packages' files into $1.
unpack_downloads() {
	local deb

	# Packages name both /lib and /usr/lib; here they are one directory.
	mkdir -p "$1"/usr/{bin,sbin,lib,lib64}
	ln -sfn -t "$1" usr/{bin,sbin,lib,lib64}
	for deb in "$APT_ARCHIVES"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -xC "$1" --keep-directory-symlink --no-same-owner \
				--exclude=./usr/share/{doc,man,info,locale}
		rm "$deb"
	done
}

# apt_unpack DIR PACKAGE...: exactly these packages.
apt_unpack() {
	(cd "$APT_ARCHIVES" && apt-get "${APT_OPTIONS[@]}" download "${@:2}")
	unpack_downloads "$1"
}

# apt_unpack_closure DIR [APT_OPTION]... PACKAGE...: these and all that they depend on.
apt_unpack_closure() {
	apt-get "${APT_OPTIONS[@]}" install -y --download-only --no-install-recommends "${@:2}" \
		>/dev/null
	unpack_downloads "$1"

	# Absolute links would lead out of the tree.
	find "$1" -type l -lname '/*' -printf '%p %l\n' | while read -r link target; do
		ln -sfnr "$1$target" "$link"
	done
}
