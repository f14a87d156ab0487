"""How much statctl attach slows its target. One process does the same work with and without it."""

import shutil
import signal
import socket
import sys
import time
from pathlib import Path
from typing import NamedTuple, Optional

from figures import Figure
from programs import take_turns
from rig import Argv, BenchError, Daemon, Options, Rig, Tables, read_line, wait_until, write_line

CHURN = Path(__file__).parent.parent / "tests/runtimes/targets/Churn.java"
NODE = "bench@127.0.0.1"
PYTHON_LOOP = """
import sys, threading, time
for _ in range(100):
    threading.Thread(target=time.sleep, args=(1e6,), daemon=True).start()
for line in sys.stdin:
    print(sum(i * i for i in range(int(line))), flush=True)
"""
# Two processes pass a list back and forth.
ERLANG_LOOP = """
Echo = spawn(fun Again() -> receive {From, List} -> From ! lists:reverse(List), Again() end end),
(fun Loop() ->
    {ok, [N]} = io:fread("", "~d"),
    lists:foreach(fun(_) -> Echo ! {self(), lists:seq(1, 1000)}, receive _ -> ok end end,
                  lists:seq(1, N)),
    io:format("done~n"),
    Loop()
end)()."""


class Target(NamedTuple):
    name: str
    argv: Argv
    work: int  # What it is told to do in one round, which takes about a quarter of a second.
    series: Optional[str] = None  # That shows the attach to have begun; else its states do.
    options: Argv = ()


def java(collector: str) -> Argv:
    return ["java", f"-XX:+Use{collector}GC", "-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", CHURN]


ERLANG = ["erl", "-noshell", "-start_epmd", "false", "-name", NODE, "-eval", ERLANG_LOOP]
TARGETS = [
    Target("python3, 101 threads", [sys.executable, "-c", PYTHON_LOOP], 4_000_000),
    Target("java, G1", java("G1"), 2000, "jvm.pause"),
    Target("java, ZGC", java("Z"), 2000, "jvm.pause"),
    Target(
        "erl",
        [*ERLANG, "-kernel", "inet_dist_use_interface", "{127,0,0,1}"],
        10_000,
        options=["--node", NODE],
    ),
]


def cpu_seconds(pid: int) -> float:
    """By the process's CPU clock, whose id Linux makes of the pid."""
    return time.clock_gettime(~pid << 3 | 2)


def start_name_server(rig: Rig) -> dict[str, str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        env = {"ERL_EPMD_PORT": str(probe.getsockname()[1]), "HOME": str(rig.root)}
    if shutil.which("epmd"):
        rig.spawn(["epmd", "-address", "127.0.0.1"], env)
    return env


def measure(rig: Rig, options: Options, target: Target, env: dict[str, str]) -> list[Figure]:
    daemon = Daemon(rig)
    program = rig.spawn(target.argv, env)
    shares: list[float] = []

    def work() -> tuple[float, float]:
        cpu, wall = cpu_seconds(program.pid), time.perf_counter()
        write_line(program, str(options.pick(target.work, target.work // 100)))
        if not read_line(program):
            raise BenchError(f"{target.name} ended")
        return cpu_seconds(program.pid) - cpu, time.perf_counter() - wall

    def one_round(is_attached: bool) -> float:
        if not is_attached:
            return work()[options.clock == "wall"]
        app = f"round-{len(shares)}"
        command: Argv = [
            rig.build / "ctl/statctl",
            "attach",
            program.pid,
            "--app",
            app,
            *target.options,
        ]
        statctl = rig.spawn(command, env)
        op, keys = ("get", {"match": [target.series]}) if target.series else ("states", {})
        wait_until(lambda: daemon.ask(op, app=app, **keys)["rows"], "the attach")
        before = cpu_seconds(statctl.pid)
        times = work()
        shares.append(100 * (cpu_seconds(statctl.pid) - before) / times[1])
        statctl.send_signal(signal.SIGINT)
        if statctl.wait() != 0:
            raise BenchError(f"statctl attach failed on {target.name}")
        return times[options.clock == "wall"]

    for _ in range(options.pick(4, 1)):
        work()
    more = take_turns(options.pick(21, 1), one_round)
    return [
        Figure(f"{target.name}: slower", "%", more, None, 1),
        Figure(f"{target.name}: statctl's own CPU", "% of a core", shares),
    ]


def attach(options: Options) -> Tables:
    """unchanged programs under statctl attach"""
    figures = []
    for target in TARGETS:
        if not shutil.which(str(target.argv[0])):
            figures.append(Figure(target.name, "%", [], None, 1, f"needs {target.argv[0]}"))
            continue
        with Rig(options) as rig:
            figures += measure(rig, options, target, start_name_server(rig))
    yield "Under statctl attach", figures
