#!/usr/bin/env python3
"""
Measures statd beside its peers, and holds each figure to its target. Run it on a quiet machine.
It exits with 1 if a total of statd's is wrong or a section fails; a missed target is only shown.
"""

import argparse
import collections
import json
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from attach import attach
from costs import calls
from figures import table
from footprint import footprint, latency
from languages import languages
from page import page
from hardship import hardship
from past import history
from programs import pool, preload, trace
from rig import CORES, BenchError, Options
from scale import harvest, queries, samples
from scrape import scrape

SECTIONS = {
    section.__name__: section
    for section in (
        calls,
        languages,
        pool,
        trace,
        harvest,
        samples,
        queries,
        history,
        scrape,
        page,
        footprint,
        latency,
        hardship,
        preload,
        attach,
    )
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {n:10} {s.__doc__}" for n, s in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="all, by default")
    add("--build", type=Path, default=Path("."), metavar="DIR", help="the build tree")
    add("--json", type=Path, metavar="FILE", help="where the JSON goes; by default DIR/bench.json")
    add("--threads", type=int, action="append", default=[], metavar="N", help="for calls")
    add("--quick", action="store_true", help="only see that it works; the figures mean little")
    add(
        "--clock",
        choices=("wall", "cpu"),
        default="wall",
        help="cpu is steadier on a busy machine, but does not see a thread that waits for a lock",
    )
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section {name}; there are {', '.join(SECTIONS)}")
    if not (arguments.build / "bench/calls/calls").exists():
        parser.error(f"{arguments.build} has no benchmark programs; run `make bench` there")
    return arguments


def describe_machine() -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": CORES,
        "kernel": platform.release(),
        "load": round(os.getloadavg()[0], 2),
    }


def main() -> int:
    arguments = parse_arguments()
    options = Options(
        arguments.build.resolve(), arguments.quick, arguments.clock, arguments.threads
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    machine = describe_machine()
    print("{cpu}, {cores} cores, Linux {kernel}, load {load}".format(**machine), flush=True)

    start = time.monotonic()
    figures, errors = [], []
    for name in arguments.sections or SECTIONS:
        try:
            for title, rows in SECTIONS[name](options):
                print("\n" + table(title, rows), flush=True)
                figures += [{"section": name, "table": title, **row.as_json()} for row in rows]
        except BenchError as error:
            errors.append(f"{name}: {error}")
            print(f"\n{errors[-1]}", file=sys.stderr, flush=True)

    verdicts = collections.Counter(figure["verdict"] for figure in figures if figure["verdict"])
    path = arguments.json or options.build / "bench.json"
    settings = {"quick": options.quick, "clock": options.clock}
    report: dict[str, Any] = {"machine": machine, **settings, "figures": figures, "errors": errors}
    path.write_text(json.dumps(report, indent=1) + "\n")
    summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    print(f"\n{summary or 'No verdicts'} in {time.monotonic() - start:.0f} s. As JSON: {path}")
    return 1 if errors or verdicts["wrong"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
