"""The history: its size on disk, its reads, and what it costs the daemon."""

import json
from typing import Any

from figures import Figure
from rig import Options, Rig, Tables


def history(options: Options) -> Tables:
    """the history's bytes, reads and CPU time, on an injected clock"""
    got: dict[str, Any] = {}
    with Rig(options) as rig:
        for part in "counter", "sampler", "idle", "reads", "busy":
            got |= json.loads(rig.run([rig.build / "bench/history", part, options.pick(1, 100)]))
    yield "History on disk, compacted", [
        Figure("a Poisson counter of 100 a second", "B/s", [got["counter"]], at_most=1.5),
        Figure("1,000 lognormal samples a second", "B/s", [got["sampler"]], at_most=200),
        Figure("an idle series", "B/s", [got["idle"]], at_most=0),
    ]
    yield "History, time", [
        Figure("a sampler's histogram over weeks", "ms", got["month_ms"], at_most=50),
        Figure("a counter's day, by the second", "ms", got["counter_day_ms"], at_most=200),
        Figure("a sampler's day, by the second", "ms", got["sampler_day_ms"], at_most=200),
        Figure("100,000 busy counters", "% of a core", [got["busy"]], at_most=3),
    ]
