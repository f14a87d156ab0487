# shellcheck shell=bash
# What the scripts share. Source it; it changes to the top of the tree.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
top=$PWD
jobs=$(nproc)
# Autoconf refuses to build elsewhere once the tree itself is configured.
# shellcheck disable=SC2034
if [ -f config.status ]; then build=.; else build=build; fi

say() {
	printf '== %s\n' "$*" >&2
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		say "That needs root, and there is no sudo: install as root, then try again"
		return 1
	fi
}

update_package_lists() {
	[ -n "${lists_updated:-}" ] || as_root apt-get update -qq
	lists_updated=yes
}

# need_packages NAME...: installs those that are missing. Elsewhere than Debian it only lists them.
need_packages() {
	local name missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "Not Debian: you need your system's equivalents of $*"
		return
	fi
	for name; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] ||
			missing+=("$name")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	say "Installing ${missing[*]}"
	update_package_lists
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_server PROGRAM PACKAGE: puts a program on PATH without installing its package, which would
# start a service.
need_server() {
	local tools=$top/build-tools
	PATH=$PATH:$tools/usr/bin
	if command -v "$1" >/dev/null || ! command -v apt-get >/dev/null; then
		return
	fi
	say "Unpacking $2 in $tools"
	update_package_lists
	mkdir -p "$tools"
	(cd "$tools" && apt-get download -qq "$2" 2>/dev/null && dpkg-deb -x "$2"_*.deb . && rm "$2"_*.deb)
}

# need_conda FOLDER PACKAGE: installs what Debian lacks from conda-forge, in build-tools/FOLDER.
need_conda() {
	local folder=$top/build-tools/$1
	[ ! -d "$folder" ] || return 0
	if ! command -v micromamba >/dev/null; then
		say "There is no micromamba, so the tests that need $2 will be skipped"
		return
	fi
	say "Installing $2 in $folder"
	micromamba create -q -y -p "$folder" -c conda-forge "$2" >/dev/null
}

# need_packages_for JOB...: what the build needs, and what those jobs do, as scripts/packages says.
need_packages_for() {
	local job names=()
	for job in build "$@"; do
		read -ra names <<<"${names[*]} $(sed -nE "s/^$job +//p" scripts/packages | xargs)"
	done
	need_packages "${names[@]}"
}

# configure_in DIR FLAG...: configures DIR, unless it has been with just these flags.
configure_in() {
	local dir=$1
	shift
	[ "$dir" != . ] || return 0
	[ -f configure ] || autoreconf -i >/dev/null 2>&1 || autoreconf -i
	mkdir -p "$dir"
	if [ -n "${lists_updated:-}" ] || [ ! -f "$dir/Makefile" ] || [ "$(cat "$dir/flags" 2>/dev/null)" != "x$*" ]; then
		say "Configuring $dir"
		(cd "$dir" && ../configure -q "$@" && echo "x$*" >flags)
	fi
}

make_in() {
	local dir=$1
	shift
	make -C "$dir" -s --no-print-directory -j"$jobs" LIBTOOLFLAGS=--silent "$@"
}
