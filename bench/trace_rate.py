#!/usr/bin/env python3
"""
Whether one thread's million events a second reach a file with none lost, and what that costs the
daemon and statctl. Exits 1 if an event is missing.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FORMATS = "json", "perfetto", "ctf"
NAME = "carrier.create"
TYPE = b"ets_alloc"


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def count_events(path: Path) -> int:
    """Each event has the text of its field `type` once, in every format."""
    count, tail = 0, b""
    with (path / "statd_stream" if path.is_dir() else path).open("rb") as file:
        while block := file.read(1 << 22):
            count += (tail + block).count(TYPE)
            tail = block[1 - len(TYPE) :]
    return count


# The daemon and the reader each have a session, as in real use: the kernel shares CPUs by session.
def start_daemon(build: Path, env: dict[str, str]) -> "subprocess.Popen[bytes]":
    ready, signal_end = os.pipe()
    argv = [str(build / "daemon/statd"), "--quiet", "--ready-fd", str(signal_end)]
    daemon = subprocess.Popen(argv, env=env, pass_fds=[signal_end], start_new_session=True)
    os.close(signal_end)
    with os.fdopen(ready) as pipe:
        if not pipe.read():
            sys.exit("statd did not start")
    return daemon


def trace(args: argparse.Namespace, format: str, env: dict[str, str], path: Path) -> dict[str, Any]:
    argv = [args.build / "ctl/statctl", "trace", NAME, "--format", format, "-o", path]
    with subprocess.Popen(
        argv, env=env, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as reader:
        try:
            if not any("tracing" in line for line in reader.stderr or []):
                sys.exit("statctl trace did not start")
            writer = [args.build / "bench/trace_writer", str(args.rate), str(args.seconds)]
            written, ns = map(int, subprocess.check_output(writer, env=env).split())
            reader_cpu = cpu_seconds(reader.pid)
        finally:
            reader.send_signal(signal.SIGINT)
            reader.communicate()
    return {"written": written, "seconds": ns / 1e9, "statctl_cpu": reader_cpu / (ns / 1e9)}


def measure(args: argparse.Namespace, format: str) -> dict[str, Any]:
    shm = tempfile.TemporaryDirectory(prefix="statd-bench.", dir="/dev/shm")
    with shm, tempfile.TemporaryDirectory(prefix="statd-bench.", dir=args.output_dir) as scratch:
        env = {**os.environ, "STATD_DIR": shm.name, "STATD_APP": "bench"}
        path = Path(scratch, "trace")
        with start_daemon(args.build, env) as daemon:
            try:
                result = trace(args, format, env, path)
                result["statd_cpu"] = cpu_seconds(daemon.pid) / result["seconds"]
                ask = [args.build / "ctl/statctl", "--json", "status"]
                status = json.loads(subprocess.check_output(ask, env=env))
            finally:
                daemon.terminate()
        return {
            "format": format,
            **result,
            "in_file": count_events(path),
            "lost": status["dropped"]["trace_writer"] + status["dropped"]["trace_reader"],
            "latest_tick_ms": status["harvest"]["late_max_ns"] / 1e6,
        }


def show(rows: list[dict[str, Any]]) -> None:
    print("format       written  seconds     in file  lost  statd CPU  statctl CPU  latest tick")
    for row in rows:
        print(
            "{format:8} {written:11,} {seconds:8.2f} {in_file:11,} {lost:5,} {statd_cpu:10.1%}"
            " {statctl_cpu:12.1%} {latest_tick_ms:9.1f} ms".format(**row)
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path.cwd(), help="the build directory")
    parser.add_argument("--rate", type=int, default=1_000_000, help="events a second")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--format", choices=FORMATS, action="append", help="default: each")
    parser.add_argument("--output-dir", help="where the trace is written, and then removed")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    args.build = args.build.resolve()
    rows = [measure(args, format) for format in args.format or FORMATS]
    if args.json:
        print(json.dumps(rows))
    else:
        show(rows)
    return int(any(row["in_file"] != row["written"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
