"""Whole programs, with and without statd, taking turns."""

import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Mapping, Optional

from figures import Figure, percent_more, total_check
from rig import CORES, Argv, BenchError, Daemon, Options, Rig, Tables, wait_until

Env = Mapping[str, str]

TASK_NS = 1000

PYTHON_JOB = """
import json
for i in range({n}):
    json.loads(json.dumps([{{"id": j, "text": "x" * j}} for j in range(800)]))
"""
GUILE_JOB = "(do ((i 0 (+ i 1))) ((= i {n})) (map 1+ (iota 100000)))"


def take_turns(rounds: int, measure: Callable[[bool], float]) -> list[float]:
    """How many percent more the measure is with statd. The order changes each round."""
    results: dict[bool, list[float]] = {True: [], False: []}
    for turn in range(rounds):
        for with_statd in turn % 2 == 0, turn % 2 != 0:
            results[with_statd].append(measure(with_statd))
    return percent_more(results[True], results[False])


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pool(options: Options) -> Tables:
    """the pool example with 1 us tasks, against the same with -DSTATD_DISABLE"""
    rounds, seconds = options.pick((11, 0.25), (1, 0.05))
    figures = []
    tasks_run = 0

    def task_ns(with_statd: bool, workers: int, steps: int) -> float:
        nonlocal tasks_run
        program = "examples/pool" if with_statd else "bench/pool-disabled"
        cpu = children_cpu()
        tasks, _, _, wall, _ = rig.run([rig.build / program, seconds, workers, steps]).split()
        tasks_run += int(tasks) if with_statd else 0
        spent = children_cpu() - cpu if options.clock == "cpu" else float(wall) * workers
        return 1e9 * spent / max(int(tasks), 1)

    with Rig(options) as rig:
        daemon = Daemon(rig)
        steps = 500
        for _ in range(options.pick(2, 1)):
            took = statistics.median(task_ns(False, 1, steps) for _ in range(options.pick(3, 1)))
            steps = max(round(steps * TASK_NS / took), 1)
        for workers in sorted({1, min(CORES, 64)}):
            more = take_turns(rounds, lambda on: task_ns(on, workers, steps))
            note = f"a task takes {task_ns(False, workers, steps):,.0f} ns without"
            figures.append(Figure(f"slower, {workers} at work", "%", more, None, 5, note))
        figures.append(total_check("tasks", tasks_run, daemon.total("ready.push")))
    yield "The pool example, instrumented", figures


def trace(options: Options) -> Tables:
    """one thread's million events a second, to a file"""
    seconds = options.pick(10, 0.2)
    script = Path(__file__).resolve().with_name("trace_rate.py")
    with Rig(options) as rig:
        argv: Argv = [sys.executable, script, "--build", rig.build, "--json", "--format", "json"]
        # Its status says that events are missing, which is a verdict here and no failure.
        out, _ = rig.spawn([*argv, "--seconds", seconds]).communicate()
    if not out:
        raise BenchError(f"{script} failed")
    (run,) = json.loads(out)
    missing = run["written"] - run["in_file"]
    yield f"Trace to a JSON file for {seconds} s", [
        Figure("events", "million a second", [run["written"] / run["seconds"] / 1e6], 0.99),
        Figure("not in the file", "", [missing], at_most=0),
        total_check("in the file or reported lost", run["written"], run["in_file"] + run["lost"]),
        Figure("statd", "% of a core", [100 * run["statd_cpu"]]),
        Figure("statctl", "% of a core", [100 * run["statctl_cpu"]]),
        Figure("latest tick", "ms", [run["latest_tick_ms"]]),
    ]


def write_text(rig: Rig, lines: int) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]
    text = (" ".join(chance.choices(words, k=8)) + "\n" for _ in range(lines))
    (rig.root / "text").write_text("".join(text))


def run_redis(rig: Rig, env: Env, requests: int, clock: str) -> float:
    path, program = rig.root / "redis.sock", rig.root / "redis-server"
    # This tool is the server when it has the server's name, and its package starts no service.
    program.unlink(missing_ok=True)
    program.symlink_to(str(shutil.which("redis-check-rdb")))
    server = rig.spawn(
        [program, "--port", 0, "--unixsocket", path, "--save", "", "--loglevel", "warning"],
        env,
    )
    wait_until(path.exists, "redis-server", 30)
    start = time.perf_counter()
    rig.run(["redis-benchmark", "-s", path, "-q", "-t", "set,get,lpush", "-n", requests])
    wall, cpu = time.perf_counter() - start, children_cpu()
    server.terminate()
    server.wait()
    return wall if clock == "wall" else children_cpu() - cpu


def run_program(rig: Rig, env: Env, argv: Argv, clock: str) -> float:
    read = time.perf_counter if clock == "wall" else children_cpu
    start = read()
    rig.run(argv, env, stdout=subprocess.DEVNULL)
    return read() - start


def preload(options: Options) -> Tables:
    """unchanged programs under the preload library"""
    size = options.pick(40, 1)
    jobs: list[tuple[str, Argv, Optional[float]]] = [
        ("xz -T2", ["xz", "-T2", "-0", "--block-size=256KiB", "-c", "text"], 3),
        ("redis-server under redis-benchmark", ["redis-benchmark"], 3),
        ("sort --parallel", ["sort", "--parallel=2", "-S", "100M", "text"], None),
        ("python3", [sys.executable, "-c", PYTHON_JOB.format(n=3 * size)], None),
        ("guile", ["guile", "-c", GUILE_JOB.format(n=size)], None),
    ]
    figures = []
    with Rig(options) as rig:
        daemon = Daemon(rig)
        write_text(rig, 4000 * size)
        library = {"LD_PRELOAD": str(rig.build / "preload/.libs/libstatd-preload.so")}

        def measure(argv: Argv, env: Env) -> float:
            if argv[0] == "redis-benchmark":
                return run_redis(rig, env, 600 * size, options.clock)
            return run_program(rig, env, argv, options.clock)

        for name, argv, limit in jobs:
            needed = [str(argv[0]), *(["redis-check-rdb"] if argv[0] == "redis-benchmark" else [])]
            if not all(map(shutil.which, needed)):
                figures.append(Figure(name, "%", [], None, limit, f"needs {' and '.join(needed)}"))
                continue
            before = daemon.total("libc.alloc.count")
            rounds = options.pick(15, 1)
            more = take_turns(rounds, lambda on: measure(argv, library if on else {}))
            allocations = (daemon.total("libc.alloc.count") - before) // rounds
            if allocations == 0:
                raise BenchError(f"the preload library saw nothing of {name}")
            figures.append(Figure(name, "%", more, None, limit, f"{allocations:,} allocations"))
    yield "Slower under the preload library", figures
