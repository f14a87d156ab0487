"""The daemon's manual pages are clean, complete, and their examples work."""

import json
import os
import re
from typing import Any

import pytest

from support import BUILD, SOURCE, Daemon, Puppet, Sandbox, built, need


def page(name: str) -> str:
    return (SOURCE / "man" / name).read_text()


def examples(name: str) -> list[list[str]]:
    blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)\n\.Ed$", page(name), re.M | re.S)
    assert blocks
    return [block.replace("\\(aq", "'").replace("\\e", "\\").split("\n") for block in blocks]


def run_commands(sandbox: Sandbox, lines: list[str]) -> None:
    """Lines that start with "$ " are run. What follows them must be in the output."""
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    path = f"{BUILD}/daemon:{BUILD}/ctl:{os.environ['PATH']}"
    result = sandbox.run(["sh", "-ec", "exec 2>&1\n" + script], env={"PATH": path})
    for line in lines:
        assert line.startswith("$ ") or line in result.out


@pytest.mark.parametrize("name", ["statd.1", "statd.conf.5", "statd-protocol.7"])
def test_mandoc_finds_no_fault(sandbox: Sandbox, name: str) -> None:
    result = sandbox.run([need("mandoc"), "-T", "lint", SOURCE / "man" / name], status=None)
    # Those two depend on what is installed, and on today's date.
    unavoidable = re.compile("referenced manual not found|date in the future")
    assert [line for line in result.out.splitlines() if not unavoidable.search(line)] == []
    assert result.status <= 2


def test_every_flag_is_described(sandbox: Sandbox) -> None:
    flags = re.findall(r"^  --(\S+)", sandbox.run([built("daemon/statd"), "--help"]).out, re.M)
    assert sorted(flags) == sorted(
        re.findall(r"^\.It Fl (?:\w , Fl )?-(\S+)", page("statd.1"), re.M)
    )


def test_the_commands_work(sandbox: Sandbox) -> None:
    for lines in examples("statd.1"):
        run_commands(sandbox, lines)


def test_the_settings_are_accepted(sandbox: Sandbox) -> None:
    for lines in examples("statd.conf.5"):
        (sandbox.root / "example.conf").write_text("\n".join(lines))
        sandbox.run([built("daemon/statd"), "--check-config", "example.conf"])


def test_every_op_and_key_is_described(daemon: Daemon) -> None:
    text = page("statd-protocol.7")
    ops = daemon.request({"op": "?" * 20})["error"]["message"].partition("expected ")[2]
    assert "status, " in ops
    for op in ops.split(", "):
        assert re.search(rf"^\.Ss .*\b{op}\b", text, re.M), op
        refusal = daemon.request({"op": op, "?" * 20: 1})["error"]["message"]
        for key in refusal.partition("which takes: ")[2].split():
            assert re.search(rf"\bIc (\w+ , )*{key}\b", text), f"{op}: {key}"


def assert_part_of(shown: Any, real: Any) -> None:
    """The manual's reply has some of the real one's members. Only its floats may differ."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert_part_of(value, real[key])
    elif isinstance(shown, list):
        assert len(shown) == len(real)
        for pair in zip(shown, real):
            assert_part_of(*pair)
    else:
        assert isinstance(real, float) if isinstance(shown, float) else shown == real


def test_the_exchanges_are_real(daemon: Daemon) -> None:
    db = Puppet.start(daemon.sandbox, "db")
    db.add(db.counter("gc.allocated", "bytes"), 4096)
    start = db.now()
    db.record(db.phase("gc.pause", "pause"), start, start + 1000)
    daemon.status()
    for lines in examples("statd-protocol.7"):
        if lines[0].startswith("$ "):
            need("socat")
            run_commands(daemon.sandbox, lines)
        else:
            request, shown = re.split(r"^< ", "\n".join(lines).removeprefix("> "), flags=re.M)
            assert_part_of(json.loads(shown), daemon.request(json.loads(request)))


def test_all_that_status_says_is_described(sandbox: Sandbox) -> None:
    status = Daemon(sandbox, args=["--http", "127.0.0.1:0"]).start().status()
    limits = (SOURCE / "docs/limits.md").read_text()
    assert [cause for cause in status["dropped"] if f"`{cause}`" not in limits] == []
    for key in *status, *status["harvest"], *status["trace"]:
        assert re.search(rf"\bIc (\w+ , )*{key}\b", page("statd-protocol.7")), key
