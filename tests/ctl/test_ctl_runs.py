"""Saved runs: run --repeat, diff as a regression gate, and --file."""

import json
import signal
from pathlib import Path
from typing import Any, Optional, Sequence

import pytest
from ctl_support import line_with, records, server, statctl
from support import Daemon, Puppet, Sandbox
from support.host import SOURCE

RELEASED = SOURCE / "tests/ctl/run-1.0.json"
STEADY = [1000, 1010, 990, 1005, 995]
LIMIT = "req:p99 < +10%"


def save(
    sandbox: Sandbox,
    name: str,
    values: Sequence[Optional[float]],
    count: int = 1000,
    labels: Optional[dict[str, str]] = None,
    **members: Any,
) -> Path:
    """A run for each value of req's p99, in us. None is a run without the series."""
    row = {"app": "db", "name": "req", "kind": "phase", "unit": "ns", "labels": labels or {}}
    runs = []
    for value in values:
        over = {"total": {"count": count, "p99": (value or 0) * 1000}}
        runs.append({"get": {"rows": [{**row, "over": over}] if value else []}, **members})
    (sandbox.root / name).write_text(json.dumps({"runs": runs}))
    return sandbox.root / name


def gate(sandbox: Sandbox, status: int, *args: Any, limit: str = LIMIT, **keys: Any) -> str:
    a, b = save(sandbox, "a", STEADY), save(sandbox, "b", *args, **keys)
    return sandbox.statctl("diff", a, b, "--check", limit, status=status).out


def times(factor: float) -> list[float]:
    return [value * factor for value in STEADY]


def test_the_gate_has_three_answers(sandbox: Sandbox) -> None:
    assert gate(sandbox, 1, times(1.2)) == (
        "APP  NAME  FIELD     A       B   CHANGE       95 % INTERVAL\n"
        "db   req   p99    1 ms  1.2 ms  +20.0 %  +18.1 % to +21.9 %\n"
        "\nNot shown: 1 that is the same.\n"
        "\ncheck CRITICAL: req:p99 changed by +20.0 %"
        " (95 % interval +18.1 % to +21.9 %), not < +10%\n"
    )
    assert "noise" not in gate(sandbox, 0, times(1.08))
    assert line_with(gate(sandbox, 0, times(1.005)), "db").endswith("noise")
    assert "too noisy" in gate(sandbox, 3, [700, 1600, 1000, 1900, 900])
    gate(sandbox, 0, times(0.5))
    gate(sandbox, 1, times(0.5), limit="req:p99 > -10%")


def test_the_gate_passes_only_on_evidence(sandbox: Sandbox) -> None:
    assert "too few runs: 5 and 2" in gate(sandbox, 3, times(2)[:2])
    assert "p99 needs 300 in each run" in gate(sandbox, 3, times(2), count=299)
    assert "in 4 of 5" in gate(sandbox, 3, [*STEADY[:4], None])
    assert "no such figure" in gate(sandbox, 3, STEADY, limit="typo:p99 < +10%")
    assert "segment_full" in gate(sandbox, 3, STEADY, dropped={"segment_full": 1})
    assert "the program failed" in gate(sandbox, 3, STEADY, exit_status=1)
    gate(sandbox, 3, STEADY, labels={"op": "renamed"})
    gate(sandbox, 0, STEADY, dropped={"trace_reader": 1})
    gate(sandbox, 1, times(2), dropped={"segment_full": 1})
    sandbox.statctl("diff", "a", "absent", "--check", LIMIT, status=3)
    for limit in "req:p99 < 5ms", "req:p99 < 10%", "req:p99 > +5%", "req:p99:1m < +10%":
        sandbox.statctl("diff", "a", "a", "--check", limit, status=2)


def test_the_gate_judges_what_the_table_leaves_out(sandbox: Sandbox) -> None:
    a, b = save(sandbox, "a", STEADY), save(sandbox, "b", times(1.2))
    checks = ["--check", "typo < +1%", "--check", LIMIT]
    result = sandbox.statctl("diff", a, b, "other", "--json", *checks, status=1).json()
    assert result["rows"] == []
    assert [check["status"] for check in result["checks"]] == ["UNKNOWN", "CRITICAL"]


def test_intervals_in_json_csv_and_markdown(sandbox: Sandbox) -> None:
    labels = {"op": "<b>|@x"}
    a = save(sandbox, "a", STEADY, count=100, labels=labels)
    b = save(sandbox, "b", times(1.01), count=100, labels=labels)
    (row,) = sandbox.statctl("diff", a, b, "--json").json()["rows"]
    assert row["low"] < 0 < row["change"] < row["high"] < 0.03
    assert row["noise"] is True and row["few_samples"] is True and row["labels"] == labels
    (line,) = records(sandbox.statctl("diff", a, b, "--csv").out)
    assert (float(line["high"]), line["noise"]) == (row["high"], "true")
    text = sandbox.statctl("diff", a, b, "--markdown", "--check", LIMIT, status=3).out
    assert text.startswith("| APP") and "too few samples" in text and "\n- **UNKNOWN**: " in text
    assert text.count(r"\<b\>\|\@x") == 2


def test_repeated_runs_are_saved_apart(sandbox: Sandbox) -> None:
    for rounds in 4, 5:
        sandbox.statctl("run", "--repeat", 3, "--json", "-o", f"{rounds}.json", server(), rounds)
    runs = json.loads((sandbox.root / "4.json").read_text())["runs"]
    assert [run["get"]["rows"][0]["over"]["total"]["sum"] for run in runs] == [4 * 4096] * 3
    for limit, status in ("gc.alloc:sum < +30%", 0), ("gc.alloc:sum < +20%", 1):
        sandbox.statctl("diff", "4.json", "5.json", "--check", limit, status=status)
    sandbox.statctl("diff", "4.json", "5.json", "--check", "request.size:p60 < +5%", status=3)
    sandbox.statctl("diff", "4.json", "4.json", "--check", "mmu:1s > -5%")
    assert "run 2 of 2:" in sandbox.statctl("run", "--repeat", 2, server()).err


def test_repeats_stop_at_a_failure_and_keep_what_there_is(sandbox: Sandbox) -> None:
    script = f"grep SigIgn /proc/self/status; echo noise >&2; {server()}; mkdir once"
    result = sandbox.statctl("run", "--repeat", 4, "--json", "sh", "-c", script, status=1)
    assert "stopped after run 2 of 4" in result.err
    first, second = result.out.splitlines()
    assert first == second
    (sandbox.root / "log").write_text(result.err)
    check = ["check", "--file", "log", "gc.alloc:sum > 0"]
    assert "the program failed, with status 1) in run 2" in sandbox.statctl(*check, status=3).out
    sandbox.statctl(*check, "--run", 1)
    assert "choose one with --run" in sandbox.statctl("report", "--file", "log", status=2).err


def test_a_signal_ends_the_repeats_even_if_the_program_takes_it_well(sandbox: Sandbox) -> None:
    script = "trap 'exit 0' TERM; echo ready; while :; do sleep 0.01; done"
    process = sandbox.spawn([statctl(), "run", "--repeat", 3, "-o", "out", "sh", "-c", script])
    assert process.readline().strip() == "ready"
    process.signal(signal.SIGTERM)
    result = process.wait()
    assert result.status == 1 and "stopped after run 1 of 3" in result.err


def test_a_saved_run_answers_as_the_daemon_did(sandbox: Sandbox) -> None:
    sandbox.statctl("run", "--json", "-o", "run.json", server(), 3)
    file = ["--file", "run.json"]
    assert "12 KiB" in line_with(sandbox.statctl("get", *file, "gc").out, "gc.alloc")
    rows = sandbox.statctl("get", *file, "gc", "-x", "gc.pause", "--json").json()["rows"]
    assert [row["name"] for row in rows] == ["gc.alloc", "gc.heap"]
    assert "no series of run.json" in sandbox.statctl("get", *file, "--app", "other").err
    assert "by app, not by thread" in sandbox.statctl("get", *file, "--by", "thread", status=1).err
    limits = ["gc.heap == 3MiB", "request.size:p50.5 == 100", "state:busy > 0", "mmu:2ms < 0.6"]
    sandbox.statctl("check", *file, *limits)
    sandbox.statctl("check", *file, "gc.pause:max < 1ms", status=2)
    assert "was not saved" in sandbox.statctl("check", *file, "mmu:3ms > 0", status=3).out
    page = sandbox.statctl("report", *file).out
    assert "gc.pause.mark" in page and '"pause_list":[{' in page and '"parts":[' in page


def test_any_percentile_of_a_file_is_the_daemons(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    sampler = puppet.sampler("size")
    for value in range(1, 300):
        puppet.sample(sampler, value**3, times=value % 7 + 1)
    (sandbox.root / "get.json").write_text(sandbox.statctl("get", "--json", "--buckets").out)
    limits = [f"size:p{percent} > 0" for percent in (0.01, 1, 33.3, 75, 95, 99.5, 99.99, 100)]
    live = sandbox.statctl("check", "--json", *limits).json()
    assert sandbox.statctl("check", "--json", "--file", "get.json", *limits).json() == live
    assert len({check["value"] for check in live["checks"]}) == 7


def test_saved_threads_add_up_to_the_daemons_states(sandbox: Sandbox, daemon: Daemon) -> None:
    for rounds in 1, 50:
        sandbox.run([server(), rounds])
    (sandbox.root / "states.json").write_text(sandbox.statctl("states", "--json").out)
    for by in "app", "process", "type", "group":
        check = ["check", "--json", "state:busy > 0", "--by", by]
        (live,) = sandbox.statctl(*check, "--ended").json()["checks"]
        (saved,) = sandbox.statctl(*check, "--file", "states.json").json()["checks"]
        assert saved == {**live, "value": pytest.approx(live["value"])}


def test_a_run_that_the_first_release_saved_opens(sandbox: Sandbox) -> None:
    sandbox.statctl("run", "--json", "-o", "now.json", server(), 4)
    out = sandbox.statctl("diff", RELEASED, "now.json").out
    assert line_with(out, "gc.alloc") == "server gc.alloc sum 8 KiB 16 KiB +100.0 %"
    assert not {"new", "gone"} & set(out.split())
    file = ["--file", RELEASED]
    saved = json.loads(RELEASED.read_text())["get"]["rows"]
    assert sandbox.statctl("get", *file, "--json").json()["rows"] == saved
    sandbox.statctl("check", *file, "gc.pause:p99 <= 1ms", "mmu:2ms >= 0")
    sandbox.statctl("check", *file, "state:busy > 0", "--by", "type")
    assert "gc.pause.mark" in sandbox.statctl("report", *file).out


def test_whole_numbers_may_have_a_point(sandbox: Sandbox) -> None:
    sandbox.statctl("run", "--json", "-o", "run.json", server())
    rewritten = json.loads((sandbox.root / "run.json").read_text(), parse_int=float)
    (sandbox.root / "float.json").write_text(json.dumps(rewritten))
    assert "No figure differs" in sandbox.statctl("diff", "run.json", "float.json").out
    check = ["check", "mmu:2ms < 0.6", "--file"]
    assert sandbox.statctl(*check, "float.json").out == sandbox.statctl(*check, "run.json").out
