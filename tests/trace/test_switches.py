"""enable and disable."""

import signal

import pytest
from support import Daemon, Puppet, Sandbox, User, need, needs_root, wait_until


def sums(daemon: Daemon, **keys: object) -> dict[str, int]:
    return {row["name"]: row["over"]["total"]["sum"] for row in daemon.rows("get", **keys)}


def add_to_each(puppet: Puppet, *names: str) -> None:
    for name in names:
        puppet.add(puppet.counter(name))


def test_a_running_client_is_switched_before_the_reply(daemon: Daemon, puppet: Puppet) -> None:
    add_to_each(puppet, "io.read", "io.write", "iops")
    rows = daemon.rows("disable", "io", exclude="*.write")
    assert [(row["name"], row["was"], row["enabled"]) for row in rows] == [("io.read", True, False)]
    add_to_each(puppet, "io.read", "io.write", "iops")
    assert sums(daemon) == {"io.read": 1, "io.write": 2, "iops": 2}
    assert [row["name"] for row in daemon.rows("list") if not row["enabled"]] == ["io.read"]

    assert [row["was"] for row in daemon.rows("enable", "io")] == [False, True]
    add_to_each(puppet, "io.read")
    assert sums(daemon)["io.read"] == 2
    assert not (daemon.dir / "rules").exists()


def test_later_series_are_off_from_their_first_write(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    add_to_each(puppet, "kept")
    assert daemon.rows("disable", 'io{disk!="a"}') == []
    daemon.signal(signal.SIGSTOP)  # So only the rules file can tell them.
    for client in puppet, Puppet.start(sandbox, "later"):
        for disk in "ab":
            client.add(client.counter("io", labels={"disk": disk}))
    daemon.signal(signal.SIGCONT)
    rows = daemon.rows("get", "io")
    assert [(row["labels"]["disk"], row["over"]["total"]["sum"]) for row in rows] == [
        ("a", 1),
        ("b", 0),
    ] * 2


def test_phases_and_states_are_switched_too(daemon: Daemon, puppet: Puppet) -> None:
    pause, busy = puppet.phase("gc.pause", "pause"), puppet.state("gc.busy")
    puppet.end(puppet.begin(pause))
    puppet.enter(busy)
    puppet.enter(0)
    assert daemon.row("mmu")["over"]["total"]["exact"]
    assert [row["kind"] for row in daemon.rows("disable", "gc")] == ["state", "phase"]
    puppet.end(puppet.begin(pause))
    puppet.enter(busy)
    assert daemon.total("gc.pause")["count"] == 1
    assert daemon.row("states")["over"]["total"]["counters"]["gc.busy"]["entries"] == 1
    assert not daemon.row("mmu")["over"]["total"]["exact"]


def test_a_rule_keeps_to_its_app_or_process(sandbox: Sandbox, daemon: Daemon) -> None:
    one, two, other = (Puppet.start(sandbox, app) for app in ("db", "db", "web"))
    for puppet in one, two, other:
        puppet.counter("a")
    daemon.ask("disable", "a", app="web")
    daemon.ask("disable", "*", pid=two.pid)
    for puppet in one, two, other:
        add_to_each(puppet, "a", "b")
    assert sums(daemon, pid=one.pid) == {"a": 1, "b": 1}
    assert sums(daemon, pid=two.pid) == {"a": 0, "b": 0}
    assert sums(daemon, app="web") == {"a": 0, "b": 1}
    assert [(r["app"], r["enabled"]) for r in daemon.rows("get", "b")] == [
        ("db", False),
        ("web", True),
    ]
    assert daemon.row("list", "b", pid=one.pid)["enabled"]
    assert [(r["was"], r["enabled"]) for r in daemon.rows("enable", "b")] == [
        (False, True),
        (True, True),
    ]

    two.exit()
    wait_until(lambda: "pid=" not in (daemon.dir / "rules").read_text(), "the rule to end with it")
    reply = daemon.request({"op": "disable", "pid": two.pid})
    assert reply["error"]["code"] == "not_found"


def test_a_pid_in_one_container_is_not_that_in_the_next(sandbox: Sandbox, daemon: Daemon) -> None:
    unshare = [need("unshare"), "--pid", "--fork", "--kill-child"]
    if sandbox.run([*unshare, "true"], status=None).status:
        pytest.skip("cannot make a PID namespace")
    first = Puppet.start(sandbox, prefix=unshare)
    first.counter("a")
    daemon.ask("disable", "a", pid=daemon.row("get", by="process")["pid"])
    daemon.signal(signal.SIGSTOP)  # So only the rules file can tell the second.
    for puppet in first, Puppet.start(sandbox, prefix=unshare):
        add_to_each(puppet, "a")
    daemon.signal(signal.SIGCONT)
    assert sums(daemon) == {"a": 1}


@pytest.mark.parametrize("kill", [False, True])
def test_rules_outlive_the_daemon(sandbox: Sandbox, daemon: Daemon, kill: bool) -> None:
    daemon.ask("disable", "a")
    daemon.ask("enable", "a.on")
    daemon.restart(kill)
    add_to_each(Puppet.start(sandbox), "a.off", "a.on")
    assert sums(daemon) == {"a.off": 0, "a.on": 1}
    assert [row["was"] for row in daemon.rows("enable", "a")] == [False, True]


def test_requests_override_the_config_which_a_reload_replaces(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[metrics]\ndisable = a\nenable = a.config\n").start()
    puppet = Puppet.start(sandbox)
    names = "a.asked", "a.config", "a.off", "b"
    daemon.ask("enable", "a.asked")
    add_to_each(puppet, *names)
    assert sums(daemon) == dict(zip(names, (1, 1, 0, 1)))

    daemon.configure("[metrics]\ndisable = b\ndisable = a.asked\n")
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: not daemon.row("list", "b")["enabled"], "the reload")
    add_to_each(puppet, *names)
    assert sums(daemon) == dict(zip(names, (2, 2, 1, 1)))


def test_the_rules_file_is_put_back(daemon: Daemon) -> None:
    daemon.ask("disable", "a")
    rules = daemon.dir / "rules"
    text = rules.read_text()
    rules.unlink()
    assert wait_until(lambda: rules.exists() and rules.read_text()) == text


def test_the_limit_of_rules_is_explained_and_changes_nothing(daemon: Daemon) -> None:
    daemon.ask("disable", *(f"n{i}" for i in range(1024)))
    before = (daemon.dir / "rules").read_text()
    error = daemon.request({"op": "disable", "match": ["n1", "more"]})["error"]
    assert error["code"] == "too_large" and "1024 patterns" in error["message"]
    assert (daemon.dir / "rules").read_text() == before


@needs_root
def test_a_user_switches_only_their_own_clients(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox).start()
    alice, bob = User(60001), User(60002)
    running = [Puppet.start(sandbox, user=user) for user in (alice, bob)]
    for puppet in running:
        puppet.counter("a")
    assert [row["uid"] for row in daemon.rows("disable", "*", caller=alice)] == [alice.uid]
    refusal = daemon.request({"op": "disable", "user": str(bob.uid)}, alice)
    assert refusal["error"]["code"] == "denied"
    for puppet in running + [Puppet.start(sandbox, user=user) for user in (alice, bob)]:
        add_to_each(puppet, "a")
    assert sums(daemon, caller=alice) == {"a": 0}
    assert sums(daemon, caller=bob) == {"a": 2}


@needs_root
def test_many_users_rules_do_not_crowd_out_anothers(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox).start()
    for uid in range(60010, 60016):
        daemon.ask("disable", *(f"{i}{'x' * 240}" for i in range(250)), caller=User(uid))
    daemon.ask("disable", "a", caller=User(60001))
    assert (daemon.dir / "rules").stat().st_size <= 256 << 10
    assert any("rules is full" in text for text in daemon.status()["warnings"])
    add_to_each(Puppet.start(sandbox, user=User(60001)), "a")
    assert sums(daemon) == {"a": 0}


def test_status_lists_the_rules_while_any_disables(daemon: Daemon) -> None:
    assert daemon.status()["rules"] == []
    daemon.ask("disable", "x", app="db", exclude=["x.y"])
    rule = {"enabled": False, "match": ["x"], "exclude": ["x.y"], "app": "db", "configured": False}
    assert daemon.status()["rules"] == [rule]
    daemon.ask("enable", "*")
    assert daemon.status()["rules"] == []


def test_record_refuses_a_selection_with_nothing_to_do(daemon: Daemon) -> None:
    for key, value in ("match", "a"), ("exclude", "a"), ("app", "a"), ("pid", 1), ("user", "0"):
        assert not daemon.connect().request({"op": "record", key: value})["ok"]
