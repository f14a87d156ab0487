"""What a client and an empty daemon weigh, and what the harvest does to a workload's latency."""

import json
import statistics
import time

from figures import Figure, total_check
from rig import TICK, Daemon, Options, Rig, Tables, blocks, memory, read_line, wait_until

KIB = 1024
MANY_THREADS = 101


def client_bytes(options: Options, program: str, threads: int) -> float:
    """Private memory and the segment, after several harvests. Where a stack starts in its page
    varies, so it is the median of some runs."""
    with Rig(options) as rig:
        daemon = Daemon(rig)
        clients = [rig.spawn([rig.build / program, threads]) for _ in range(options.pick(5, 1))]
        for client in clients:
            read_line(client)
        time.sleep(4 * TICK)
        daemon.ask("status")
        private = statistics.median(memory(client.pid, "Anonymous") for client in clients)
        segment = blocks(rig.dir / "clients") / len(clients)
    return private + segment


def added_bytes(options: Options, threads: int) -> float:
    return client_bytes(options, "bench/client", threads) - client_bytes(
        options, "bench/client-disabled", threads
    )


def footprint(options: Options) -> Tables:
    """memory of the daemon and of a client, and a client's start"""
    with Rig(options) as rig:
        daemon = Daemon(rig, "daemon.checkpoint=1s")
        wait_until(lambda: daemon.ask("status")["harvest"]["checkpoint_age_ns"], "a checkpoint")
        resident, share = memory(daemon.pid, "Rss"), memory(daemon.pid, "Pss")
        starts = [int(rig.run([rig.build / "bench/client", 1])) for _ in range(options.pick(41, 3))]
        rows = [json.loads(line) for line in rig.run([rig.build / "bench/rows"]).splitlines()]
    yield "Daemon memory", [
        Figure(
            "empty, resident", "MiB", [resident / KIB**2], at_most=5, note="after a checkpoint"
        ),
        Figure("empty, its share of libraries", "MiB", [share / KIB**2]),
        *(
            Figure(f"{name}, {label}", "KiB", [row[level] / KIB], None, limit, "all horizons full")
            for row, (name, limit) in zip(rows, [("counter", 4), ("sampler of 200 buckets", 48)])
            for level, label in [("app", "its app's row"), ("below", "a process's and a thread's")]
        ),
    ]
    one, many = added_bytes(options, 1), added_bytes(options, MANY_THREADS)
    yield "Client memory and start", [
        Figure("one thread, 10 counters", "KiB", [one / KIB], at_most=64),
        Figure("each further thread", "KiB", [(many - one) / (MANY_THREADS - 1) / KIB], at_most=16),
        Figure("first metric and its first write", "ms", [ns / 1e6 for ns in starts], at_most=0.5),
    ]


def latency(options: Options) -> Tables:
    """the tail latency of a spinning thread, with and without the daemon"""
    runs: dict[str, list[dict[str, int]]] = {"no daemon": [], "daemon": []}
    counted = 0
    for _ in range(options.pick(5, 1)):
        for setting, results in runs.items():
            with Rig(options) as rig:
                daemon = Daemon(rig) if setting == "daemon" else None
                results.append(
                    json.loads(rig.run([rig.build / "bench/spin", options.pick(1000, 200)]))
                )
                counted += daemon.total("spin.turns") if daemon else 0
    yield "Time for one add, sample and clock read of a spinning thread", [
        *(
            Figure(f"{rank}, {setting}", "ns", [result[rank] for result in results])
            for rank in ("p50", "p99.9", "p99.999", "max")
            for setting, results in runs.items()
        ),
        total_check("spin", sum(result["count"] for result in runs["daemon"]), counted),
    ]
