"""What a scrape of /metrics costs the daemon, beside prometheus-cpp."""

import http.client
from typing import Iterator

from figures import Figure, ratios, total_check
from rig import BenchError, Daemon, Options, Rig, Tables, read_line, write_line

PROTOBUF = (
    "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"
)
WAYS: dict[str, dict[str, str]] = {
    "text": {},
    "text, gzip": {"Accept-Encoding": "gzip"},
    "protobuf": {"Accept": PROTOBUF},
    "protobuf, gzip": {"Accept": PROTOBUF, "Accept-Encoding": "gzip"},
}
PEER = "prometheus-cpp, text, without HTTP"


def fetch(daemon: Daemon, address: str, headers: dict[str, str]) -> tuple[float, bytes]:
    """The daemon's CPU seconds, with the fresh harvest and HTTP, and the body."""
    connection = http.client.HTTPConnection(address)
    before = daemon.cpu_seconds()
    connection.request("GET", "/metrics", headers=headers)
    body = connection.getresponse().read()
    connection.close()
    return daemon.cpu_seconds() - before, body


def measure(rig: Rig, options: Options, kind: str, count: int) -> Iterator[Figure]:
    daemon = Daemon(rig, "http.listen=127.0.0.1:0")
    program = rig.spawn([rig.build / "bench/scrape", kind, count])
    if not read_line(program):
        raise BenchError("bench/scrape did not start")
    address = daemon.ask("status")["http"]
    times: dict[str, list[float]] = {way: [] for way in (PEER, *WAYS)}
    sizes = {}
    for _ in range(options.pick(15, 1)):
        write_line(program, "scrape")
        theirs, size = read_line(program).split()
        times[PEER].append(1000 * float(theirs))
        sizes[PEER] = int(size)
        for way, headers in WAYS.items():
            seconds, body = fetch(daemon, address, headers)
            times[way].append(1000 * seconds)
            sizes[way] = len(body)
    for way, ms in times.items():
        yield Figure(way, "ms of CPU", ms, note=f"{sizes[way] // 1000:,} kB")
    yield Figure("text, against prometheus-cpp", "x", ratios(times["text"], times[PEER]), at_most=1)
    mark = b"_total{" if kind == "counters" else b"_count{"
    lines = fetch(daemon, address, {})[1].splitlines()
    yield total_check("series", count, sum(s.startswith(b"load_") and mark in s for s in lines))


def scrape(options: Options) -> Tables:
    """a scrape of /metrics, beside prometheus-cpp"""
    if not (options.build / "bench/scrape").exists():
        yield "Scrapes", [Figure("all", "", [], note="prometheus-cpp is not installed")]
        return
    for kind, count in ("counters", 10_000), ("histograms", 2000):
        count = options.pick(count, 100)
        with Rig(options) as rig:
            figures = list(measure(rig, options, kind, count))
        yield f"A scrape of {count:,} {kind}", figures
