"""The figures that program.cc and program.rs must both give."""

import json
from pathlib import Path

from support import Daemon, Sandbox, built, wait_until
from support.sandbox import Env


def check_program(sandbox: Sandbox, program: Path, env: Env = None) -> None:
    daemon = Daemon(sandbox).start()
    trace = sandbox.spawn([built("ctl/statctl"), "trace", "--json", "event", "bare"])
    wait_until(lambda: daemon.status()["trace"]["readers"], "the trace to begin")
    assert sandbox.run([program], env=env).out == ""

    adds = daemon.row("get", "adds")
    assert (adds["labels"], adds["unit"]) == ({"port": "443"}, "bytes")
    assert adds["over"]["total"]["sum"] == sum(i * i * 100 for i in range(100_000)) + 5
    assert daemon.status()["dropped"]["value_out_of_range"] == 1
    values = [i * i % 5_000_000_011 for i in range(100_000)] + [3000, 10**10]
    samples = daemon.total("samples")
    assert [samples[key] for key in ("count", "sum", "min", "max")] == [
        f(values) for f in (len, sum, min, max)
    ]
    queries = daemon.rows("get", "queries")
    assert [(row["labels"], row["over"]["total"]["sum"]) for row in queries] == [
        ({"tenant": "acme"}, 2),
        ({"tenant": "zeni"}, 1),
    ]
    rows = daemon.rows("get", "depth", "exact", "real", final=True)
    assert [row["value"] for row in rows] == [7, 2**63 - 2, 0.5]
    assert [daemon.total(name)["count"] for name in ("request", "other")] == [1, 2]
    assert daemon.total("recorded")["sum"] == 2_000_000
    assert [daemon.rows("worst", name)[0]["tag"] for name in ("request", "samples")] == [42, 9]
    states = daemon.row("states", by="type", type="worker")["over"]["total"]["counters"]
    assert states["work"]["entries"] == 2

    fields = {"whole": "x" * 40, "part": "part", "colour": 7, "address": 4096}
    assert [json.loads(trace.readline()).get("fields") for _ in range(2)] == [
        {**fields, "signed": -1, "real": 0.25},
        {},
    ]
