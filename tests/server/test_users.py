"""Users are kept apart at the socket, with real UIDs."""

import pytest

from support import Daemon, Puppet, Sandbox, User, built, needs_root, wait_until

pytestmark = needs_root

ALICE, BOB = User(60001), User(60002)
ADMINS = 60100


def shared_daemon(sandbox: Sandbox, config: str = "") -> Daemon:
    sandbox.share()
    return Daemon(sandbox, f"[daemon]\nadmin_group = {ADMINS}\n{config}").start()


def start_client(sandbox: Sandbox, user: User, app: str, n: int) -> Puppet:
    puppet = Puppet.start(sandbox, app, user=user)
    puppet.add(puppet.counter("c"), n)
    puppet.enter(puppet.state("busy"))
    puppet.end(puppet.begin(puppet.phase("pause", "pause")))
    return puppet


def test_a_caller_sees_only_its_own_user(sandbox: Sandbox) -> None:
    daemon = shared_daemon(sandbox)
    alice = start_client(sandbox, ALICE, "secret", 1)
    alice.sample(alice.sampler("s"), 2**63)
    start_client(sandbox, BOB, "public", 2)
    for op in "status", "list", "get", "history", "states", "mmu", "prometheus":
        wait_until(lambda: "secret" in str(daemon.ask(op, caller=ALICE)), op)
        seen = str(daemon.ask(op, caller=BOB))
        assert "public" in seen and "secret" not in seen, op
    for key, value in ("user", str(ALICE.uid)), ("pid", alice.pid), ("app", "secret"):
        reply = daemon.request({"op": "get", key: value}, BOB)
        assert not reply.get("rows"), key
    status = daemon.status(BOB)
    assert (status["clients"], status["sees_all"]) == (1, False)
    assert not any(status["dropped"].values()) and any(daemon.status(ALICE)["dropped"].values())


@pytest.mark.parametrize("op", ["reset", "forget", "disable"])
def test_a_caller_changes_only_its_own_user(sandbox: Sandbox, op: str) -> None:
    daemon = shared_daemon(sandbox)
    alice = start_client(sandbox, ALICE, "app", 1)
    start_client(sandbox, BOB, "app", 20)
    assert [row["uid"] for row in daemon.rows(op, "c", caller=BOB)] == [BOB.uid]
    daemon.request({"op": op, "match": "*", "user": str(ALICE.uid)}, BOB)
    daemon.status()
    alice.add(alice.counter("c"), 1)
    assert daemon.total("c", caller=ALICE)["sum"] == 2


def test_root_and_the_admin_group_see_all(sandbox: Sandbox) -> None:
    daemon = shared_daemon(sandbox)
    start_client(sandbox, ALICE, "app", 1)
    start_client(sandbox, BOB, "app", 2)
    many = tuple(range(1000, 1100))
    for caller in None, User(60003, ADMINS), User(60003, groups=(*many, ADMINS)):
        rows = daemon.rows("get", "c", caller=caller)
        assert [(r["uid"], r["over"]["total"]["sum"]) for r in rows] == [(60001, 1), (60002, 2)]
    assert daemon.rows("get", caller=User(60003, groups=many)) == []


@pytest.mark.parametrize("request_line", [b"", b'{"op":"get","for":3600}\n'])
def test_one_user_cannot_take_all_the_connections(sandbox: Sandbox, request_line: bytes) -> None:
    daemon = shared_daemon(sandbox, "[limits]\nconnections = 8")
    quiet = daemon.connect(BOB)
    for _ in range(30):
        try:
            daemon.connect(ALICE).send(request_line)
        except ConnectionError:
            pass
    assert daemon.status(BOB)["dropped"]["connections"] == 0
    assert quiet.request({"op": "status"})["ok"]
    assert daemon.status()["dropped"]["connections"] >= 23


def test_one_users_queries_do_not_count_against_another(sandbox: Sandbox) -> None:
    daemon = shared_daemon(sandbox, "[limits]\nqueries_per_user = 1")
    daemon.connect(ALICE).send({"op": "get", "for": 3600})
    daemon.status()
    wait_until(lambda: not daemon.request({"op": "get"}, ALICE)["ok"])
    assert daemon.rows("get", caller=BOB) == []


def test_another_user_cannot_take_the_daemons_place(sandbox: Sandbox) -> None:
    daemon = shared_daemon(sandbox)
    for _ in "while it runs", "while it is down":
        result = sandbox.run([built("daemon/statd")], user=ALICE, status=1)
        assert str(sandbox.dir) in result.err
        if daemon.process.alive():
            daemon.kill()
    assert daemon.start().status(ALICE)["pid"] == daemon.pid
