"""The cost of each call beside the baselines and the peers, while the daemon harvests."""

import json
import re
import signal
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from figures import Figure, number, percent_more, ratios
from peers import Collectd, Lttng, Unavailable
from rig import CORES, Argv, Daemon, Options, Rig, Tables, wait_until

# A case is named "job.way". These are the rows of the table, in order.
JOBS = {
    "loop": "loop",
    "clock": "clock read",
    "add": "add",
    "add_n": "add of any amount",
    "far_add": "add to two counters far apart",
    "labelled_add": "look-up of one of 1,000 labels, and add",
    "level": "change of a level",
    "hot_level": "change of a level that is per thread",
    "set": "set of a gauge",
    "sample": "sample",
    "tagged_sample": "sample with a tag",
    "enter": "state change",
    "phase": "begin and end",
    "tagged_phase": "begin and end with a tag",
    "stall": "begin and end of a stall",
    "event": "event of 3 fields",
    "off_add": "disabled add",
    "off_sample": "disabled sample",
    "off_phase": "disabled begin and end",
    "off_event": "disabled event",
    "shared_add": "add in a shared library",
    "shared_sample": "sample in a shared library",
    "spread_add": "add over 1,000 metrics",
    "spread_sample": "sample over 1,000 metrics, a value for each",
    "varied_sample": "sample over 1,000 metrics, all values for each",
    "burst_add": "add over 1,000 metrics, 16 each a tick",
    "burst_sample": "sample over 1,000 metrics, 16 each a tick",
    "missing_loop": "loop of cache misses",
    "missing_add": "add between cache misses",
    "missing_sample": "sample between cache misses",
}
WAYS = {
    "statd": "statd",
    "empty": "nothing",
    "counter": "cycle counter",
    "system": "clock_gettime",
    "plain": "plain, per thread",
    "atomic": "atomics, per thread",
    "contended": "one atomic for all",
    "mmv": "PCP MMV",
    "prometheus": "prometheus-cpp",
    "lttng": "LTTng-UST",
    "statsd": "StatsD to collectd",
}
PEER_PACKAGES = {"mmv": "libpcp-mmv1-dev", "prometheus": "prometheus-cpp-dev"}

# Their calls do not show in a total.
UNCOUNTED = {"clock", "off_event", "add_n", "level", "hot_level", "set"}

# A job, its baseline, and the most that it may take over that: on AMD's CPUs, and on others, whose
# atomics are slower.
PATTERNS = [
    ("add", "add.atomic", 0.5, 0.22),
    ("shared_add", "shared_add.atomic", 0.5, 0.22),
    ("spread_add", "spread_add.atomic", 0.5, 0.22),
    ("far_add", "add.atomic", 0.6, 0.3),
    ("burst_add", "burst_add.atomic", 0.7, 0.3),
    ("add_n", "add_n.atomic", 0.7, 0.41),
    ("missing_add", "missing_add.atomic", 0.9, 1.0),
    ("missing_sample", "missing_sample.atomic", 0.9, 0.96),
    ("sample", "sample.atomic", 0.6, 0.22),
    ("shared_sample", "shared_sample.atomic", 0.6, 0.22),
    ("spread_sample", "spread_sample.atomic", 0.6, 0.25),
    ("varied_sample", "varied_sample.atomic", 0.8, 0.6),
    ("burst_sample", "burst_sample.atomic", 1.0, 0.5),
    ("enter", "clock.counter", 1.25, 1.25),
    ("phase", "phase.counter", 1.25, 1.25),
    ("event", "event.plain", 1.25, 1.25),
]
SITE_BYTES = {"add": 80, "add_n": 80, "sample": 240}

# "Within noise" is within the baseline's own spread, or within about one cycle if that is more.
NOISE_FLOOR_NS = 0.35


@dataclass
class Case:
    ns: list[float]
    calls: int
    recorded: Optional[int]
    reported_lost: int = 0


Cases = dict[str, Case]


class Tracer:
    """statctl trace, writing our enabled event to a file."""

    def __init__(self, rig: Rig, daemon: Daemon) -> None:
        self._path = rig.root / "trace.json"
        argv: Argv = [rig.build / "ctl/statctl", "trace", "event.statd", "-o", self._path]
        self._process = rig.spawn(argv, stderr=subprocess.DEVNULL)
        wait_until(lambda: daemon.ask("status")["trace"]["readers"], "statctl trace")

    def total(self) -> int:
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        with self._path.open("rb") as lines:
            return sum(b'"lost"' not in line for line in lines)


def state_changes(daemon: Daemon) -> int:
    (row,) = daemon.ask("states", by="app", over="total")["rows"]
    return sum(row["over"]["total"]["counters"][state]["entries"] for state in ("even", "odd"))


def measure(options: Options, threads: int, absent: dict[str, str]) -> Cases:
    """One run of all cases. Notes in `absent` why a peer is not among them."""
    with Rig(options) as rig:
        daemon = Daemon(rig, "metrics.disable=off_*")
        (rig.root / "mmv").mkdir()
        env = {"PCP_TMP_DIR": str(rig.root)}
        prefix: Argv = []
        totals: dict[str, Callable[[], int]] = {
            "event.statd": Tracer(rig, daemon).total,
            "enter.statd": lambda: state_changes(daemon),
        }
        try:
            collectd = Collectd(rig)
            env["BENCH_STATSD_PORT"] = str(collectd.port)
            totals["add.statsd"] = collectd.total
        except Unavailable as why:
            absent["statsd"] = str(why)
        try:
            lttng = Lttng(rig)
            prefix = [*lttng.prefix, "env", f"LD_PRELOAD={lttng.probes}"]
            totals["event.lttng"] = lttng.total
        except Unavailable as why:
            absent["lttng"] = str(why)

        rounds = options.pick(41 if threads <= CORES else 5, 3)
        slice_us = options.pick(2000, 100)
        argv = [*prefix, rig.build / "bench/calls/calls", threads, rounds, slice_us]
        cases = {}
        for line in map(json.loads, rig.run(argv, env).splitlines()):
            name, recorded = line["case"], line.get("recorded")
            if name in totals:
                recorded = totals[name]()
            elif name.endswith(".statd") and name.split(".")[0] not in UNCOUNTED:
                recorded = daemon.total(name)
            cases[name] = Case(line[options.clock], line["calls"], recorded)
        dropped = daemon.ask("status")["dropped"]
        cases["event.statd"].reported_lost = dropped["trace_writer"] + dropped["trace_reader"]
    for way, package in PEER_PACKAGES.items():
        if f"add.{way}" not in cases:
            absent[way] = f"needs {package} when configure runs"
    return cases


def cost(name: str, case: Case) -> Figure:
    job, way = name.split(".")
    expected = 0 if job.startswith("off_") else case.calls
    exact = case.recorded in (None, expected)
    if case.recorded is None:
        note = ""
    elif exact:
        note = "exact"
    else:
        note = f"LOSSY: recorded {case.recorded:,} of {expected:,}"
    wrong = way == "statd" and case.recorded not in (None, expected - case.reported_lost)
    return Figure(f"{JOBS[job]}: {WAYS[way]}", "ns", case.ns, note=note, wrong=wrong)


def costs(cases: Cases) -> list[Figure]:
    names = (f"{job}.{way}" for job in JOBS for way in WAYS)
    return [cost(name, cases[name]) for name in names if name in cases]


def compare(
    name: str,
    above: Sequence[float],
    below: Sequence[float],
    at_least: Optional[float] = None,
    at_most: Optional[float] = None,
) -> Figure:
    """The quickest slices show a core that nothing else uses, such as its other hardware thread."""
    note = f"{number(min(above) / min(below))} between the quickest" if above and below else ""
    return Figure(name, "x", ratios(above, below), at_least, at_most, note)


def targets(cases: Cases) -> Iterator[Figure]:
    def ns(name: str) -> Sequence[float]:
        return cases[name].ns if name in cases else []

    def faster(theirs: str, factor: float) -> Figure:
        job, way = theirs.split(".")
        name = f"{JOBS[job]}: faster than {WAYS[way]}"
        return compare(name, ns(theirs), ns(f"{job}.statd"), at_least=factor)

    def within_noise(job: str, theirs: str, label: str) -> Figure:
        extra = [a - b for a, b in zip(ns(f"{job}.statd"), ns(theirs))]
        low, high = Figure("", "", ns(theirs)).quartiles or (0, 0)
        noise = max(high - low, NOISE_FLOOR_NS)
        return Figure(f"{JOBS[job]}: more than {label}", "ns", extra, at_most=noise)

    is_amd = "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    for job, baseline, on_amd, on_others in PATTERNS:
        name = f"{JOBS[job]}: over {WAYS[baseline.split('.')[1]]}"
        yield compare(name, ns(f"{job}.statd"), ns(baseline), None, on_amd if is_amd else on_others)
    for job in "sample", "phase":
        extra = [a - b for a, b in zip(ns(f"tagged_{job}.statd"), ns(f"{job}.statd"))]
        yield Figure(f"{JOBS[job]}: a tag adds", "ns", extra, at_most=1)
    yield Figure(JOBS["labelled_add"], "ns", ns("labelled_add.statd"), at_most=25)
    yield faster("labelled_add.prometheus", 4)
    yield faster("add.mmv", 3.5)
    yield faster("add.prometheus", 5)
    yield faster("sample.prometheus", 7.5)
    yield faster("phase.mmv", 2)
    yield faster("event.lttng", 5)
    for job in "off_add", "off_sample", "off_phase", "off_event":
        yield within_noise(job, "loop.empty", "an empty loop")
    yield within_noise("off_event", "off_event.lttng", "LTTng-UST's")


def site_sizes(options: Options) -> Iterator[Figure]:
    """Of a function that does nothing else, with its padding and its return."""
    with Rig(options) as rig:
        listed = rig.run(["nm", "-S", rig.build / "bench/calls/.libs/libshared.so"])
    for job, most in SITE_BYTES.items():
        sizes = re.findall(rf"^\w+ (\w+) . site_{job}(?:\.cold)?$", listed, re.M)
        yield Figure(JOBS[job], "bytes", [sum(int(size, 16) for size in sizes)], at_most=most)


def scaling(one: Cases, every: Cases) -> Iterator[Figure]:
    """The baselines share no memory, so they show what the cores share."""
    for name in "add.statd", "sample.statd", "add.plain", "sample.atomic", "loop.empty":
        job, way = name.split(".")
        alone = [statistics.median(one[name].ns)] * len(every[name].ns)
        yield Figure(
            f"{JOBS[job]}: {WAYS[way]}",
            "%",
            percent_more(every[name].ns, alone),
            at_most=10 if way == "statd" else None,
        )


def calls(options: Options) -> Tables:
    """each call beside the peers, at 1 thread, one per core, and four per core"""
    absent: dict[str, str] = {}
    runs = {}
    counts = options.threads or options.pick([1, CORES, 4 * CORES], [1, min(CORES, 2)])
    for threads in sorted(set(counts)):
        runs[threads] = measure(options, threads, absent)
        title = "1 thread" if threads == 1 else f"{threads} threads on {CORES} cores"
        yield f"Cost of a call, {title}", costs(runs[threads])
        yield f"Targets, {title}", list(targets(runs[threads]))
    if CORES > 1 and {1, CORES} <= set(runs):
        yield "All cores on one metric: cost over one thread's", list(scaling(runs[1], runs[CORES]))
    yield "Code at a call site", list(site_sizes(options))
    if absent:
        yield "Peers left out", [Figure(WAYS[way], "", [], note=why) for way, why in absent.items()]
