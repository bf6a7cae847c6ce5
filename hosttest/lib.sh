# shellcheck shell=bash
# Shared by the scripts here. They install a service, exhaust memory and fill
# disks, so they run only as root on a systemd host that is meant to be thrown away.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

pings=/run/headroom-hosttest.log
ping_url=http://127.0.0.1:8099/ping
memory_mib=$(awk '$1 == "MemTotal:" { print int($2 / 1024) }' /proc/meminfo)

fail() {
	echo "FAIL: $*" >&2
	journalctl --no-pager -n 40 -u headroom >&2
	exit 1
}

pass() { echo "ok: $*"; }

if [[ ${HEADROOM_THROWAWAY_HOST-} != yes || $EUID != 0 || ! -d /run/systemd/system ]]; then
	echo "this needs root, systemd and HEADROOM_THROWAWAY_HOST=yes: it damages the host that it runs on" >&2
	exit 2
fi

# await SECONDS DESCRIPTION COMMAND... waits until the command succeeds.
await() {
	local deadline=$((SECONDS + $1)) what=$2
	shift 2
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || fail "gave up waiting until $what"
		sleep 1
	done
}

available_mib() { awk '$1 == "MemAvailable:" { print int($2 / 1024) }' /proc/meminfo; }

start_load() { systemd-run --quiet --collect --unit=headroom-load "$@"; }
stop_load() { systemctl stop headroom-load 2>/dev/null || true; }

# start_receiver notes the uptime of each ping in $pings, out of the OOM killer's reach.
start_receiver() {
	systemctl stop headroom-receiver 2>/dev/null || true
	: >$pings
	systemd-run --quiet --collect --unit=headroom-receiver -p OOMScoreAdjust=-1000 python3 "$PWD/receiver.py" 8099 $pings
	await 60 "the receiver listens" bash -c '</dev/tcp/127.0.0.1/8099'
}

# install_agent installs ./headroom under the real unit, configured from standard
# input. It forgets what an earlier script left, such as owed silence.
install_agent() {
	systemctl stop headroom.socket headroom.service 2>/dev/null || true
	rm -rf /var/lib/headroom /run/headroom
	install -m 755 headroom /usr/bin/headroom
	getent group headroom-cache >/dev/null || groupadd --system headroom-cache
	id headroom >/dev/null 2>&1 || useradd --system --user-group headroom
	install -m 644 ../systemd/headroom.s* /etc/systemd/system/
	install -d /etc/headroom
	cat >/etc/headroom/agent.toml
	systemctl daemon-reload
	systemctl enable --now headroom || fail "the service did not start"
}

ping_count() { wc -l <$pings; }
more_pings_than() { (($(ping_count) > $1)); }

# await_ping SECONDS waits for one more ping.
await_ping() { await "$1" "a ping arrives" more_pings_than "$(ping_count)"; }

# expect_silence SECONDS fails if a ping arrives, once any on the wire has landed.
expect_silence() {
	sleep 2
	local before
	before=$(ping_count)
	sleep "$1"
	! more_pings_than "$before" || fail "a ping left"
}

# longest_gap FROM prints the most whole seconds between pings, from ping number FROM on.
longest_gap() { tail -n "+$1" $pings | awk 'NR > 1 && $1 - last > most { most = $1 - last } { last = $1 } END { print int(most) }'; }

# check_is NAME STATE succeeds if the running agent gives a check that state.
check_is() { { headroom status || true; } | grep -E "^$1 +$2 "; }
