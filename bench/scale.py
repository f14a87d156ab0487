"""The daemon under many real processes: its harvest, its memory and its queries."""

import json
import os
import random
import socket
import time
from dataclasses import astuple, dataclass, replace
from typing import Iterator

from figures import Figure, ratios, total_check
from rig import (
    TICK,
    BenchError,
    Daemon,
    Options,
    Rig,
    Tables,
    blocks,
    memory,
    read_line,
    wait_until,
    write_line,
)

ROOM = (
    "limits.series=100000000",
    "limits.series_per_user=100000000",
    "limits.memory_per_user=64GiB",
)
# For some seconds after its last write, a series' rates and trend still have to be kept up.
SETTLE_SECONDS = 12.0
# Three of these take in a checkpoint, and the snapshots between two.
ROUND_SECONDS = 20.0
MEMORY_NEEDED = 8 << 30  # For the largest fleet.
MIB = 1 << 20


@dataclass(frozen=True)
class Shape:
    processes: int
    threads: int
    series: int
    apps: int = 1  # 0: one app with one name, whose series differ by the label "id".

    @property
    def cells(self) -> int:
        return self.processes * self.threads * self.series

    def __str__(self) -> str:
        threads = f" x {self.threads} threads" if self.threads > 1 else ""
        return f"{self.processes:,} processes{threads} x {self.series:,} series"


@dataclass
class Load:
    percent: list[float]  # Of one core.
    ns_per_cell: list[float]
    harvests_per_second: list[float]
    percent_dirty: list[float]  # Of what ten harvests a second could find.


class Fleet:
    """Busy clients, and a daemon that finds them all at once."""

    def __init__(self, rig: Rig, shape: Shape) -> None:
        self.shape = shape
        self._process = rig.spawn([rig.build / "bench/fleet", *astuple(shape)])
        if not read_line(self._process):
            raise BenchError("the fleet did not start")
        self._order("busy")
        self.daemon = Daemon(rig, *ROOM)
        wait_until(lambda: self.daemon.ask("status")["clients"] == shape.processes, "the fleet")

    def _order(self, mode: str) -> int:
        """Returns the sum of all writes so far."""
        self._mode = mode
        write_line(self._process, mode)
        return int(read_line(self._process))

    def rest(self) -> Figure:
        written = self._order("idle")
        return total_check("harvest", written, self.daemon.total("load"))

    def harvest(self) -> dict[str, int]:
        return dict(self.daemon.time("status")[1]["harvest"])

    def _read(self) -> tuple[float, float, int, int]:
        harvests = self.harvest()["count"]
        return time.monotonic(), self.daemon.cpu_seconds(), harvests, self._order(self._mode)

    def load(self, seconds: float, rounds: int) -> Load:
        load = Load([], [], [], [])
        before = self._read()
        for _ in range(rounds):
            time.sleep(seconds)
            after = self._read()
            wall, cpu, harvests, writes = (a - b for a, b in zip(after, before))
            before = after
            load.percent.append(100 * cpu / wall)
            load.harvests_per_second.append(harvests / wall)
            # Clients that are short of CPU leave some cells clean.
            dirty = min(harvests * self.shape.cells, writes)
            load.percent_dirty.append(100 * dirty * TICK / wall / self.shape.cells)
            if dirty:
                load.ns_per_cell.append(1e9 * cpu / dirty)
        return load

    def heap_per_cell(self) -> float:
        return memory(self.daemon.pid, "Anonymous") / self.shape.cells


def mean(rounds: list[float]) -> list[float]:
    return [sum(rounds) / len(rounds)] if rounds else []


def base_shape(options: Options) -> Shape:
    return options.pick(Shape(100, 1, 1000), Shape(5, 1, 100))


def harvest(options: Options) -> Tables:
    """the daemon's cost and memory under 100 processes, then under ten times as much"""
    base = base_shape(options)
    seconds, rounds = options.pick((ROUND_SECONDS, 3), (3 * TICK, 1))
    pause = options.pick(1.0, 3 * TICK)
    with Rig(options) as rig:
        fleet = Fleet(rig, base)
        time.sleep(pause)
        first, heap = fleet.load(seconds, 1), fleet.heap_per_cell()
        later = fleet.load(seconds, rounds - 1)
        late = fleet.harvest()["ticks_late"]
        files = blocks(rig.dir) - blocks(rig.dir / "clients")
        check = fleet.rest()
        time.sleep(options.pick(SETTLE_SECONDS, 2 * pause))
        idle = fleet.load(pause, rounds)
    costs, percent = first.ns_per_cell + later.ns_per_cell, first.percent + later.percent
    # A median would leave out the rounds that have the snapshots.
    note = f"mean of {seconds * rounds:.0f} s"
    yield f"Harvest, {base}", [
        Figure("per dirty counter cell", "ns", mean(costs), at_most=50, note=note),
        Figure("the same, at first", "ns", first.ns_per_cell, note=f"over {seconds:.0f} s"),
        Figure("all busy", "% of a core", mean(percent), at_most=10, note=note),
        Figure("all idle", "% of a core", idle.percent, at_most=0.3),
        Figure("ticks over 20 ms late", "", [late]),
        Figure("heap per cell", "bytes", [heap]),
        Figure("its files", "MiB", [files / MIB]),
        check,
    ]

    for what in "series", "threads", "processes":
        shape = replace(base, **{what: 10 * getattr(base, what)})
        title = f"Ten times the {what}: {shape}"
        if (
            not options.quick
            and os.sysconf("SC_PAGESIZE") * os.sysconf("SC_PHYS_PAGES") < MEMORY_NEEDED
        ):
            yield title, [Figure("all", "", [], note=f"needs {MEMORY_NEEDED >> 30} GiB of memory")]
            continue
        with Rig(options) as rig:
            fleet = Fleet(rig, shape)
            time.sleep(pause)
            big, big_heap = fleet.load(seconds, 1), fleet.heap_per_cell()
            check = fleet.rest()
        yield title, [
            Figure("per dirty counter cell, at first", "ns", big.ns_per_cell),
            Figure(
                "the same, over the smaller fleet's",
                "x",
                ratios(big.ns_per_cell, first.ns_per_cell),
            ),
            Figure("all busy", "% of a core", big.percent),
            # Moving a cell's steps to its window costs the same however few of them it wrote in.
            Figure("cells dirty each tick", "%", big.percent_dirty, note="fewer cost more each"),
            Figure("harvests", "per s", big.harvests_per_second),
            Figure("heap per cell", "bytes", [big_heap]),
            check,
        ]


def time_one(options: Options, fleet: Fleet) -> Iterator[Figure]:
    chance, shape = random.Random(1), fleet.shape

    def one(fresh: bool) -> float:
        time.sleep(chance.uniform(0, TICK / 4))  # At any point of a tick.
        name = f"load.a{chance.randrange(shape.apps)}.s{chance.randrange(shape.series)}"
        seconds, reply = fleet.daemon.time("get", match=name, fresh=fresh)
        if len(reply["rows"]) != 1:
            raise BenchError(f"get {name} gave {len(reply['rows'])} rows")
        return 1000 * seconds

    count = options.pick(41, 3)
    yield Figure("one series", "ms", [one(False) for _ in range(count)], at_most=1)
    yield Figure("one series, fresh", "ms", [one(True) for _ in range(count)], at_most=50)


def count_rows(line: socket.socket) -> int:
    """Reads one reply as it comes. To keep it would take as long as the daemon does to make it."""
    mark, rows, tail = b'"over":', 0, b""
    while not tail.endswith(b"\n"):
        chunk = line.recv(MIB // 8)
        if not chunk:
            raise BenchError("the daemon closed the connection")
        text = tail + chunk
        rows += text.count(mark)
        tail = text[1 - len(mark) :]
    return rows


def time_all(
    options: Options, fleet: Fleet, name: str, rows: int, **keys: object
) -> Iterator[Figure]:
    """Rows are counted, not parsed: that would take seconds, and make ticks late by itself."""
    times, late = [], 0
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(str(fleet.daemon.dir / "statd.sock"))
        for _ in range(options.pick(3, 1)):
            before, start = fleet.harvest()["ticks_late"], time.perf_counter()
            line.sendall(json.dumps({"op": "get", **keys}).encode() + b"\n")
            got = count_rows(line)
            times.append(1000 * (time.perf_counter() - start))
            late += fleet.harvest()["ticks_late"] - before
            if got != rows:
                raise BenchError(f"get {keys} gave {got} rows, not {rows}")
    yield Figure(name, "ms", times, at_most=1000)
    yield Figure("ticks over 20 ms late meanwhile", "", [late], at_most=0)


def queries(options: Options) -> Tables:
    """query times among 100,000 busy series"""
    base = base_shape(options)
    with Rig(options) as rig:
        fleet = Fleet(rig, replace(base, apps=base.processes))
        time.sleep(options.pick(1, TICK))
        late = fleet.harvest()["ticks_late"]
        load = fleet.load(*options.pick((1.0, 2), (TICK, 1)))
        figures = [
            Figure("ticks over 20 ms late as all appear", "", [late], at_most=0),
            *time_one(options, fleet),
            *time_all(options, fleet, "all series, all horizons", base.cells),
            Figure("harvest with no query", "% of a core", load.percent, at_most=10),
            fleet.rest(),
        ]
    yield f"Queries, {base}, each process an app with its own names", figures
    with Rig(options) as rig:
        fleet = Fleet(rig, replace(base, apps=0))
        time.sleep(options.pick(3, TICK))
        figures = [
            *time_all(options, fleet, "all series as one row", 1, without="id"),
            fleet.rest(),
        ]
    yield f"Queries, {base}, all of one name", figures
