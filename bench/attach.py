"""
How much more CPU time a program takes while statctl is attached to it.

Two copies do the same work at once on one core, so that the machine's noise is the same for both.
One is attached, then the other, so that what differs between the copies cancels too.
"""

import math
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path
from typing import NamedTuple, Optional

from figures import Figure
from rig import Argv, BenchError, Daemon, Options, Rig, Tables, read_line, wait_until, write_line

CHURN = Path(__file__).parent.parent / "tests/runtimes/targets/Churn.java"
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
    work: int  # What it is told to do in one round, which takes about a fifth of a second.
    series: Optional[str] = None  # That shows the attach to have begun; else its states do.


def java(collector: str) -> Argv:
    return ["java", f"-XX:+Use{collector}GC", "-Xms600m", "-Xmx600m", "-XX:+AlwaysPreTouch", CHURN]


ERLANG = ["erl", "-noshell", "-start_epmd", "false", "-eval", ERLANG_LOOP]
TARGETS = [
    Target("python3, 101 threads", [sys.executable, "-c", PYTHON_LOOP], 3_000_000),
    Target("java, G1", java("G1"), 1500, "jvm.pause"),
    Target("java, ZGC", java("Z"), 1500, "jvm.pause"),
    Target("erl", [*ERLANG, "-kernel", "inet_dist_use_interface", "{127,0,0,1}"], 8000),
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
    def as_node(option: str, copy: int) -> Argv:
        return [option, f"bench{copy}@127.0.0.1"] if target.name == "erl" else []

    daemon = Daemon(rig)
    on_one_core: Argv = ["taskset", "-c", max(os.sched_getaffinity(0))]
    copies = [rig.spawn([*on_one_core, *target.argv, *as_node("-name", i)], env) for i in (0, 1)]
    shares: list[float] = []

    def work() -> list[float]:
        before = [cpu_seconds(copy.pid) for copy in copies]
        for copy in copies:
            write_line(copy, str(options.pick(target.work, target.work // 100)))
        if not all(read_line(copy) for copy in copies):
            raise BenchError(f"{target.name} ended")
        return [cpu_seconds(copy.pid) - cpu for copy, cpu in zip(copies, before)]

    def attached_over_other(i: int) -> float:
        app = f"round-{len(shares)}"
        command: Argv = [rig.build / "ctl/statctl", "attach", copies[i].pid, "--app", app]
        statctl = rig.spawn([*command, *as_node("--node", i)], env)
        op, keys = ("get", {"match": [target.series]}) if target.series else ("states", {})
        wait_until(lambda: daemon.ask(op, app=app, **keys)["rows"], "the attach")
        cpu, wall = cpu_seconds(statctl.pid), time.perf_counter()
        times = work()
        shares.append(100 * (cpu_seconds(statctl.pid) - cpu) / (time.perf_counter() - wall))
        statctl.send_signal(signal.SIGINT)
        if statctl.wait() != 0:
            raise BenchError(f"statctl attach failed on {target.name}")
        return times[i] / times[1 - i]

    for _ in range(options.pick(2, 1)):
        work()
    more = [
        100 * (math.sqrt(attached_over_other(0) * attached_over_other(1)) - 1)
        for _ in range(options.pick(9, 1))
    ]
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
