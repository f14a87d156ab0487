"""The socket: lines in, lines out, whatever its callers do."""

import json
import os
import resource
import shutil
import socket
import threading
from pathlib import Path
from typing import Any

import pytest

from support import Client, Daemon, Json, Puppet, Sandbox, built, wait_until

STATUS = b'{"op":"status"}\n'
GET = b'{"op":"get"}\n'


def error_of(reply: Json) -> tuple[str, str]:
    assert reply["ok"] is False
    return reply["error"]["code"], reply["error"]["message"]


def connections(daemon: Daemon) -> int:
    """Those beside the one that asks."""
    return int(daemon.request(STATUS)["connections"]) - 1


def fill(daemon: Daemon, puppet: Puppet, n: int = 400) -> list[int]:
    """Makes the reply to `get` larger than the socket's buffers."""
    counters = [puppet.counter(f"c.{i:04}", help="x" * 2000) for i in range(n)]
    assert len(daemon.rows("get")) == n
    return counters


def start_reply(daemon: Daemon) -> Client:
    client = daemon.connect()
    client.send(GET)
    assert client.socket.recv(1, socket.MSG_PEEK) == b"{"
    return client


def limit_files(soft: int, hard: int) -> Any:
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_status_has_the_promised_fields(daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"))
    status = daemon.status()
    assert (status["clients"], status["series"], status["stale"]) == (1, 1, 0)
    assert (status["pid"], status["dir"]) == (daemon.pid, str(daemon.dir))
    assert 0 <= status["uptime"] < 600 and status["time"] > 1e9 and status["version"]
    assert set(status["dropped"].values()) == {0}
    assert status["limits"]["series"] >= 200_000 and status["limits"]["processes"] >= 4096
    assert status["problems"] == [] and "rows" not in status


def test_pipelined_requests_are_answered_in_order(daemon: Daemon) -> None:
    client = daemon.connect()
    lines = b"".join(b'{"op":"op%d"}\r\n\n' % i + STATUS for i in range(2000))
    sender = threading.Thread(target=client.send, args=(lines,))
    sender.start()
    for i in range(2000):
        assert f'"op{i}"' in error_of(client.receive())[1]
        assert client.receive()["ok"]
    sender.join()


def test_a_half_closed_connection_gets_its_replies(daemon: Daemon, puppet: Puppet) -> None:
    puppet.counter("c")
    client = daemon.connect()
    client.send(b'{"op":"get","fresh":true}\n{"op":"get","for":0.05}\n\n ')
    client.socket.shutdown(socket.SHUT_WR)
    assert client.receive()["rows"][0]["name"] == "c"
    assert client.receive()["rows"][0]["over"]["for"]["seconds"] >= 0.05
    with pytest.raises(EOFError):
        client.receive()


@pytest.mark.parametrize(
    "line, code, words",
    [
        (b"GET / HTTP/1.1", "bad_request", "not JSON"),
        (b'{"op":"\xff"}', "bad_request", "not JSON"),
        (b'{"op":"gte"}', "bad_request", 'did you mean "get"?'),
        (b'{"op":"' + "é".encode() * 99 + b'"}', "bad_request", "expected status, list, get"),
        (b'{"op":"get","mtach":"a"}', "bad_request", "mtach: "),
        (b'{"op":"status","by":"app"}', "bad_request", "by: "),
        (b'{"op":"prometheus","uids":["0"]}', "bad_request", "uids: "),
        (b"[" * 100_000, "bad_request", "nested more than 16 deep"),
        (b"[" + b"0," * 100_000, "bad_request", "more than 8192 values"),
        (b'{"op":"' + b"x" * 3_000_000, "too_large", "limits.request_size"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_told_why_and_the_next_is_served(
    daemon: Daemon, line: bytes, code: str, words: str
) -> None:
    client = daemon.connect()
    got, message = error_of(client.request(line + b"\n"))
    assert got == code and words in message
    assert client.request(STATUS)["dropped"]["long_requests"] == (code == "too_large")


def test_a_half_sent_request_delays_nobody(daemon: Daemon) -> None:
    slow = daemon.connect()
    slow.send(b'{"op":"sta')
    assert connections(daemon) == 1
    assert slow.request(b'tus"}\n')["ok"]


def test_half_sent_requests_hold_bounded_memory(daemon: Daemon) -> None:
    for _ in range(100):
        daemon.connect().send(b" " * 250_000)
    wait_until(
        lambda: bool(daemon.request(STATUS)["dropped"]["long_requests"] >= 30), "the refusals"
    )


def test_a_thousand_idle_connections_delay_nobody(sandbox: Sandbox) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 4096:
        pytest.skip("needs 4,096 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    daemon = Daemon(sandbox, preexec_fn=limit_files(256, hard)).start()
    idle = [daemon.connect() for _ in range(1000)]
    assert connections(daemon) == 1000
    assert idle[0].request(STATUS)["ok"]


def test_at_the_limit_the_longest_idle_connection_gives_way(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[limits]\nconnections_per_user = 3").start()
    clients = [daemon.connect()]
    wait_until(lambda: bool(clients[0].request(STATUS)["connections"] == 1))
    clients += [daemon.connect(), daemon.connect()]
    for i in 1, 2, 0:
        assert clients[i].request(STATUS)["ok"]
    assert daemon.request(STATUS)["dropped"]["connections"] == 1
    code, message = error_of(clients[1].receive())
    assert code == "busy" and "limits.connections_per_user" in message
    assert clients[0].request(STATUS)["ok"]


def test_callers_cannot_use_up_the_descriptors(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, preexec_fn=limit_files(100, 100)).start()
    for _ in range(200):
        daemon.connect()
    puppet = Puppet.start(sandbox)
    puppet.add(puppet.counter("c"), 5)
    assert daemon.total("c")["sum"] == 5


def test_with_no_descriptor_left_status_says_so(daemon: Daemon) -> None:
    def lowest_free() -> int:
        used = {int(name) for name in os.listdir(f"/proc/{daemon.pid}/fd")}
        return min(set(range(len(used) + 1)) - used)

    first = daemon.connect()
    wait_until(lambda: bool(first.request(STATUS)["connections"] == 1))
    old = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (lowest_free(), old[1]))
    for _ in range(20):
        reply = daemon.connect().request(STATUS)
    assert any("out of file descriptors" in warning for warning in reply["warnings"])
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, old)
    wait_until(lambda: "out of file descriptors" not in str(daemon.status()["warnings"]))


def test_an_unread_reply_waits_while_harvests_go_on(daemon: Daemon, puppet: Puppet) -> None:
    counters = fill(daemon, puppet)
    slow = start_reply(daemon)
    puppet.add(counters[-1], 7)
    assert daemon.total("c.0399")["sum"] == 7
    rows = slow.receive()["rows"]
    assert [row["name"] for row in rows] == [f"c.{i:04}" for i in range(400)]
    assert rows[-1]["over"]["total"]["sum"] == 7, "the reply was made before it could be sent"


def test_unread_replies_give_way_to_new_requests(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, "[limits]\nqueries_per_user = 2").start()
    fill(daemon, puppet)
    oldest = start_reply(daemon)
    start_reply(daemon)
    wait_until(lambda: bool(daemon.request({"op": "get", "match": "c.0001"})["ok"]))
    assert daemon.status()["dropped"]["queries"] >= 1
    with pytest.raises(EOFError):
        oldest.receive()


def test_too_many_intervals_are_refused_until_one_caller_leaves(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[limits]\nqueries_per_user = 1").start()
    waiting = daemon.connect()
    waiting.send({"op": "get", "for": 3600})
    waiting.socket.shutdown(socket.SHUT_WR)
    daemon.status()
    wait_until(lambda: not daemon.request(GET)["ok"])
    assert error_of(daemon.request(GET))[0] == "busy"
    waiting.close()
    wait_until(lambda: bool(daemon.request(GET)["ok"]))


def test_a_further_line_ends_an_interval_early(daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    client = daemon.connect()
    client.send({"op": "get", "for": 3600})
    daemon.status()
    (row,) = client.request({"op": "stop"})["rows"]
    assert row["over"]["for"]["sum"] == 0 and row["over"]["for"]["seconds"] < 600
    client.send({"op": "stop"})
    assert "uptime" in client.request(STATUS), "stop has no reply of its own"


def test_a_change_is_made_though_its_caller_has_left(daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    assert daemon.total("c")["sum"] == 5
    with daemon.connect() as client:
        client.send(b'{"op":"get","for":3600}\n{"op":"reset","match":"c"}\n')
    wait_until(lambda: bool(daemon.total("c")["sum"] == 0))


def test_a_caller_may_leave_in_mid_reply(daemon: Daemon, puppet: Puppet) -> None:
    fill(daemon, puppet)
    start_reply(daemon).close()
    wait_until(lambda: connections(daemon) == 0)


def test_what_was_asked_is_answered_before_the_exit(daemon: Daemon, puppet: Puppet) -> None:
    puppet.counter("c")
    client = daemon.connect()
    assert client.request(STATUS)["ok"]
    client.send({"op": "get", "for": 3600})
    daemon.stop()
    assert client.receive()["rows"][0]["name"] == "c"
    assert not daemon.socket_path.exists()


@pytest.mark.parametrize("whole_directory", [False, True])
def test_a_removed_socket_comes_back(daemon: Daemon, whole_directory: bool) -> None:
    old = daemon.connect()
    if whole_directory:
        shutil.rmtree(daemon.dir, ignore_errors=True)
    else:
        daemon.socket_path.unlink()
    wait_until(daemon.socket_path.exists)
    assert daemon.status()["pid"] == old.request(STATUS)["pid"] == daemon.pid


def test_a_directory_too_long_for_an_address(sandbox: Sandbox) -> None:
    long = sandbox.root / ("d" * 200) / ("e" * 200)
    sandbox.spawn([built("daemon/statd"), "--dir", long])
    wait_until((long / "statd.sock").exists)
    (sandbox.root / "short").symlink_to(long)
    with Client(Path(sandbox.root, "short", "statd.sock")) as client:
        assert client.request(STATUS)["dir"] == str(long)
    assert json.loads(sandbox.statctl("--dir", long, "--json", "status").out)["ok"]
