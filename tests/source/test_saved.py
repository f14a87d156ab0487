"""What earlier releases stored must always open. Never change the files in saved/."""

import json
from typing import Any

import pytest
from harness import EVER, answer, clock_ahead, open_saved, sum_of

from support import SOURCE, Sandbox

SAVED = SOURCE / "tests/source/saved"


def assert_has(actual: Any, expected: Any, where: str) -> None:
    """A reply may have gained members, and figures that were unknown."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if value is not None and (value or not where.endswith("/dropped")):
                assert key in actual, f"{where} lacks {key}"
                assert_has(actual[key], value, f"{where}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for i, pair in enumerate(zip(actual, expected)):
            assert_has(*pair, f"{where}/{i}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-12), where
    else:
        assert actual == expected, where


@pytest.mark.parametrize("source", ["store", "journal", "both"])
@pytest.mark.parametrize("release", ["1-full", "2"])
def test_the_figures_are_those_that_the_release_gave(
    sandbox: Sandbox, release: str, source: str
) -> None:
    folder = SAVED / release
    replies = folder / ("store.jsonl" if source == "store" else "journal.jsonl")
    expected = [json.loads(line) for line in replies.read_text(encoding="utf-8").splitlines()]
    for _, _, row in expected:
        # The release gave these for a sum of processes, and across a restart, where they cannot be
        # known. What it had stored is kept, but a journal's values are added up by today's rules.
        if release == "1-full" and source != "store" and row.get("kind") in ("level", "gauge"):
            for figures in row.get("over", {}).values():
                figures.update(min=None, avg=None)
                if row.get("merge") != "max":
                    figures.update(max=None)
    daemon = open_saved(sandbox, folder, source)
    # The second start is from the first one's journal, and the third from the second's store.
    for kill in True, False, False:
        assert not daemon.status()["problems"]
        for question in dict.fromkeys(name for name, _, _ in expected):
            rows = answer(daemon, question)
            wanted = {key: row for name, key, row in expected if name == question}
            assert rows.keys() == wanted.keys()
            assert_has(rows, wanted, question)
        daemon.restart(kill)


def test_a_state_does_not_age_by_the_uptime_of_the_machine_that_it_moves_to(
    sandbox: Sandbox,
) -> None:
    folder, up_for_months = SAVED / "1-full", clock_ahead(9_000_000)
    daemon = open_saved(sandbox, folder, "store", up_for_months)
    for kill in True, False, False:
        figures = daemon.row("mmu", app="app", by="app")["over"]["10h"]
        window = figures["mmu"][0]
        assert (figures["pauses"], window["worst_at"]) == (4, None)
        assert 0 < int((folder / "time").read_text()) - window["worst_time"] < 3600
        daemon.restart(kill)


@pytest.mark.parametrize("source", ["store", "journal"])
def test_the_figures_are_those_that_were_written(sandbox: Sandbox, source: str) -> None:
    clients = 2 if source == "store" else 4
    daemon = open_saved(sandbox, SAVED / "1", source)
    status = daemon.status()
    assert (status["problems"], status["clients"]) == ([], 0)
    # The files are root's, whoever runs this; a daemon's own user sees all.
    assert status["dropped"]["value_out_of_range"] == clients
    row = daemon.row("get", "n")
    assert (row["unit"], row["help"], row["labels"]) == ("bytes", "Some help", {"key": "välue"})
    assert (sum_of(daemon), sum_of(daemon, "zeroed")) == (5 * clients, 0)
    assert sum_of(daemon, "wide") == 2.0**64 * clients
    samples = daemon.total("s")
    assert (samples["count"], samples["sum"], samples["p50"]) == (3 * clients, 300 * clients, 100)
    states = daemon.row("states", by="type")
    assert states["type"] == "worker"
    assert states["over"]["total"]["counters"]["work"]["entries"] == clients
    pauses = daemon.row("mmu", by="app")["over"]["total"]
    assert (pauses["pauses"], pauses["paused_ns"]) == (clients, 1000 * clients)
    assert daemon.row("list", "off")["enabled"] is False


@pytest.mark.parametrize("source", ["store", "journal"])
def test_what_a_release_with_no_history_stored_becomes_history(
    sandbox: Sandbox, source: str
) -> None:
    def sums(horizon: str, **keys: Any) -> dict[str, Any]:
        return {
            json.dumps([row["app"], row["name"], row["labels"]]): row["over"][horizon]["sum"]
            for row in daemon.rows("get", **keys)
            # The journal has a `forget`, which leaves the past alone.
            if row["over"][horizon].get("sum") and row["name"] != "forgotten"
        }

    daemon = open_saved(sandbox, SAVED / "1-full", source)
    # It is carried over once, whatever becomes of the first daemon that opens it.
    for kill in True, False, False:
        expected = sums("total", lifetime=True)
        assert len(expected) > 5 and sums("range", **EVER) == expected
        daemon.restart(kill)
    # Each run of the app added 100 thirty times in 3 s, and the release kept that by the second.
    points = daemon.row("history", "steady", app="app", step=1, **EVER)["points"]
    steps = [point["sum"] for point in points if point["sum"]]
    assert len(steps) >= 3 and max(steps) < 3000
