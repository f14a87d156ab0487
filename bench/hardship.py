"""What writes cost in bad times: the worst single one, a full segment, and a daemon's outage."""

import json
import signal
import time
from typing import Any, Iterator

from figures import Figure, ratios, total_check
from rig import Argv, Daemon, Options, Rig, Tables, blocks

MIB = 1024**2
PROGRAM = "bench/hardship"


def worst_writes(options: Options) -> Iterator[Figure]:
    for setting in "daemon", "no daemon":
        runs: list[dict[str, int]] = []
        for _ in range(options.pick(5, 1)):
            with Rig(options) as rig:
                if setting == "daemon":
                    Daemon(rig)
                argv: Argv = [rig.build / PROGRAM, "worst", options.pick(60000, 1000)]
                runs.append(json.loads(rig.run(argv)))
        for key, name, most in (
            ("first", "a thread's first", 100),
            ("later", "any later one", 100),
            ("nothing", "the same loop with no write", None),
        ):
            yield Figure(f"{name}, {setting}", "us", [run[key] / 1000 for run in runs], None, most)


def full_segment(options: Options) -> Iterator[Figure]:
    runs: list[dict[str, Any]] = []
    with Rig(options) as rig:
        daemon = Daemon(rig)
        for _ in range(options.pick(5, 1)):
            argv: Argv = [rig.build / PROGRAM, "full", 10000]
            runs.append(json.loads(rig.run(argv, {"STATD_MAX_BYTES": "1M"})))
        dropped = daemon.ask("status")["dropped"]["segment_full"]
    for write in "add", "sample":
        good, bad = ([run[key] for run in runs] for key in (write, f"dropped_{write}"))
        yield Figure(f"a dropped {write}", "ns", bad)
        yield Figure(f"a dropped {write} over a good one", "x", ratios(bad, good), at_most=10)
    yield total_check("dropped", sum(run["writes"] for run in runs), dropped)


def outage(options: Options) -> Iterator[Figure]:
    with Rig(options) as rig:
        daemon = Daemon(rig)
        writer = rig.spawn([rig.build / PROGRAM, "steady", 64])

        def size_after(seconds: float) -> float:
            time.sleep(options.pick(seconds, 0.2))
            return blocks(rig.dir / "clients") / MIB

        usual = size_after(2)
        daemon.process.send_signal(signal.SIGSTOP)
        grown = size_after(10)
        daemon.process.send_signal(signal.SIGCONT)
        answer, _ = daemon.time("status", fresh=True)
        after = size_after(9)
        made = json.loads(writer.communicate()[0])
        samples = daemon.total("hard.samples")
        (mmu,) = daemon.ask("mmu", over="total")["rows"]
    yield Figure("the segment, before", "MiB", [usual])
    yield Figure("at its end", "MiB", [grown], at_most=4 * usual + 32)
    yield Figure("9 s later", "MiB", [after])
    yield Figure("the first fresh reply", "ms", [1000 * answer])
    yield total_check("samples", made["samples"], samples)
    yield total_check("pauses", made["pauses"], mmu["over"]["total"]["pauses"])


def hardship(options: Options) -> Tables:
    """the worst single write, a full segment, and an outage of the daemon"""
    yield "CPU time of the slowest write, among 60,000 series", list(worst_writes(options))
    yield "A full segment", list(full_segment(options))
    yield "64 threads, 1.2 M wide samples a second, daemon stopped for 10 s", list(outage(options))
