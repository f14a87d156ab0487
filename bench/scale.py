"""The daemon under many real processes: its harvest, its memory and its queries."""

import json
import os
import random
import socket
import time
from dataclasses import astuple, dataclass, replace
from typing import Iterator, Optional

from figures import Figure, total_check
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
# A minute takes in a checkpoint, a snapshot and a write of the history.
MINUTE = 60.0
ROUND_SECONDS = 6.0
MEMORY_NEEDED = 8 << 30  # For the largest fleet.
MIB = 1 << 20


@dataclass(frozen=True)
class Shape:
    processes: int
    threads: int
    series: int
    apps: int = 1  # 0: one app with one name, whose series differ by the label "id".
    samples: int = 0  # Of each series, twice a tick. 0: the series are counters.

    @property
    def cells(self) -> int:
        return self.processes * self.threads * self.series

    def __str__(self) -> str:
        threads = f" x {self.threads} threads" if self.threads > 1 else ""
        kind = "samplers" if self.samples else "counters"
        return f"{self.processes:,} processes{threads} x {self.series:,} {kind}"


@dataclass(frozen=True)
class Load:
    """What happened in some seconds."""

    seconds: float
    cpu: float  # The daemon's, with its threads and children.
    harvests: float
    writes: float
    cells: int

    @property
    def percent(self) -> float:
        return 100 * self.cpu / self.seconds

    @property
    def dirty(self) -> float:
        """Cells that the harvests found written. Clients that lack CPU leave some clean."""
        return max(min(self.harvests * self.cells, self.writes), 1)

    @property
    def ns_per_cell(self) -> float:
        return 1e9 * self.cpu / self.dirty


class Fleet:
    """Busy clients, and a daemon that finds them all at once."""

    def __init__(self, rig: Rig, shape: Shape) -> None:
        self.shape = shape
        self._process = rig.spawn([rig.build / "bench/fleet", *astuple(shape)])
        if not read_line(self._process):
            raise BenchError("the fleet did not start")
        self.order("busy")
        self.daemon = Daemon(rig, *ROOM)
        wait_until(lambda: self.daemon.ask("status")["clients"] == shape.processes, "the fleet")

    def order(self, mode: str) -> int:
        """Returns the number of all writes so far."""
        self._mode = mode
        write_line(self._process, mode)
        return int(read_line(self._process))

    def rest(self) -> Figure:
        written = self.order("idle")
        return total_check("harvest", written, self.daemon.total("load"))

    def harvest(self) -> dict[str, int]:
        return dict(self.daemon.time("status")[1]["harvest"])

    def mark(self) -> tuple[float, float, int, int]:
        harvests = self.harvest()["count"]
        return time.monotonic(), self.daemon.cpu_seconds(), harvests, self.order(self._mode)

    def load(self, seconds: float, since: Optional[tuple[float, ...]] = None) -> Load:
        """Waits until so long after a mark, by default one of now."""
        since = since or self.mark()
        time.sleep(max(since[0] + seconds - time.monotonic(), 0))
        wall, cpu, harvests, writes = (a - b for a, b in zip(self.mark(), since))
        return Load(wall, cpu, harvests, writes, self.shape.cells)

    def heap_per_cell(self) -> float:
        return memory(self.daemon.pid, "Anonymous") / self.shape.cells


def base_shape(options: Options) -> Shape:
    return options.pick(Shape(100, 1, 1000), Shape(5, 1, 100))


def harvest(options: Options) -> Tables:
    """the daemon's cost and memory under 100 processes, then under ten times as much"""
    base = base_shape(options)
    seconds, pause = options.pick((ROUND_SECONDS, 1.0), (3 * TICK, 3 * TICK))
    with Rig(options) as rig:
        fleet = Fleet(rig, base)
        time.sleep(pause)
        start = fleet.mark()
        first, heap = fleet.load(seconds, start), fleet.heap_per_cell()
        whole = fleet.load(options.pick(MINUTE, seconds), start)
        late = fleet.harvest()["ticks_late"]
        files = blocks(rig.dir) - blocks(rig.dir / "clients")
        check = fleet.rest()
        time.sleep(options.pick(SETTLE_SECONDS, pause))
        idle = [fleet.load(pause).percent for _ in range(options.pick(3, 1))]
    note = f"mean of {whole.seconds:.0f} s, with the history and a checkpoint"
    yield f"Harvest, {base}", [
        Figure("per busy counter in a tick", "ns", [whole.ns_per_cell], at_most=30, note=note),
        Figure("the same, at first", "ns", [first.ns_per_cell], note=f"over {seconds:.0f} s"),
        Figure("all busy", "% of a core", [whole.percent], at_most=10),
        Figure("all idle", "% of a core", idle, at_most=0.3),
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
            big, big_heap = fleet.load(seconds), fleet.heap_per_cell()
            check = fleet.rest()
        share = 100 * big.dirty * TICK / big.seconds / shape.cells
        yield title, [
            Figure("per busy counter in a tick, at first", "ns", [big.ns_per_cell]),
            Figure("over the smaller fleet's", "x", [big.ns_per_cell / first.ns_per_cell]),
            Figure("all busy", "% of a core", [big.percent]),
            # Moving a cell's steps to its window costs the same however few of them it wrote in.
            Figure("cells dirty each tick", "%", [share], note="fewer cost more each"),
            Figure("heap per cell", "bytes", [big_heap]),
            check,
        ]


def samples(options: Options) -> Tables:
    """the daemon's cost for 1.2 million wide samples a second, and for as many as can be written"""
    seconds, pause = options.pick((2 * ROUND_SECONDS, 2.0), (3 * TICK, TICK))
    for shape in Shape(1, 64, 100, samples=10), Shape(1, 4, 1000, samples=15):
        with Rig(options) as rig:
            fleet = Fleet(rig, options.pick(shape, replace(shape, threads=2, series=10)))
            time.sleep(pause)
            steady = fleet.load(seconds)
            fleet.order("flood")
            time.sleep(pause)
            flood = fleet.load(seconds / 4)
            check = fleet.rest()
        yield f"Samples over 20 octaves, {fleet.shape}", [
            Figure("per sample", "ns", [1e9 * steady.cpu / max(steady.writes, 1)], at_most=60),
            Figure("written", "M/s", [steady.writes / steady.seconds / 1e6]),
            Figure("written flat out", "M/s", [flood.writes / flood.seconds / 1e6]),
            Figure("the daemon meanwhile", "% of a core", [flood.percent]),
            Figure("its harvests", "per s", [flood.harvests / flood.seconds]),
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
    yield Figure("one series, fresh", "ms", [one(True) for _ in range(count)], at_most=3)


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
        load = fleet.load(options.pick(2, TICK))
        figures = [
            Figure("ticks over 20 ms late as all appear", "", [late], at_most=0),
            *time_one(options, fleet),
            *time_all(options, fleet, "all series, all horizons", base.cells, match="load"),
            Figure("harvest with no query", "% of a core", [load.percent], at_most=10),
            fleet.rest(),
        ]
    yield f"Queries, {base}, each process an app with its own names", figures
    with Rig(options) as rig:
        fleet = Fleet(rig, replace(base, apps=0))
        time.sleep(options.pick(3, TICK))
        figures = [
            *time_all(options, fleet, "all series as one row", 1, match="load", without="id"),
            fleet.rest(),
        ]
    yield f"Queries, {base}, all of one name", figures
