#!/bin/bash
# Runs as root in the guest that ./run boots, and nowhere else: it installs and removes packages.
set -Eeuo pipefail

stage=$(grep -oP 'checks=\K\w+' /proc/cmdline)

report_failure() {
	echo "FAIL line $1: $2"
	statctl --json get --over total || true
	statctl --json status || true
	journalctl -b --no-pager -n 80
}
trap '[ "$BASH_SUBSHELL" != 0 ] || report_failure "${BASH_LINENO[*]} $LINENO" "$BASH_COMMAND"' ERR

check() {
	"$1"
	echo "ok ${1//_/ }"
}

refused() {
	if "$@" 2>/dev/null; then return 1; fi
}

eventually() {
	local deadline=$((SECONDS + 90))

	until "$@"; do
		((SECONDS < deadline))
		sleep 0.2
	done
}

as() {
	setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"
}

# holds FILTER COMMAND...: the command's JSON passes the filter.
holds() {
	"${@:2}" | jq -en "input | $1" >/dev/null
}

total_is() {
	holds "[.rows[].over.total.sum] == [$2]" statctl --json get --app "$1" writes
}

property() {
	systemctl show --value -p "$1" "${2:-statd}"
}

property_is() {
	[ "$(property "$1")" = "$2" ]
}

logged() {
	journalctl -b -u statd --grep "$1" -q >/dev/null
}

# start_client NAME PROPERTY...: a unit whose app has its name.
start_client() {
	local name=$1

	shift
	systemd-run -q --unit "$name" -E "STATD_APP=$name" "${@/#/--property=}" /test/client
	eventually total_is "$name" 1000
}

write() {
	systemctl kill -s USR1 "$1"
}

is_not() {
	[ "$(property MainPID)" != "$1" ] && property_is SubState running
}

kill_daemon() {
	local pid

	pid=$(property MainPID)
	kill -"$1" "$pid"
	eventually is_not "$pid"
}

# First boot.

it_installs_and_starts() {
	useradd -m alice
	useradd -m bob
	dpkg -i /test/statd_*.deb /test/libstatclient*.deb
	systemctl -q is-active statd statd.socket statd-setup
	[ "$(stat -c %U "/proc/$(property MainPID)")" = _statd ]
	[ -z "$(systemd-analyze verify --man=no statd.service statd.socket statd-setup.service \
		statd-follow@x.service 2>&1)" ]
	holds '.warnings == [] and .problems == []' statctl --json status
}

it_is_rated_two_or_better() {
	echo "ok $(systemd-analyze security --no-pager statd | grep -o 'Overall exposure.*: [0-9.]*')"
	systemd-analyze security --no-pager --threshold 20 statd >/dev/null
}

users_are_kept_apart() {
	local segment

	start_client web User=alice
	segment=$(find /run/statd/clients/ -type f -user alice)
	as _statd test -r "$segment"
	refused as bob cat "$segment"
	refused as bob rm -f "$segment"
	refused as bob touch /run/statd/squatter
	refused as bob ls /var/lib/statd
	holds '.rows[0] | .user == "alice" and .systemd_unit == "web.service"' \
		as alice statctl --json get
	holds '.rows == []' as bob statctl --json get
	as bob statctl reset '*' || true
	total_is web 1000
	usermod -aG _statd bob
	holds '.rows[0].app == "web"' as bob statctl --json get
}

threads_have_the_kernels_figures() {
	holds ".rows[0].pid == $(property MainPID web)" statctl --json get --by process --app web
	holds '.rows[0].cpu_ns > 0' statctl --json states --app web
}

the_sandbox_lets_it_read_cgroups() {
	systemctl set-property --runtime web CPUQuota=50%
	eventually holds '[.rows[].name] | contains(["os.cpu", "os.resident", "os.throttled"])' \
		statctl --json get --app web os
}

a_logged_pause_shows() {
	echo "[$SECONDS.500s][info][gc] GC($SECONDS) Pause Young (Normal) 9M->1M(64M) 2.000ms" \
		>>/var/log/gc.log
	sleep 1
	holds '.rows[0].over.total.count > 0' statctl --json get jvm.pause
}

a_log_can_be_followed() {
	local unit

	unit=$(systemd-escape --template statd-follow@.service --path /var/log/gc.log)
	install -m 640 -g adm /dev/null /var/log/gc.log
	systemctl start "$unit"
	eventually a_logged_pause_shows
	systemctl stop "$unit"
}

a_backup_is_made() {
	statctl backup /root/backup
	[ -s /root/backup ]
}

a_dynamic_user_needs_no_set_up() {
	start_client first DynamicUser=yes User=recycled SystemCallFilter=@system-service
	systemctl stop first
	total_is first 2000
}

a_recycled_uid_inherits_nothing() {
	local as_recycled=(systemd-run -qP -p DynamicUser=yes -p User=recycled)

	systemd-run -q --unit second -E STATD_APP=first -p DynamicUser=yes -p User=recycled \
		/test/client
	eventually holds '[.rows[] | [.systemd_unit, .over.total.sum]] | sort ==
		[["first.service", 2000], ["second.service", 1000]]' statctl --json get --app first writes
	holds '[.rows[].uid] | unique | length == 1' statctl --json get --app first
	holds '.ok and all(.rows[]; .systemd_unit != "first.service")' \
		"${as_recycled[@]}" statctl --json get
	systemctl stop second
}

a_container_needs_one_mount() {
	start_client boxed User=alice TemporaryFileSystem=/run TemporaryFileSystem=/dev/shm \
		BindPaths=/run/statd/clients
	systemctl stop boxed
}

the_status_line_counts_clients() {
	eventually eval 'property StatusText | grep -q "^1 client, "'
}

kill_9_loses_nothing() {
	write web
	kill_daemon KILL
	eventually total_is web 2000
}

an_unlinked_segment_survives_kill_9() {
	start_client unlinked DynamicUser=yes
	eventually property_is NFileDescriptorStore 2
	kill -STOP "$(property MainPID)"
	systemctl stop unlinked
	[ -z "$(find /run/statd/clients/ -type f ! -user alice)" ]
	kill_daemon KILL
	total_is unlinked 2000
	eventually property_is NFileDescriptorStore 1
}

the_watchdog_replaces_a_hung_daemon() {
	mkdir -p /run/systemd/system/statd.service.d
	printf '[Service]\nWatchdogSec=5\nWatchdogSignal=KILL\n' \
		>/run/systemd/system/statd.service.d/watchdog.conf
	systemctl daemon-reload
	systemctl restart statd
	kill_daemon STOP
	logged 'Watchdog timeout'
	rm -r /run/systemd/system/statd.service.d
	systemctl daemon-reload
	total_is web 2000
}

the_socket_starts_the_daemon() {
	systemctl -q stop statd.service
	write web
	eventually total_is web 3000
	systemctl reset-failed statd
}

metrics_show() {
	local page

	exec 3<>/dev/tcp/127.0.0.1/9464 || return
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
	page=$(cat <&3)
	grep -q "$1" <<<"$page"
}

a_reload_takes_effect() {
	local pid

	pid=$(property MainPID)
	printf '%s\n' '[http]' 'listen = 127.0.0.1:9464' 'users = all' '[summary]' 'interval = 2s' \
		'match = writes' '[limits]' 'series = 300000' >>/etc/statd/statd.conf
	systemctl reload statd
	eventually holds '.limits.series == 300000' statctl --json status
	eventually logged 'summary: web \(alice\) writes'
	metrics_show 'writes_total{app="web",.*systemd_unit="web.service".*} 3000'
	property_is MainPID "$pid"
}

a_bad_reload_keeps_the_settings() {
	echo 'seris = 5' >>/etc/statd/statd.conf
	refused systemctl reload statd
	eventually logged 'statd.conf:[0-9]+: .*did you mean "series"'
	holds '.limits.series == 300000' statctl --json status
	sed -i '$d' /etc/statd/statd.conf
}

an_upgrade_loses_nothing() {
	local daemon client

	daemon=$(property MainPID)
	client=$(property MainPID web)
	write web
	dpkg -i /test/upgrade.deb
	is_not "$daemon"
	eventually total_is web 4000
	[ "$(property MainPID web)" = "$client" ]
}

clients_is_sound() {
	[ "$(stat -Lc '%U %a' /run/statd/clients 2>/dev/null)" = '_statd 1777' ]
}

a_wiped_directory_cannot_be_squatted() {
	local target

	target=$(readlink /run/statd/clients)
	kill -STOP "$(property MainPID)"
	rm -r "$target"
	as alice mkdir -m 1777 "$target"
	kill -CONT "$(property MainPID)"
	eventually clients_is_sound
	start_client after-wipe User=bob
	write web
	eventually total_is web 5000
}

the_run_directory_is_restored() {
	rm -r /run/statd
	eventually clients_is_sound
	write web
	eventually total_is web 6000
	start_client after-removal User=bob
}

first_boot() {
	check it_installs_and_starts
	check it_is_rated_two_or_better
	check users_are_kept_apart
	check threads_have_the_kernels_figures
	check the_sandbox_lets_it_read_cgroups
	check a_log_can_be_followed
	check a_backup_is_made
	check a_dynamic_user_needs_no_set_up
	check a_recycled_uid_inherits_nothing
	check a_container_needs_one_mount
	check the_status_line_counts_clients
	check kill_9_loses_nothing
	check an_unlinked_segment_survives_kill_9
	check the_watchdog_replaces_a_hung_daemon
	check the_socket_starts_the_daemon
	check a_reload_takes_effect
	check a_bad_reload_keeps_the_settings
	check an_upgrade_loses_nothing
	check a_wiped_directory_cannot_be_squatted
	check the_run_directory_is_restored

	systemctl stop web
	printf '%s\n' '[Unit]' 'Before=statd.service' '[Service]' 'Type=exec' 'DynamicUser=yes' \
		'Environment=STATD_APP=early' 'ExecStart=/test/client' '[Install]' \
		'WantedBy=multi-user.target' >/etc/systemd/system/early.service
	systemctl -q enable early
}

# Second boot.

totals_survive_a_reboot() {
	total_is web 7000
	holds '[.rows[].over.range.sum] == [7000]' statctl --json get --app web --since -1d writes
}

a_client_may_start_before_the_daemon() {
	eventually total_is early 1000
	systemctl stop early
}

removal_leaves_only_settings_and_history() {
	cp /usr/bin/statd /usr/bin/statctl /usr/local/bin
	sed 's|/usr/bin/|/usr/local/bin/|' /usr/lib/systemd/user/statd.service \
		>/etc/systemd/user/statd.service
	dpkg -r statd
	refused pgrep -u _statd
	[ ! -e /run/statd ]
	refused compgen -G '/dev/shm/statd.*'
	[ -e /etc/statd/statd.conf ]
	[ -d /var/lib/statd ]
	dpkg -P statd
	[ ! -e /etc/statd ]
	[ ! -e /var/lib/statd ]
	hash -r
}

the_user_unit_serves_its_user() {
	loginctl enable-linger alice
	systemctl start "user@$(id -u alice)"
	as alice env "XDG_RUNTIME_DIR=/run/user/$(id -u alice)" systemctl --user start statd
	systemd-run -q --unit own -p User=alice /test/client
	eventually holds '.rows[0].over.total.sum == 1000' as alice statctl --json get writes
	holds '.state_dir == "/home/alice/.local/state/statd"' as alice statctl --json status
}

second_boot() {
	check totals_survive_a_reboot
	check a_client_may_start_before_the_daemon
	check removal_leaves_only_settings_and_history
	check the_user_unit_serves_its_user
}

echo
"$stage"
echo "ok $stage"
