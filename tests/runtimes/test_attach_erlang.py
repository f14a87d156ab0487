"""statctl attach --node on a real Erlang node, whose own msacc gives the right figures."""

import json
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from bridges import bridge, stop, tell
from support import Daemon, Process, Sandbox, built, free_port, need, wait_until

NAME = "measured@127.0.0.1"
# Evaluates each line of its input, and prints the value.
SHELL = """(fun Loop() ->
    case io:parse_erl_exprs("") of
        {ok, Expressions, _} ->
            io:format("~w~n", [element(2, erl_eval:exprs(Expressions, []))]), Loop();
        _ -> halt()
    end end)()."""
WORK = "length([lists:sum(lists:seq(1, 100000)) || _ <- lists:seq(1, 150)])."
REQUESTS = "{ok, In} = net_kernel:node_info(hd(nodes(hidden)), in), In."
IS_ON = (
    "Was = erlang:system_flag(microstate_accounting, false),"
    "erlang:system_flag(microstate_accounting, Was), Was."
)


class Node:
    """A node with a name server of its own, both on the loopback address."""

    def __init__(self, sandbox: Sandbox) -> None:
        port = free_port()
        self.env = {"ERL_EPMD_PORT": str(port), "ERLANG_COOKIE": None}
        epmd = sandbox.spawn([need("epmd"), "-address", "127.0.0.1"], env=self.env)
        wait_until(lambda: not epmd.alive() or self._answers(port))
        self.command = [need("erl"), "-noshell", "+S", "2", "-start_epmd", "false", "-name", NAME]
        self.command += ["-kernel", "inet_dist_use_interface", "{127,0,0,1}", "-eval", SHELL]
        self.own_env = {**self.env, "HOME": str(sandbox.root)}
        self.sandbox = sandbox

    @staticmethod
    def _answers(port: int) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def start(self) -> "Node":
        self.process = self.sandbox.spawn(self.command, env=self.own_env, stdin=subprocess.PIPE)
        assert self.ask("node().") == f"'{NAME}'", self.process.log()
        return self

    def ask(self, expressions: str) -> str:
        return tell(self.process, expressions).strip()

    def attach(self, daemon: Daemon, app: str) -> Process:
        args = ["attach", self.process.pid, "--node", NAME, "--app", app]
        statctl = bridge(self.sandbox, *args, env=self.env)
        wait_until(lambda: not statctl.alive() or daemon.rows("states", app=app))
        return statctl


@pytest.fixture
def node(sandbox: Sandbox) -> Node:
    return Node(sandbox)


def test_the_shares_are_those_of_msacc(daemon: Daemon, node: Node) -> None:
    statctl = node.start().attach(daemon, "beam")
    # Both count from 0 while accounting is off, so that they cover just the same time.
    assert node.ask("Was = msacc:stop(), msacc:reset(), Was.") == "true"
    asked = int(node.ask(REQUESTS))
    wait_until(lambda: int(node.ask(REQUESTS)) >= asked + 2, "a whole reading")
    daemon.ask("reset", "emulator")
    node.ask("msacc:start().")
    node.ask(WORK)
    node.ask("msacc:stop().")
    tasks = Path(f"/proc/{node.process.pid}/task")
    rows = daemon.rows("states", by="thread")
    assert all((tasks / str(r["tid"]) / "comm").read_text().strip() == r["thread"] for r in rows)
    stop(statctl)
    node.process.popen.stdin.write(b"msacc:print().\n")  # type: ignore[union-attr]
    table = node.process.wait().out
    states = re.search(r"Thread +(.*)", table)[1].split()  # type: ignore[index]
    lines = re.findall(r"^ *(\w+)\( *(\d+)\)(.*%)$", table, re.M)
    assert {(row["type"], row["id"]) for row in rows} >= {("scheduler", 1), ("scheduler", 2)}
    ours = {row["type"]: row for row in daemon.rows("states", by="type")}
    assert len(rows) == len(lines)
    for kind, shares in re.findall(r"^ *(scheduler|aux|poll) +(\d.*%)$", table, re.M):
        measured = ours[kind]["over"]["total"]["counters"]
        for state, share in zip(states, re.findall(r"[\d.]+", shares), strict=True):
            assert measured[state]["share"] * 100 == pytest.approx(float(share), abs=0.1), table
    assert ours["scheduler"]["over"]["total"]["counters"]["emulator"]["ns"] > 0


def test_the_node_is_left_as_it_was(sandbox: Sandbox, daemon: Daemon, node: Node) -> None:
    statctl = node.start().attach(daemon, "killed")
    cookie = (sandbox.root / ".erlang.cookie").read_bytes().strip()
    assert cookie not in Path(f"/proc/{statctl.pid}/cmdline").read_bytes()
    assert "another statctl" in node.attach(daemon, "second").wait().err
    statctl.signal(signal.SIGKILL)
    wait_until(lambda: node.ask("whereis(statctl_attach).") == "undefined")
    assert node.ask(IS_ON) == "false"

    stop(node.attach(daemon, "stopped"))
    assert node.ask(IS_ON) == "false"

    counted = "lists:sum([maps:get(sleep, C) || #{counters := C} <- msacc:stats()])."
    node.ask("msacc:start().")
    before = int(node.ask(counted))
    stop(node.attach(daemon, "third"))
    assert node.ask(IS_ON) == "true" and int(node.ask(counted)) > before > 0

    args = ["attach", str(node.process.pid), "--node", NAME]
    wrong = sandbox.statctl(*args, env={**node.env, "ERLANG_COOKIE": "wrong"}, status=1)
    assert "ERLANG_COOKIE" in wrong.err


def test_run_measures_the_node_that_it_starts(sandbox: Sandbox, node: Node) -> None:
    args = "run", "--attach", "--node", NAME, "--json", "-o", "r", "--", *node.command
    node.process = bridge(sandbox, *args, env=node.own_env, stdin=subprocess.PIPE)
    wait_until(lambda: node.ask("whereis(statctl_attach).") != "undefined")
    states = f'os:cmd("{built("ctl/statctl")} states --csv --type scheduler")'
    wait_until(lambda: node.ask(f'string:find({states}, "emulator") /= nomatch.') == "true")
    assert node.process.wait().status == 0, node.process.log()
    rows = json.loads((sandbox.root / "r").read_text())["states"]["rows"]
    assert [
        r["id"]
        for r in rows
        if "emulator" in r["over"]["total"]["counters"] and r["type"] == "scheduler"
    ] == [1, 2]
