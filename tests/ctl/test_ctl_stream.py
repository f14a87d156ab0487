"""A reply is read a row at a time: in any pieces, and never taken for whole when it is not."""

import json
import socket
import threading

import pytest
from ctl_support import line_with, records
from support import Daemon, Puppet, Sandbox

ODD = 'a}"{\\"rows":[]'


def row(name: str, user: str, total: int) -> dict[str, object]:
    figures = {"total": {"seconds": 1.0, "sum": total}}
    return {"app": "db", "user": user, "name": name, "kind": "counter", "over": figures}


def reply(*rows: dict[str, object]) -> bytes:
    members = {"ok": True, "time": 1.5, "stale": 0, "rows": rows, "later": [{}]}
    return json.dumps(members, separators=(",", ":")).encode() + b"\n"


def answer(sandbox: Sandbox, text: bytes) -> None:
    """Stands in for the daemon for one request, and sends a byte at a time."""
    sandbox.dir.mkdir(exist_ok=True)
    (sandbox.dir / "statd.sock").unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(sandbox.dir / "statd.sock"))
    listener.listen()

    def serve() -> None:
        with listener, listener.accept()[0] as connection:
            connection.recv(4096)
            try:
                for at in range(len(text)):
                    connection.send(text[at:][:1])
            except OSError:
                pass  # statctl has seen enough.

    threading.Thread(target=serve, daemon=True).start()


def test_rows_in_any_pieces(sandbox: Sandbox) -> None:
    text = reply(row("a", "ann", 1), {**row("b", "ann", 2), "labels": {"k": ODD}})
    answer(sandbox, text)
    assert sandbox.statctl("get", "--json").out.encode() == text
    answer(sandbox, text)
    rows = records(sandbox.statctl("get", "--csv").out)
    assert [(row["sum"], row["label.k"]) for row in rows] == [("1", ""), ("2", ODD)]


@pytest.mark.parametrize("command", ["get", "list"])
def test_the_last_row_can_call_for_a_column(sandbox: Sandbox, command: str) -> None:
    answer(sandbox, reply(row("a", "ann", 1), row("b", "ann", 2), row("c", "bob", 3)))
    assert line_with(sandbox.statctl(command).out, "a").startswith("db ann a ")


@pytest.mark.parametrize(
    "end, cause",
    [
        (b"", "closed the connection"),
        (b"]", "closed the connection"),
        (b',{"name":"b', "closed the connection"),
        (b',{"name":"b\n', "not one of statd's"),
        (b',{"name":}]}\n', "not one of statd's"),
        (b",7]}\n", "not one of statd's"),
    ],
)
def test_part_of_a_reply_is_no_answer(sandbox: Sandbox, end: bytes, cause: str) -> None:
    text = reply(row("a", "ann", 1)).partition(b'],"later"')[0] + end
    for args in ["get"], ["get", "--csv"], ["get", "--json", "--sort", "sum"], ["list"]:
        answer(sandbox, text)
        result = sandbox.statctl(*args, status=1)
        assert cause in result.err and result.out == ""
    answer(sandbox, text)
    assert cause in sandbox.statctl("check", "a:sum < 5", status=3).out


def test_the_first_few_of_many(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    sums = {f"c{i:03}": i * 37 % 50 for i in range(200)}
    for name, total in sums.items():
        puppet.add(puppet.counter(name), total)
    for limit in 1, 7, 150:
        out = sandbox.statctl("get", "--csv", "--sort", "sum", "--limit", str(limit)).out
        expected = sorted(sums, key=lambda name: -sums[name])[:limit]
        assert [row["name"] for row in records(out)] == expected
