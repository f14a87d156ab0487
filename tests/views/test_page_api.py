"""The JSON routes that the page asks."""

import json
import os
import random
import urllib.error
import urllib.request
from typing import Any

import pytest
from support import Daemon, Json, Puppet, Sandbox

OPS = ["status", "list", "get", "history", "states", "mmu", "worst"]
WHENS = ["over=total", "since=1"]


def serve(sandbox: Sandbox, config: str = "") -> Daemon:
    return Daemon(sandbox, config, ["--http", "127.0.0.1:0"]).start()


def fetch(daemon: Daemon, path: str) -> tuple[int, str]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{daemon.status()['http']}/api/{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def ask(daemon: Daemon, path: str) -> Json:
    status, text = fetch(daemon, path)
    assert status == 200, text
    return dict(json.loads(text))


@pytest.mark.parametrize("when", WHENS)
def test_pages_are_slices_of_the_sorted_rows(sandbox: Sandbox, puppet: Puppet, when: str) -> None:
    daemon, chance = serve(sandbox), random.Random(1)
    values: dict[str, Any] = {f"g{n:03}": chance.choice([None, *range(-5, 20)]) for n in range(200)}
    for name, value in values.items():
        gauge = puppet.gauge(name)
        if value is not None:
            puppet.set_int(gauge, value)
    for _ in range(30):
        sign, search = chance.choice([-1, 0, 1]), chance.choice(["g", "G1", "7"])
        offset, limit = chance.randrange(120), chance.randrange(40)
        found = [name for name in values if search.lower() in name]
        if sign:
            found.sort(key=lambda name: (values[name] is None, sign * (values[name] or 0)))
        sort = {-1: "&sort=-value", 0: "", 1: "&sort=value"}[sign]
        reply = ask(daemon, f"get?{when}&search={search}&offset={offset}&limit={limit}{sort}")
        assert [row["name"] for row in reply["rows"]] == found[offset:][:limit]
        assert reply["total"] == len(found)


@pytest.mark.parametrize("when", WHENS)
def test_rows_are_found_by_label_and_kind_of_phase(
    sandbox: Sandbox, puppet: Puppet, when: str
) -> None:
    daemon = serve(sandbox)
    for kind in "concurrent", "pause", "stall":
        puppet.end(puppet.begin(puppet.phase(kind[:2], kind, labels={"of": kind})))
    for query in "phase_kind=pause", "search=of%3Dpau":
        assert [row["name"] for row in ask(daemon, f"get?{when}&{query}")["rows"]] == ["pa"]


def test_merged_buckets_keep_every_sample(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon, sampler = serve(sandbox), puppet.sampler("size")
    samples = [int(1.1**n) for n in range(200)]
    for sample in samples:
        puppet.sample(sampler, sample)
    (row,) = ask(daemon, "get?over=total&buckets=true&bins=10")["rows"]
    buckets = row["over"]["total"]["buckets"]
    assert len(buckets) <= 11 and sum(count for _, _, count in buckets) == len(samples)
    for low, high, count in buckets:
        assert count == sum(low <= sample <= high for sample in samples)


@pytest.mark.parametrize("is_shown", [True, False])
def test_every_route_obeys_http_users(sandbox: Sandbox, is_shown: bool) -> None:
    daemon = serve(sandbox, f"[http]\nusers = {os.getuid() + (not is_shown)}\n")
    puppet = Puppet.start(sandbox, "secret")
    puppet.enter(puppet.state("busy"))
    puppet.end(puppet.begin(puppet.phase("gc", "pause")))
    ranges = [f"{op}?since=1" for op in OPS[2:]]
    for path in *OPS, *ranges, "history?since=1&apps=true", f"get?user={os.getuid()}":
        assert ("secret" in json.dumps(ask(daemon, path))) == is_shown, path
    assert str(sandbox.dir) not in json.dumps(ask(daemon, "status"))


def test_what_changes_or_is_not_understood_is_refused(sandbox: Sandbox) -> None:
    daemon = serve(sandbox)
    for op in "reset", "forget", "disable", "enable", "record", "trace", "backup", "":
        assert fetch(daemon, op)[0] == 404
    for query in [
        "op=reset",
        "uids=[0]",
        "for=9",
        "nonsense=1",
        "app=a&app=b",
        "limit=1001",
        "limit=x",
        "limit=1&limit=2",
        "offset=-1",
        "sort=nonsense",
        "sort=rate&offset=10000",
        "search=",
        "match=a{",
        "phase_kind=nonsense",
        "bins=5",
        "field=rate",
        "pauses_since=1",
    ]:
        assert fetch(daemon, f"get?{query}")[0] == 400, query
    assert fetch(daemon, "mmu?sort=nonsense")[0] == 400
