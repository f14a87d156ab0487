"""No key of a request is accepted and ignored: by any op, alone or beside any other key."""

import json
import re
from typing import Any, Iterator

import pytest
from support import Daemon, Json, Puppet, Sandbox, wait_until

MS = 1_000_000
UNKNOWN = "?" * 20
# Members of a reply that differ from one moment to the next.
CLOCKS = re.compile(r"time|ns|start|end|bytes|stale|.*_ns|.*_at|started|ended|total_.*|lost")


class World:
    """An app that has ended and one that runs, with something for every key to act on."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.daemon = Daemon(sandbox, "[retention]\nended = 1h\n").start()
        self.daemon.ask("record", "*", on=True)
        self.counters: dict[Puppet, list[int]] = {}
        self.ended, self.live = self.start(sandbox, "ended"), self.start(sandbox, "live")
        self.daemon.ask("reset", "jobs.done", "run")
        self.write(self.ended)
        wait_until(lambda: not self.daemon.rows("get", "jobs.done", over="1s", no_zeros=True))
        self.ended.exit()
        self.daemon.status()

    def start(self, sandbox: Sandbox, app: str) -> Puppet:
        puppet = Puppet.start(sandbox, app)
        puppet.thread_set("worker", 0, "east")
        self.counters[puppet] = [puppet.counter("jobs.done", labels={"n": n}) for n in "12"]
        puppet.add(puppet.counter("jobs.idle"), 0)
        puppet.state("jobs.unused")
        self.daemon.status()
        self.write(puppet)
        puppet.level_add(puppet.level("jobs.queued"), 3)
        puppet.sample(puppet.sampler("jobs.size"), 7)
        for state in "jobs.wait", "run":
            puppet.enter(puppet.state(state))
        for kind in "pause", "stall", "pause", "stall":
            puppet.end(puppet.begin(puppet.phase(f"jobs.{kind}", kind)))
        return puppet

    def write(self, puppet: Puppet) -> None:
        for counter in self.counters[puppet]:
            puppet.add(counter)

    def values(self, op: str) -> dict[str, list[Any]]:
        """For each key, values that must not all give one reply. The first selects something."""
        needs_live = op in ("enable", "disable", "record", "forget", "reset")
        app, puppet = ("live", self.live) if needs_live else ("ended", self.ended)
        status = self.daemon.status()["apps"][0]
        return {
            "match": ["jobs", "nothing"],
            "exclude": ["nothing", "*"],
            "app": [app, "nothing"],
            "user": [status["user"], "60009"],
            "uids": [[status["uid"]], [60009]],
            "pid": [puppet.pid, 2**31 - 1],
            "type": ["worker", "nothing"],
            "group": ["east", "nothing"],
            "by": ["app", "service", "process", "type", "group", "thread"],
            "over": ["total", "1s"],
            "for": [0.001, None],
            "limit": [1000, 0],
            "kind": ["phase", "sampler"]
            if op == "worst"
            else [["counter", "sampler", "level"], "ratio"],
            "tag": [None, 7],
            "without": ["n", None],
            "percentiles": [[95], None],
            "windows": [[MS], [2 * MS]],
            "pause_limit": [100, 1],
            "since": [1, 4e9],
            "until": [4e9, 1],
            "step": [1, 10**9],
            "last": [3600, 1e-9],
            "where": ["time_ns > 0", "time_ns < 0"],
            "format": ["json", "binary"],
            **{
                flag: [True, False]
                for flag in (
                    "no_zeros",
                    "final",
                    "lifetime",
                    "buckets",
                    "pauses",
                    "on",
                    "apps",
                    "explain",
                )
            },
        }

    def outcome(self, request: Json) -> Any:
        """What the request gives, less all that depends on the time. None if it is refused."""
        if request["op"] in ("enable", "disable", "forget"):
            self.daemon.ask("enable")
            self.write(self.live)
        if request["op"] == "record":
            self.daemon.ask("record", on=False)
        client = self.daemon.connect()
        reply = client.request(request)
        if not reply["ok"]:
            client.close()
            return None if reply["error"]["code"] == "bad_request" else reply["error"]["code"]
        while request["op"] == "trace" and request.get("format") != "binary":
            line = client.receive()
            reply.setdefault("records", []).append(line)
            if "ended" in line:
                break
        client.close()
        if request["op"] == "prometheus":
            return re.sub(r" \S+\n", "\n", "".join(row["text"] for row in reply["rows"]))
        # An app's seconds stand still only with `final`.
        return steady(reply) if "final" not in request else (steady(reply), first_seconds(reply))


def steady(value: Any) -> Any:
    if isinstance(value, dict):
        keep = {k: v for k, v in value.items() if k == "window_ns" or not CLOCKS.fullmatch(k)}
        return {key: steady(member) for key, member in keep.items()}
    if isinstance(value, list):
        return [steady(item) for item in value]
    return "a real" if isinstance(value, float) else value


def first_seconds(reply: Json) -> Any:
    return re.findall(r'"seconds": ([^,}]+)', json.dumps(reply))[:8]


def ops_and_keys(daemon: Daemon) -> Iterator[tuple[str, list[str]]]:
    """From the daemon's own tables, as its errors list them."""
    ops = daemon.request({"op": UNKNOWN})["error"]["message"].partition("expected ")[2]
    for op in ops.split(", "):
        refusal = daemon.request({"op": op, UNKNOWN: 1})["error"]["message"]
        yield op, [key for key in refusal.partition("which takes: ")[2].split() if key != "fresh"]


def is_met_anyway(op: str, key: str, beside: Json) -> bool:
    """Whether what the key asks for is so without it."""
    if key == "no_zeros":  # Over all their past, processes and states are never zero.
        return "apps" in beside or op == "states" and bool({"since", "until"} & beside.keys())
    # Pauses, and the rows of single processes, always end with their processes.
    by = beside.get("by", "thread" if op == "states" else "app")
    is_of_process = by in ("process", "thread") or (op == "history" and "pid" in beside)
    return key == "final" and (op == "mmu" or is_of_process or "for" in beside)


def test_every_key_has_an_effect_or_is_refused(sandbox: Sandbox) -> None:
    world, ignored, tried = World(sandbox), [], 0
    for op, keys in ops_and_keys(world.daemon):
        if op == "profile":  # It needs all of its keys at once: see the next test.
            continue
        values = world.values(op)
        base: Json = {"op": op, **{"trace": {"last": 3600}, "record": {"on": True}}.get(op, {})}
        for key in keys:
            others = [(k, v) for k in keys if k != key for v in values[k][: 6 if k == "by" else 1]]
            for beside in [{}, *({k: v} for k, v in others)]:
                if is_met_anyway(op, key, beside):
                    continue
                outcomes = [world.outcome({**base, **beside, key: v}) for v in values[key]]
                tried += 1
                if outcomes[0] is not None and all(o == outcomes[0] for o in outcomes):
                    ignored.append(f"{op} {key} {beside}")
    assert not ignored, "\n".join(ignored)
    assert tried > 500


def test_every_key_of_profile_has_an_effect(daemon: Daemon, puppet: Puppet) -> None:
    puppet.end(puppet.begin(puppet.phase("job")))
    row = daemon.row("worst")
    sample = {key: row[key] for key in ("pid", "tid", "end_ns", "value")}
    found = {
        "complete": False,
        "parts": [{"kind": "blocked", "start_ns": 0, "ns": 1, "tid": row["tid"]}],
        "stacks": [{"frames": ["main"], "samples": 1}],
    }
    assert {*sample, *found} == set(dict(ops_and_keys(daemon))["profile"])
    plain = daemon.row("worst", explain=True)
    for key, value in sample.items():
        daemon.ask("profile", **{**sample, **found, key: value + 1})
        assert daemon.row("worst", explain=True) == plain
    daemon.ask("profile", **sample, **found)
    profiled = daemon.row("worst", explain=True)
    assert all(profiled[key] != plain.get(key) for key in found)


def test_a_repeated_or_foreign_key_is_refused(daemon: Daemon) -> None:
    table = dict(ops_and_keys(daemon))
    every = {key for keys in table.values() for key in keys}
    client = daemon.connect()
    for op, keys in table.items():
        for key in every - set(keys):
            assert f"{key}: not a key" in client.request({"op": op, key: None})["error"]["message"]
        for key in "op", *keys:
            client.send(f'{{"op":"{op}","{key}":null,"{key}":null}}\n'.encode())
            assert "give each key once" in client.receive()["error"]["message"]


@pytest.mark.parametrize(
    "request_, words",
    [
        ({"op": "get", "for": 1, "over": "1s"}, 'over: does not go with "for"'),
        ({"op": "mmu", "pause_limit": 1}, 'pause_limit: needs "pauses"'),
        ({"op": "history", "over": ["1s", "1m"]}, "of one horizon"),
        ({"op": "history", "buckets": "1m"}, "true or false"),
        ({"op": "get", "over": "1s", "buckets": "total"}, "names a horizon"),
        ({"op": "get", "percentiles": [0]}, "above 0"),
        ({"op": "get", "percentiles": ["95"]}, "above 0"),
        ({"op": "get", "percentiles": 95}, "a list"),
        ({"op": "worst", "tag": 2**63}, "goes as a string"),
        ({"op": "stop", "fresh": True}, "takes none"),
    ],
)
def test_the_refusal_says_why(daemon: Daemon, request_: Json, words: str) -> None:
    error = daemon.request(request_)["error"]
    assert error["code"] == "bad_request" and words in error["message"]
