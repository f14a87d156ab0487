"""The daemon under many real processes: its harvest, its memory and its queries."""

import os
import random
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
MEMORY_NEEDED = 8 << 30  # For the largest fleet.
MIB = 1 << 20


@dataclass(frozen=True)
class Shape:
    processes: int
    threads: int
    series: int
    apps: int = 1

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


class Fleet:
    """A daemon and its clients."""

    def __init__(self, rig: Rig, shape: Shape) -> None:
        self.shape = shape
        self._mode = "idle"
        self.daemon = Daemon(rig, *ROOM)
        self._empty = memory(self.daemon.pid, "Anonymous")
        self._process = rig.spawn([rig.build / "bench/fleet", *astuple(shape)])
        if not read_line(self._process):
            raise BenchError("the fleet did not start")
        wait_until(lambda: self.daemon.ask("status")["clients"] == shape.processes, "the fleet")

    def _order(self, mode: str) -> int:
        """Returns the sum of all writes so far."""
        self._mode = mode
        write_line(self._process, mode)
        return int(read_line(self._process))

    def work(self) -> None:
        self._order("busy")

    def rest(self) -> Figure:
        written = self._order("idle")
        return total_check("harvest", written, self.daemon.total("load"))

    def harvest(self) -> dict[str, int]:
        return dict(self.daemon.time("status")[1]["harvest"])

    def _read(self) -> tuple[float, float, int, int]:
        harvests = self.harvest()["count"]
        return time.monotonic(), self.daemon.cpu_seconds(), harvests, self._order(self._mode)

    def load(self, seconds: float, rounds: int) -> Load:
        load = Load([], [], [])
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
            if dirty:
                load.ns_per_cell.append(1e9 * cpu / dirty)
        return load

    def heap_per_cell(self) -> float:
        return (memory(self.daemon.pid, "Anonymous") - self._empty) / self.shape.cells


def base_shape(options: Options) -> Shape:
    return options.pick(Shape(100, 1, 1000), Shape(5, 1, 100))


def harvest(options: Options) -> Tables:
    """the daemon's cost and memory under 100 processes, then under ten times as much"""
    base = base_shape(options)
    seconds, rounds = options.pick((1.0, 3), (3 * TICK, 1))
    with Rig(options) as rig:
        fleet = Fleet(rig, base)
        fleet.work()
        time.sleep(seconds)
        busy, heap = fleet.load(seconds, rounds), fleet.heap_per_cell()
        files = blocks(rig.dir) - blocks(rig.dir / "clients")
        check = fleet.rest()
        time.sleep(options.pick(SETTLE_SECONDS, 2 * seconds))
        idle = fleet.load(seconds, rounds)
    yield f"Harvest, {base}", [
        Figure("per dirty counter cell", "ns", busy.ns_per_cell, at_most=50),
        Figure("all busy", "% of a core", busy.percent, at_most=10),
        Figure("all idle", "% of a core", idle.percent, at_most=0.3),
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
            fleet.work()
            time.sleep(seconds)
            big, big_heap = fleet.load(seconds, rounds), fleet.heap_per_cell()
            check = fleet.rest()
        yield title, [
            Figure("per dirty counter cell", "ns", big.ns_per_cell),
            Figure(
                "the same, over the smaller fleet's", "x", ratios(big.ns_per_cell, busy.ns_per_cell)
            ),
            Figure("all busy", "% of a core", big.percent),
            Figure("harvests", "per s", big.harvests_per_second),
            Figure("heap per cell", "bytes", [big_heap]),
            check,
        ]


def time_queries(options: Options, fleet: Fleet) -> Iterator[Figure]:
    shape, daemon = fleet.shape, fleet.daemon
    chance = random.Random(1)

    def milliseconds(rows: int, **keys: object) -> float:
        seconds, reply = daemon.time("get", **keys)
        if len(reply["rows"]) != rows:
            raise BenchError(f"get {keys} gave {len(reply['rows'])} rows, not {rows}")
        return 1000 * seconds

    def one(fresh: bool) -> float:
        time.sleep(chance.uniform(0, TICK / 4))  # At any point of a tick.
        name = f"load.a{chance.randrange(shape.apps)}.s{chance.randrange(shape.series)}"
        return milliseconds(1, match=name, fresh=fresh)

    count = options.pick(41, 3)
    yield Figure("one series", "ms", [one(False) for _ in range(count)], at_most=1)
    yield Figure("one series, fresh", "ms", [one(True) for _ in range(count)], at_most=50)
    times, late = [], []
    for _ in range(options.pick(2, 1)):
        before = fleet.harvest()["ticks_late"]
        times.append(milliseconds(shape.apps * shape.series))
        late.append(fleet.harvest()["ticks_late"] - before)
    yield Figure("all series, all horizons", "ms", times, at_most=1000)
    yield Figure("ticks over 20 ms late meanwhile", "", [sum(late)], at_most=0)


def queries(options: Options) -> Tables:
    """query times among 100,000 busy series"""
    shape = base_shape(options)
    shape = replace(shape, apps=shape.processes)
    with Rig(options) as rig:
        fleet = Fleet(rig, shape)
        fleet.work()
        time.sleep(options.pick(1, TICK))
        load = fleet.load(*options.pick((1.0, 2), (TICK, 1)))
        figures = [
            *time_queries(options, fleet),
            Figure("harvest with no query", "% of a core", load.percent, at_most=10),
            fleet.rest(),
        ]
    yield f"Queries, {shape}, each process an app with its own names", figures
