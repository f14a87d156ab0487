"""The benchmark runs, counts right and judges right. Nothing here depends on a speed."""

import json
import sys
from typing import Any

import pytest
from support import BUILD, SANITIZED, SOURCE, Sandbox


def holds(figure: dict[str, Any]) -> bool:
    least, most, median = figure["at_least"], figure["at_most"], figure["median"]
    return bool((least is None or median >= least) and (most is None or median <= most))


@pytest.mark.skipif(SANITIZED, reason="the peers are not built for ASan")
def test_a_quick_run_counts_every_write_and_judges_each_target(sandbox: Sandbox) -> None:
    path = sandbox.root / "bench.json"
    argv = [sys.executable, "-B", str(SOURCE / "bench/run.py"), "--quick", "--build", str(BUILD)]
    run = sandbox.spawn([*argv, "--json", path, "calls", "pool", "queries"]).wait(timeout=300)
    assert run.status == 0, run.out + run.err
    figures = json.loads(path.read_text())["figures"]

    exact = {figure["name"] for figure in figures if figure["note"] == "exact"}
    jobs = "add", "sample", "state change", "begin and end", "disabled add"
    assert {f"{job}: statd" for job in jobs} <= exact
    judged = [figure for figure in figures if figure["verdict"] in ("met", "missed")]
    assert len(judged) > 20
    assert all((figure["verdict"] == "met") == holds(figure) for figure in judged)
    assert all(figure["name"] in run.out for figure in figures)


def test_an_unknown_section_is_refused(sandbox: Sandbox) -> None:
    result = sandbox.run([sys.executable, "-B", SOURCE / "bench/run.py", "speed"], status=2)
    assert "no section speed; there are calls, " in result.err
