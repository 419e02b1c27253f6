#!/usr/bin/env bash
# Installs the servers and clients that the tests drive, unless they are there:
# Debian packages system-wide, and the rest under .tools/. What cannot be
# installed is named, and its tests skip. With CI=true that is a failure.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
mkdir -p .tools
tools=$(cd .tools && pwd -P)
missing=()

# Each line is a Debian package, then the program or file that shows it is there.
debian_packages="
postgresql /usr/lib/postgresql/*/bin/initdb
postgresql-contrib /usr/share/postgresql/*/extension/dblink.control
postgresql-client psql
pgbouncer pgbouncer
redis-server redis-server
etcd-server etcd
mariadb-server mariadbd
zookeeper /usr/share/java/zookeeper.jar
default-jdk-headless javac
libpostgresql-jdbc-java /usr/share/java/postgresql.jar
libhikaricp-java /usr/share/java/HikariCP.jar
libslf4j-java /usr/share/java/slf4j-nop.jar
libeclipselink-java /usr/share/java/eclipselink.jar
ruby-activerecord /usr/share/rubygems-integration/all/gems/activerecord-*
ruby-pg /usr/share/rubygems-integration/*/specifications/pg-*
php-cli php
php-pgsql /usr/lib/php/*/pdo_pgsql.so
pgcli pgcli
prometheus promtool
prometheus-postgres-exporter prometheus-postgres-exporter
chromium chromium
nodejs node
npm npm
"

have() {
	case $1 in
	/*) compgen -G "$1" ;;
	*) PATH=$PATH:/usr/sbin command -v "$1" ;;
	esac >/dev/null
}

absent_debian_packages() {
	while read -r package proof; do
		[[ -z $package ]] || have "$proof" || echo "$package"
	done <<<"$debian_packages"
}

# apt_install runs as root. Debian starts each server that it installs, unless
# policy-rc.d forbids it.
apt_install() {
	local policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
	fi
	export DEBIAN_FRONTEND=noninteractive
	local install=(apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
	apt-get update -qq
	if ! "${install[@]}" "$@" >/dev/null; then # one unknown package fails them all
		for package; do "${install[@]}" "$package" >/dev/null; done
	fi
	for package; do # nor should they start at the next boot
		case $package in
		postgresql | pgbouncer | prometheus | prometheus-postgres-exporter | redis-server | etcd-server | mariadb-server)
			[[ $package == redis-* ]] || package=${package%-server}
			systemctl disable --quiet "$package" 2>/dev/null
			;;
		esac
	done
}

install_debian() {
	local packages as_root=()
	read -rd '' -a packages < <(absent_debian_packages)
	((${#packages[@]})) || return 0
	((EUID == 0)) || as_root=(sudo -n)
	if have apt-get && ${as_root[@]+"${as_root[@]}"} true 2>/dev/null; then
		echo "installing ${packages[*]}"
		${as_root[@]+"${as_root[@]}"} bash -c "$(declare -f apt_install)"'; apt_install "$@"' apt_install "${packages[@]}"
	fi
	for package in $(absent_debian_packages); do
		missing+=("$package (needs apt-get, as root or with sudo -n)")
	done
}

# install_once NAME NEED RECIPE COMMAND... fills .tools/NAME by COMMAND, which
# needs the program NEED. The stamp is written last and holds the recipe and the
# path, so an install that was interrupted, changed or moved is done again.
install_once() {
	local name=$1 need=$2 dir=$tools/$1 stamp="$tools/$1 $3"
	shift 3
	[[ $(cat "$dir/.installed" 2>/dev/null) == "$stamp" ]] && return
	if ! have "$need"; then
		missing+=(".tools/$name (needs $need)")
		return
	fi
	echo "installing .tools/$name"
	rm -rf "$dir"
	if "$@" "$dir"; then
		echo "$stamp" >"$dir/.installed"
	else
		rm -rf "$dir"
		missing+=(".tools/$name ($need failed)")
	fi
}

install_conda() {
	local name=$1
	shift
	install_once "$name" micromamba "$*" micromamba create -y -q --override-channels -c conda-forge "$@" -p
}

npm_project=e2e/testdata/clients
npm_ci() {
	mkdir -p "$1" && cp $npm_project/package{,-lock}.json "$1" &&
		npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error
}

# The compatibility tests run the last release beside this code.
released=361c979
build_released() {
	mkdir -p "$1/src" && git archive $released | tar -x -C "$1/src" &&
		CGO_ENABLED=0 go -C "$1/src" build -trimpath -buildvcs=false -o ../seqwire ./cmd/seqwire && rm -rf "$1/src"
}

ent_project=e2e/testdata/clients/ent
build_ent() { CGO_ENABLED=0 go -C $ent_project build -trimpath -buildvcs=false -o "$1/ent" .; }

install_debian
install_once ent go "$(cat $ent_project/* | cksum)" build_ent
install_once released git $released build_released
install_conda python python=3.13 psycopg=3 psycopg-pool=3 psycopg2=2 asyncpg sqlalchemy=2 alembic greenlet django=5
install_conda postgresql12 postgresql=12 tzdata
install_conda postgresql18 postgresql=18 # apart, since psycopg brings a libpq of its own
install_conda mysql mysql-server=9
install_once node npm "$(cksum <$npm_project/package-lock.json)" npm_ci

if ((${#missing[@]})); then
	printf 'not installed: %s\n' "${missing[@]}" >&2
	[[ ${CI:-} == true ]] && exit 1
	echo "The tests that need these will skip." >&2
fi
exit 0
