"""What the tests of tracing share."""

import json
import signal
from typing import Any

from support import Json, PuppetThread, Sandbox, built, wait_until
from support.sandbox import Arg


def _refuse_constant(name: str) -> None:
    raise AssertionError(f"{name} is not JSON")


def parse(text: str) -> list[Json]:
    """The lines of a trace, which must be strict JSON and in order of time."""
    lines = [json.loads(line, parse_constant=_refuse_constant) for line in text.split("\n")[:-1]]
    times = [line["time_ns"] for line in lines]
    assert times == sorted(times)
    return lines


def field(lines: list[Json], name: str) -> list[Any]:
    return [line["fields"][name] for line in lines]


def accounted(lines: list[Json]) -> int:
    """Delivered plus reported lost."""
    return sum(line.get("lost", 1) for line in lines)


def is_on(puppet: PuppetThread, event: int) -> bool:
    return puppet.call("event_enabled", event) != "0"


class Tracer:
    """A running `statctl trace`, for which the clients have been switched on."""

    def __init__(self, sandbox: Sandbox, *args: Arg, **spawn: Any) -> None:
        self.process = sandbox.spawn([built("ctl/statctl"), "trace", *args], **spawn)
        wait_until(lambda: "tracing" in self.process.log() or not self.process.alive(), "the start")
        assert "tracing" in self.process.log()

    def next(self) -> Json:
        return parse(self.process.readline())[0]

    def stop(self) -> list[Json]:
        """Ctrl-C. Returns what it has printed and next() has not taken."""
        self.process.signal(signal.SIGINT)
        result = self.process.wait()
        assert result.status == 0, result.err
        return parse(result.out)
