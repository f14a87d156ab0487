"""What the harvest's tests share."""

import contextlib
import functools
import json
import mmap
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

import pytest

from support import Daemon, Json, Process, Puppet, Sandbox, built, need, wait_until

# Snapshots and checkpoints come all the time.
RESTLESS = "[daemon]\ntick = 5ms\ncheckpoint = 100ms\n"
# In effect only a request starts a harvest.
SLEEPY = "[daemon]\ntick = 10s\n"
EVER: Json = {"since": 0, "until": 2**32}


@functools.cache
def offset(field: str) -> int:
    """Of a field in a segment's header; see offsets.c."""
    lines = subprocess.check_output([built("tests/source/offsets")], text=True).splitlines()
    return int(dict(line.split() for line in lines)[field])


def faulty(**faults: object) -> dict[str, Any]:
    """Options for Daemon that run faulty.c in place of statd."""
    return {
        "prefix": ["sh", "-c", 'shift; exec "$0" "$@"', built("tests/source/faulty")],
        "env": {f"FAULT_{key.upper()}": str(value) for key, value in faults.items()},
    }


def unshare(*options: str) -> list[str]:
    """A prefix that makes these namespaces. Skips the test where that cannot be done."""
    prefix = [need("unshare"), *options]
    if subprocess.run([*prefix, "true"], stderr=subprocess.DEVNULL).returncode != 0:
        pytest.skip(f"cannot unshare {' '.join(options)}")
    return prefix


def clock_ahead(seconds: int) -> list[str]:
    """A prefix under which CLOCK_MONOTONIC is so far ahead of ours, which may have an offset."""
    prefix = unshare("--time")
    own = int(Path("/proc/self/timens_offsets").read_text().split()[1])
    return [*prefix, f"--monotonic={own + seconds}"]


def start_with_small_tmpfs(daemon: Daemon, at: Path, **options: Any) -> Path:
    """Returns a file that fills it. The daemon has a mount namespace of its own."""
    at.mkdir(parents=True)
    mount = ["sh", "-c", f'mount -t tmpfs -o size=512k small {at} && exec "$@"', "sh"]
    options["prefix"] = [*unshare("--mount"), *mount, *options.get("prefix", ())]
    daemon.start(**options)
    return Path(f"/proc/{daemon.pid}/root{at}/filler")


def fill(filler: Path) -> None:
    with filler.open("ab", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(4096))


def files(sandbox: Sandbox) -> list[Path]:
    return sorted((sandbox.dir / "clients").iterdir())


def writer(sandbox: Sandbox, n: int, app: str = "app", **spawn: Any) -> tuple[Puppet, int]:
    """A client that has added n to the counter "n", and its handle."""
    puppet = Puppet.start(sandbox, app, **spawn)
    counter = puppet.counter("n")
    puppet.add(counter, n)
    return puppet, counter


def sum_of(daemon: Daemon, name: str = "n", **keys: Any) -> int:
    return sum(row["over"]["total"]["sum"] for row in daemon.rows("get", name, **keys))


def past_sum(daemon: Daemon, name: str = "n") -> int:
    rows = daemon.rows("get", name, **EVER)
    return sum(row["over"]["range"]["sum"] for row in rows)


def start_storm(sandbox: Sandbox, count: int, gap_us: int) -> Process:
    return sandbox.spawn([built("tests/source/storm"), count, gap_us], stdin=subprocess.PIPE)


def assert_storm_is_counted(daemon: Daemon, runs: int) -> None:
    sevens = daemon.total("storm.sevens")
    counted = sum_of(daemon, "storm.runs"), sevens["count"], sevens["sum"]
    assert counted == (runs, runs, 7 * runs), f"{counted} of {runs} runs; {daemon.status()}"


def problem(daemon: Daemon, what: str, **keys: Any) -> str:
    """Why `status` names something that ends in `what`, or ""."""
    return "".join(p["why"] for p in daemon.status(**keys)["problems"] if p["what"].endswith(what))


def warning(daemon: Daemon, words: str) -> str:
    return "".join(text for text in daemon.status()["warnings"] if words in text)


def health(daemon: Daemon) -> Json:
    """Asks without causing a harvest."""
    return dict(daemon.request({"op": "status"})["harvest"])


def await_ticks(daemon: Daemon, n: int) -> None:
    until = health(daemon)["ticks"] + n
    wait_until(lambda: bool(health(daemon)["ticks"] >= until), f"{n} ticks")


def end_minute(daemon: Daemon) -> None:
    """Of the history, in a faulty() daemon."""
    daemon.status()
    daemon.signal(signal.SIGUSR1)
    await_ticks(daemon, 3)


def await_checkpoint(daemon: Daemon) -> None:
    """Until the store has all that was written before this call."""
    daemon.status()
    since = daemon.request({"op": "status"})["uptime"]

    def saved() -> bool:
        status = daemon.status()
        age = status["harvest"]["checkpoint_age_ns"]
        return age is not None and status["uptime"] - age / 1e9 > since + 0.01

    wait_until(saved, "a checkpoint")


@contextlib.contextmanager
def mapped(segment: Path) -> Iterator[mmap.mmap]:
    with segment.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        yield memory


def word(segment: Path, field: str) -> int:
    with mapped(segment) as memory:
        return int(struct.unpack_from("I", memory, offset(field))[0])


def set_word(segment: Path, field: str, value: int) -> None:
    with mapped(segment) as memory:
        struct.pack_into("I", memory, offset(field), value)


def setting(name: str, default: int) -> int:
    return int(os.environ.get(name, default))


# The stored files that a daemon can start from.
FILES = {"store": ["state/statd.db"], "journal": ["journal/snapshot", "journal/records"]}
FILES["both"] = FILES["store"] + FILES["journal"]
HISTORY = "state/history.db"

# What is asked of a daemon that has opened a release's files.
QUESTIONS: dict[str, Json] = {
    "list": {"op": "list"},
    "get": {"op": "get", "over": ["10h", "total"], "buckets": True},
    "lifetime": {"op": "get", "over": "total", "match": ["zeroed", "s"], "lifetime": True},
    "types": {"op": "get", "over": "total", "match": ["n", "alloc"], "by": "type"},
    "groups": {"op": "get", "over": "total", "match": "n", "by": "group"},
    "states": {"op": "states", "over": ["10h", "total"], "by": "app"},
    "states of types": {"op": "states", "over": "total", "by": "type"},
    "mmu": {"op": "mmu", "over": ["10h", "total"], "by": "app"},
    "rules": {"op": "record", "match": "nothing", "on": False},
    "status": {"op": "status"},
    "past": {"op": "get", **EVER, "buckets": True},
    "past states": {"op": "states", **EVER},
    "past mmu": {"op": "mmu", **EVER},
    "worst": {"op": "worst", **EVER, "match": ["req", "tagged"], "explain": True, "limit": 100},
}


def open_saved(sandbox: Sandbox, folder: Path, source: str, prefix: Sequence[str] = ()) -> Daemon:
    """Whatever the date is, the daemon's clock says that the files have just been made."""
    for name in *FILES[source], HISTORY:
        (sandbox.dir / name).parent.mkdir(parents=True, exist_ok=True)
        if (folder / Path(name).name).exists():
            shutil.copyfile(folder / Path(name).name, sandbox.dir / name)
    clock = faulty(wall=int((folder / "time").read_text()) - int(time.time()))
    clock["prefix"][:0] = prefix
    return Daemon(sandbox, "[retention]\nseries = forever\n", **clock).start()


def answer(daemon: Daemon, question: str) -> dict[str, Json]:
    """The rows of the reply, each under the text that tells it from the others."""
    reply = daemon.ask(**QUESTIONS[question])
    rows = (
        reply["apps"] + [{"dropped": reply["dropped"]}] if question == "status" else reply["rows"]
    )
    keys = "uid", "app", "type", "group", "name", "labels", "match", "tag"
    rows = [row for row in rows if row.get("match") != "nothing"]
    for row in rows:
        row.pop("user", None)  # It is the machine's name for the UID.
    return {json.dumps([row[k] for k in keys if row.get(k)], sort_keys=True): row for row in rows}
