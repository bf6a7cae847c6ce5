#!/bin/sh
# What the deb, the rpm and the tarball all do to a host. packaging/build puts
# this at the top of each of their scripts, and sets the tarball's prefix.
set -e
prefix=/usr
units="headroom.socket headroom.service"
lxc_drop_in=/etc/systemd/system/headroom.service.d/lxc.conf

systemd_is_running() { [ -d /run/systemd/system ]; }

reload_systemd() {
	if systemd_is_running; then
		systemctl daemon-reload || true
	fi
}

create_accounts() {
	for group in headroom headroom-cache; do
		getent group $group >/dev/null || groupadd --system $group
	done
	getent passwd headroom >/dev/null ||
		useradd --system --gid headroom --no-create-home --home-dir /nonexistent \
			--shell /usr/sbin/nologin --comment Headroom headroom
}

# The configuration is copied, and belongs to no package: "headroom init" edits
# it, and a package manager would ask about that at upgrades.
create_files() {
	[ -d /etc/headroom ] || install -d -m 755 /etc/headroom
	[ -e /etc/headroom/agent.toml ] || [ -L /etc/headroom/agent.toml ] ||
		install -m 644 $prefix/share/headroom/agent.toml /etc/headroom/agent.toml
	if [ ! -d /var/lib/headroom ]; then
		# An earlier "headroom init" had no service to give these to.
		chmod a+x /etc/headroom
		for secret in /etc/headroom/heartbeat.url /etc/headroom/heartbeat.token; do
			[ ! -f $secret ] || chown -h headroom $secret
		done
	fi
	install -d -o headroom -g headroom -m 700 /var/lib/headroom
	install -d -o headroom -g headroom -m 711 /run/headroom
}

link_lxc_drop_in() {
	if grep -qs ' /proc/meminfo .* - fuse\.lxcfs ' /proc/self/mountinfo && [ ! -e $lxc_drop_in ]; then
		install -d -m 755 ${lxc_drop_in%/*}
		ln -sf $prefix/share/headroom/lxc.conf $lxc_drop_in
		echo "This is an LXC container, so $lxc_drop_in lets Headroom see its memory."
	fi
}

unlink_lxc_drop_in() {
	if [ "$(readlink $lxc_drop_in)" = $prefix/share/headroom/lxc.conf ]; then
		rm $lxc_drop_in
		rmdir --ignore-fail-on-non-empty ${lxc_drop_in%/*}
	fi
}

tarball_is_installed() { [ -e /usr/local/share/headroom/uninstall ]; }

# Both the shell and systemd look under /usr/local first.
refuse_over_tarball() {
	if tarball_is_installed; then
		echo "The tarball's Headroom would hide this one. First run: sudo /usr/local/share/headroom/uninstall" >&2
		exit 1
	fi
}

prepare_host() {
	create_accounts
	create_files
	link_lxc_drop_in
}

# restart_with PROGRAM VERB restarts the service, and leaves the socket listening.
# The reload has the new version check the configuration, and the old agent its
# secrets: an old agent is better than one that cannot start.
restart_with() {
	if systemctl --quiet is-active headroom.service && ! "$1" reload headroom.service; then
		$prefix/bin/headroom config reload >/dev/null || true # this time to show why
		echo "Headroom was not restarted. Correct its configuration, then: sudo systemctl restart headroom" >&2
	elif ! "$1" "$2" headroom.service; then
		echo "Headroom did not start, so no pings are sent. See: journalctl -u headroom" >&2
	fi
}

# Only the running agent knows of a URL that comes as a systemd credential.
say_next_step() {
	if $prefix/bin/headroom config check 2>/dev/null | grep -q 'nobody will be alerted' &&
		! $prefix/bin/headroom status --json 2>/dev/null | grep -q '"provider"'; then
		echo "Headroom has no heartbeat URL, so nobody will be alerted. Next: sudo headroom init"
	fi
}

# The socket stops first, or a client would start the service again.
stop_with() {
	if systemd_is_running; then
		for unit in $units; do
			"$@" "$unit" || true
		done
	fi
}

finish_removal() {
	unlink_lxc_drop_in
	reload_systemd
	rm -f /run/headroom/cache.sock
	cat <<-END
		Headroom sends no more pings. What is left to do:
		  - Pause or delete this host's check at the receiver, or it will alert.
		  - Point any application that uses /run/headroom/cache.sock elsewhere.
		  - If PostgreSQL was set up, undo that with any copy of the program:
		      sudo -u postgres headroom pg setup --remove
		Removing keeps /etc/headroom and /var/lib/headroom; purging deletes them.
	END
}

# The accounts stay, so that nobody else inherits their numbers.
delete_data() { rm -rf /etc/headroom /var/lib/headroom /run/headroom; }
