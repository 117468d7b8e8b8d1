#!/usr/bin/env bash
# Throwaway PostgreSQL, PgBouncer and MariaDB servers for the tests, on loopback.
#
#   eval "$(scripts/servers.sh start)"
#   go test work
#   scripts/servers.sh stop
#
# The servers ask for no password, so keep nothing of value in them.
# PAYONCE_SERVERS_DIR, PAYONCE_POSTGRES_PORT, PAYONCE_PGBOUNCER_PORT and
# PAYONCE_MYSQL_PORT override the defaults below.
set -euo pipefail

dir=${PAYONCE_SERVERS_DIR:-/tmp/payonce-servers-$(id -u)}
postgres_port=${PAYONCE_POSTGRES_PORT:-25432}
pgbouncer_port=${PAYONCE_PGBOUNCER_PORT:-$((postgres_port + 1000))}
mysql_port=${PAYONCE_MYSQL_PORT:-23306}
[[ $dir == /* ]] || dir=$PWD/$dir

# Debian keeps the server programs off a user's PATH.
for bin in /usr/sbin /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done

fail() {
	echo "servers.sh: $*" >&2
	exit 1
}

is_root() { [[ $(id -u) == 0 ]]; }

# as_server runs a command as the servers' user: PostgreSQL refuses to run as root.
as_server() {
	if is_root; then runuser -u nobody -- "$@"; else "$@"; fi
}

install_missing() {
	local packages=() sudo=()
	command -v initdb >/dev/null || packages+=(postgresql)
	command -v pgbouncer >/dev/null || packages+=(pgbouncer)
	command -v mariadbd >/dev/null || packages+=(mariadb-server)
	((${#packages[@]})) || return 0
	command -v apt-get >/dev/null || fail "install ${packages[*]} and put the server programs on PATH"
	is_root || sudo=(sudo)
	"${sudo[@]}" apt-get update
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
	for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done
}

# enter_dir refuses a directory that this script did not make, since stop deletes it.
enter_dir() {
	[[ -O $dir && -e $dir/.payonce-servers ]] || fail "$dir was not made by this script for this user"
	cd "$dir"
}

# make_home makes a directory that the servers' user can write to.
make_home() {
	mkdir -p "$1"
	if is_root; then chown nobody "$1"; fi
}

postgres_is_up() { as_server pg_ctl status -D "$dir/postgres/data" >/dev/null 2>&1; }

start_postgres() {
	postgres_is_up && return
	make_home postgres
	[[ -d postgres/data ]] ||
		as_server initdb -D postgres/data -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
	as_server setsid -w pg_ctl start -s -w -D "$dir/postgres/data" -l "$dir/postgres/log" \
		-o "-p $postgres_port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300" \
		</dev/null >/dev/null 2>&1 || fail "PostgreSQL did not start: $(tail -n 5 postgres/log)"
}

pgbouncer_is_up() { [[ -s pgbouncer/pid ]] && kill -0 "$(<pgbouncer/pid)" 2>/dev/null; }

# In transaction mode, and taking the sessions in turn, so that a client seldom keeps one.
start_pgbouncer() {
	pgbouncer_is_up && return
	make_home pgbouncer
	cat >pgbouncer/pgbouncer.ini <<-INI
		[databases]
		* = host=127.0.0.1 port=$postgres_port user=postgres
		[pgbouncer]
		listen_addr = 127.0.0.1
		listen_port = $pgbouncer_port
		unix_socket_dir =
		auth_type = any
		pool_mode = transaction
		server_round_robin = 1
		default_pool_size = 8
		max_client_conn = 500
		logfile = $dir/pgbouncer/log
		pidfile = $dir/pgbouncer/pid
	INI
	chmod 644 pgbouncer/pgbouncer.ini
	as_server pgbouncer --daemon --quiet "$dir/pgbouncer/pgbouncer.ini" </dev/null >/dev/null
	for _ in {1..100}; do
		pgbouncer_is_up && pg_isready -q -h 127.0.0.1 -p "$pgbouncer_port" -U postgres && return
		sleep 0.1
	done
	fail "PgBouncer did not start: $(tail -n 5 pgbouncer/log)"
}

mysql_admin() { mariadb-admin --no-defaults --socket="$dir/mysql/socket" -u root "$@" >/dev/null 2>&1; }

start_mysql() {
	mysql_admin ping && return
	make_home mysql
	[[ -d mysql/data ]] ||
		as_server mariadb-install-db --no-defaults --datadir="$dir/mysql/data" \
			--auth-root-authentication-method=normal --skip-test-db >/dev/null
	as_server setsid -f mariadbd --no-defaults --datadir="$dir/mysql/data" --socket="$dir/mysql/socket" \
		--pid-file="$dir/mysql/pid" --log-error="$dir/mysql/log" \
		--bind-address=127.0.0.1 --port="$mysql_port" --max-connections=300 </dev/null >/dev/null 2>&1
	for _ in {1..300}; do
		mysql_admin ping && return
		sleep 0.2
	done
	fail "MariaDB did not start: $(tail -n 5 mysql/log)"
}

start() {
	install_missing
	if [[ ! -e $dir ]]; then
		mkdir -m 755 "$dir"
		touch "$dir/.payonce-servers"
	fi
	enter_dir
	start_postgres
	start_pgbouncer
	start_mysql
}

stop() {
	[[ -e $dir ]] || return 0
	enter_dir
	if pgbouncer_is_up; then kill -KILL "$(<pgbouncer/pid)"; fi # it keeps nothing on disk
	if postgres_is_up; then as_server pg_ctl stop -s -w -m immediate -D "$dir/postgres/data"; fi
	# Over a socket, shutdown returns once the server has removed its pid file.
	if mysql_admin ping; then mysql_admin shutdown; fi
	rm -rf "$dir"
}

case ${1:-} in
start)
	start >&2
	echo "export PAYONCE_TEST_POSTGRES='postgres://postgres@127.0.0.1:$postgres_port/postgres?sslmode=disable'"
	echo "export PAYONCE_TEST_PGBOUNCER='127.0.0.1:$pgbouncer_port'"
	echo "export PAYONCE_TEST_MYSQL='root@tcp(127.0.0.1:$mysql_port)/'"
	;;
stop) stop ;;
*) fail "usage: servers.sh start|stop" ;;
esac
