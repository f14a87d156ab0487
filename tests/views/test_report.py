"""The saved page, opened from a file in a real browser."""

import json
import random
import re
from pathlib import Path

import pytest
from browser import Browser
from page_rig import HOSTILE, MS, assert_names_are_text, browser, use_hostile_names, work
from support import Daemon, Puppet, Sandbox, built, wait_until

__all__ = ["browser"]


def show(
    browser: Browser, sandbox: Sandbox, *command: str | Path, stdin: bytes | None = None
) -> None:
    """Runs a command of statctl that writes report.html, and opens that."""
    sandbox.statctl(*command, stdin=stdin)
    page = sandbox.root / "report.html"
    browser.open(page)
    browser.assert_sound()
    assert [url for url in browser.requests if not url.startswith("data:")] == [page.as_uri()]


def show_daemon(browser: Browser, sandbox: Sandbox, *args: str) -> None:
    show(browser, sandbox, "report", "-o", "report.html", *args)


def show_file(browser: Browser, sandbox: Sandbox, lines: str) -> None:
    (sandbox.root / "pauses.csv").write_text("start,end\n" + lines)
    show(browser, sandbox, "mmu", "--file", "pauses.csv", "--html", "report.html")


def test_the_page_shows_the_figures_and_leads_to_a_cause(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    work(puppet)
    show_daemon(browser, sandbox, "--title", "A run")
    assert browser.text("h1") == "A run" and "Saved at" in browser.text("#freshness")
    expected = {"Pauses": "1", "Longest": "4 ms", "MMU 10 ms": "60.0 %", "MMU 100 ms": "96.0 %"}
    assert expected.items() <= browser.tiles().items()
    assert [row["value"] for row in browser.table("#gauges")] == ["3 MiB", "\u2013"]
    assert re.search(r"Windows of .*MMU\s+[\d.]+ %", browser.hover("#curve-plot"), re.S)
    assert "Permission is hereby granted" in (sandbox.root / "report.html").read_text()

    for order in ["many", "some", "few"], ["few", "some", "many"]:
        browser.click("#counters th:nth-child(2) a")
        assert [row["name"] for row in browser.table("#counters")] == order
    for text, found in (
        ("MAN", ["many"]),
        ("*me", ["some"]),
        ("gc.pause{a!=b}", ["gc.pause", "gc.pause.mark"]),
    ):
        browser.type("#filter", text)
        assert sorted(browser.each("#metrics td.name")) == found
    browser.go(filter="")

    browser.click("#timeline .dot")
    assert "3 ms in the phase gc.pause.mark, 1 ms unexplained" in browser.text("#explain")
    browser.assert_sound()


def test_a_part_of_the_saved_time_has_its_own_figures(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    jobs, size, chance = puppet.counter("jobs"), puppet.sampler("size"), random.Random(1)
    edges = [int(daemon.status()["time"]) - 1]
    for n in 7, 100, 2000:
        puppet.add(jobs, n)
        for _ in range(40):
            puppet.sample(size, chance.randrange(100 * n))
        edges.append(int(daemon.status()["time"]) + 1)
        wait_until(lambda: n == 2000 or daemon.status()["time"] > edges[-1] + 0.15)

    def assert_shows(since: int, until: int) -> None:
        rows = daemon.ask("get", match=["jobs", "size"], since=since, until=until)["rows"]
        added, sampled = (row["over"]["range"] for row in rows)
        assert browser.table("#counters")[0]["sum"] == f"{added['sum']:,}"
        for name in "count", "min", "p50", "p90", "p99", "max":
            assert browser.table("#samplers")[0][name] == f"{sampled[name]:,}", name
        browser.assert_sound()

    show_daemon(browser, sandbox, "jobs", "size")
    assert browser.table("#counters")[0]["sum"] == "2,107"
    for first, last in (0, 1), (0, 2), (1, 3):
        browser.go(range=f"{edges[first]}_{edges[last]}")
        assert_shows(edges[first], edges[last])
    show_daemon(
        browser, sandbox, "--since", f"@{edges[1]}", "--until", f"@{edges[2]}", "jobs", "size"
    )
    assert_shows(edges[1], edges[2])


def test_light_and_dark(browser: Browser, sandbox: Sandbox, daemon: Daemon) -> None:
    def is_dark() -> bool:
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[1]) < 128

    for scheme in "dark", "light":
        browser.prefer(scheme)
        show_daemon(browser, sandbox)
        assert browser.text("main").strip() == "Nothing has been measured."
        assert is_dark() == (scheme == "dark")
        browser.click("#theme")
        assert is_dark() != (scheme == "dark")


def test_names_stay_text(browser: Browser, sandbox: Sandbox, daemon: Daemon) -> None:
    use_hostile_names(Puppet.start(sandbox, "<b>app</b>"))
    show_daemon(browser, sandbox, "--title", "</title>" + HOSTILE[0])
    assert browser.text("h1") == "</title>" + HOSTILE[0]
    assert_names_are_text(browser)


@pytest.mark.parametrize("line, mmu", [("5,5.004\n", "60.0 %"), ("5,5\n", "100.0 %")])
def test_a_file_with_one_pause(browser: Browser, sandbox: Sandbox, line: str, mmu: str) -> None:
    show_file(browser, sandbox, line)
    assert {"Pauses": "1", "MMU 10 ms": mmu}.items() <= browser.tiles().items()


def test_the_worst_window_opens_its_pauses(browser: Browser, sandbox: Sandbox) -> None:
    burst = "".join(f"{7 + n / 100:.3f},{7.005 + n / 100:.3f}\n" for n in range(10))
    show_file(browser, sandbox, "0,0.001\n2,2.008\n" + burst + "9.999,10\n")
    assert "8 ms paused" in browser.text("#worst-window")
    browser.click(f"a.tile[href*='window={100 * MS}&']")
    assert re.search(
        r"worst 100 ms.*50 ms paused, from (6\.99|7\.00)", browser.text("#worst-window"), re.S
    )
    assert browser.each("#worst-window .waterfall b") == ["5 ms"] * 10
    browser.drag("#timeline-plot", 0.6, 0.8)
    assert re.fullmatch(r"#.*range=5\.\d+_7\.\d+", browser.evaluate("location.hash"))
    browser.assert_sound()


def test_the_longest_pause_is_not_from_a_cut_list(browser: Browser, sandbox: Sandbox) -> None:
    short = "".join(f"{1 + n / 1000:.3f},{1.00002 + n / 1000:.5f}\n" for n in range(12_000))
    show_file(browser, sandbox, "0,0.12\n" + short)
    assert {"Pauses": "12,001", "Longest": "120 ms"}.items() <= browser.tiles().items()


def test_a_run_is_shown_second_by_second(browser: Browser, sandbox: Sandbox) -> None:
    script = '"$0"; "$1" get; sleep 1.2; "$0" 2'
    twice = "sh", "-c", script, built("tests/ctl/server"), built("ctl/statctl")
    show(browser, sandbox, "run", "--html", "report.html", "--", *twice)
    browser.go(filter="gc.alloc")
    assert browser.table("#counters")[0]["sum"] == "12 KiB"
    steps = browser.each("#small-plot-0", "e.plot.lines[0].steps")[0]
    edge = next(step["time"] for step in steps if step["value"])
    for span, total in (f"{edge - 60}_{edge}", "4 KiB"), (f"{edge}_{edge + 60}", "8 KiB"):
        browser.go(range=span)
        assert browser.table("#counters")[0]["sum"] == total


def test_two_saved_runs_are_compared(browser: Browser, sandbox: Sandbox) -> None:
    for name, rounds in ("old", 2), ("new", 3):
        program = "env", f"STATD_APP={name}", built("tests/ctl/server"), str(rounds)
        sandbox.statctl("run", "--json", "-o", f"{name}.json", "--", *program)
    show_daemon(browser, sandbox, "--file", "new.json", "--baseline", "old.json")
    assert "Compared with old.json" in browser.text("#notices")
    assert browser.tiles()["Pauses"] == "3was 2 +50.0 %"
    assert browser.tiles()["Longest"] == "1 mswas 1 ms same"
    assert "MMU of the baseline" in browser.text("#curve")
    shown = {row["name"]: row["sum"] for row in browser.table("#counters")}
    assert shown["gc.allocended"] == "12 KiBwas 8 KiB +50.0 %"
    assert "was" in browser.table("#types")[0]["busy"]
    browser.click("#timeline .dot")
    assert "gc.pause.mark" in browser.text("#explain .waterfall")
    browser.assert_sound()


def test_a_saved_run_shows_an_app_that_ended_long_before_it(
    browser: Browser, sandbox: Sandbox
) -> None:
    run = sandbox.root / "run.json"
    sandbox.statctl("run", "--json", "-o", run, "--", built("tests/ctl/server"), "3")
    replies = json.loads(run.read_text())
    for op in "get", "states", "mmu":
        replies[op]["time"] += 600
    run.write_text(json.dumps(replies))
    show_daemon(browser, sandbox, "--file", str(run))
    browser.click("#timeline .dot")
    assert "gc.pause.mark" in browser.text("#explain .waterfall")


def test_a_page_is_compared_with_a_saved_one(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    jobs = puppet.counter("jobs")
    puppet.add(jobs, 100)
    sandbox.statctl("report", "-o", "before.html")
    (sandbox.root / "before.json").write_text(json.dumps({"get": daemon.ask("get")}))
    puppet.add(jobs, 50)
    for name in "before.json", "before.html":
        show_daemon(browser, sandbox)
        field = browser.call("Runtime.evaluate", expression="document.getElementById('vs-file')")
        browser.call(
            "DOM.setFileInputFiles",
            files=[str(sandbox.root / name)],
            objectId=field["result"]["objectId"],
        )
        browser.wait_for("#counters", "was 100")
        assert browser.table("#counters")[0]["sum"] == "150was 100 +50.0 %"
        browser.assert_sound()


def test_a_full_page_keeps_the_busiest_and_says_so(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    for n in range(2100):
        puppet.counter(f"c{n}")
    puppet.add(puppet.counter("zzz"), 5)
    show_daemon(browser, sandbox)
    assert "2,001 of 2,101 series" in browser.text("#notices")
    assert browser.table("#counters")[0]["name"] == "zzz"
    show_daemon(browser, sandbox, "c19*")
    assert browser.each(".warning") == [] and "of 111" in browser.text("#counters .pager")


def test_a_failure_is_explained_and_keeps_the_old_page(sandbox: Sandbox) -> None:
    page = sandbox.root / "report.html"
    page.write_text("old")
    assert str(sandbox.dir) in sandbox.statctl("report", "-o", page, status=1).err
    assert page.read_text() == "old"
    Daemon(sandbox).start()
    for path, cause in ("no/report.html", "No such file"), ("/dev/full", "No space"):
        assert (
            f"cannot write {path}: {cause}" in sandbox.statctl("report", "-o", path, status=1).err
        )
    assert sandbox.statctl("report").out.endswith("</html>\n")
