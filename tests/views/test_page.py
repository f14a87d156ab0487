"""The daemon's page, in a real browser."""

import json
import re
import signal
from typing import Iterator

import pytest
from browser import Browser
from page_rig import MS, assert_names_are_text, browser, collect, record, use_hostile_names, work
from support import Daemon, Puppet, Sandbox, free_port, wait_until

__all__ = ["browser"]

BYTES_FETCHED = "sumOf(performance.getEntriesByType('resource'), entry => entry.decodedBodySize)"


@pytest.fixture
def server(sandbox: Sandbox, browser: Browser) -> Iterator[Daemon]:
    yield Daemon(sandbox, args=["--http", f"127.0.0.1:{free_port()}"]).start()
    browser.call("Page.navigate", url="about:blank")


def show(browser: Browser, server: Daemon, path: str = "", width: int = 1200) -> None:
    browser.open(f"http://{server.status()['http']}/{path}", width)


def test_the_figures_are_those_of_statctl(browser: Browser, server: Daemon, puppet: Puppet) -> None:
    work(puppet)
    show(browser, server, "#range=total")
    expected = {"Pauses": "1", "Longest": "4 ms", "MMU 10 ms": "60.0 %", "MMU 100 ms": "96.0 %"}
    assert expected.items() <= browser.tiles().items()
    shown = {row["name"]: row for row in browser.table("#samplers")}
    table = server.sandbox.statctl("get", "--over", "total").out.replace("us", "\xb5s")
    (line,) = (line for line in table.splitlines() if "latency" in line)
    for name in "count", "min", "avg", "p50", "p99", "max":
        assert shown["latency"][name] in line
    assert shown["gc.pause.mark"]["of parent"] == "75.0 %"
    wait_until(lambda: re.search(r"Live, .* UTC", browser.text("#freshness")))
    browser.assert_sound()


def test_it_renews_while_one_types_hovers_and_touches(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    jobs, total = puppet.counter("jobs"), 0

    def assert_renews() -> None:
        nonlocal total
        total += 1
        puppet.add(jobs)
        wait_until(lambda: browser.each("#counters td:nth-child(2)") == [str(total)], "a renewal")
        browser.wait_for("#freshness", "Live")

    show(browser, server, "#range=total")
    browser.type("#filter", "jo")
    assert_renews()
    assert browser.evaluate("[document.activeElement.id, document.activeElement.value]") == [
        "filter",
        "jo",
    ]
    browser.wait_for("#small-plot-0")
    browser.hover("#small-plot-0")
    assert_renews()
    assert browser.each("#tip:not([hidden])")
    browser.touch("#small-plot-0", 0.5)
    assert_renews()
    browser.click("#compare summary")
    assert_renews()
    assert browser.each("#compare[open]")

    browser.touch("#small-plot-0", 0.3, 0.5, 0.8)
    browser.wait_for("#freshness", "Fixed range")
    browser.click("#range-total")
    assert_renews()
    browser.click("#hold")
    browser.wait_for("#freshness", "Held since")
    browser.click("#hold")
    assert_renews()
    browser.assert_sound()


def test_it_says_that_the_daemon_is_down_and_recovers(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    jobs = puppet.counter("jobs")
    puppet.add(jobs, 3)
    show(browser, server, "#range=total")
    server.signal(signal.SIGSTOP)
    browser.wait_for("#freshness", "Waiting for the daemon")
    server.signal(signal.SIGCONT)
    browser.wait_for("#freshness", "Live")
    before = server.status()["time"]
    server.stop()
    assert "Live" not in browser.wait_for("#freshness", "No answer")
    assert browser.table("#counters")[0]["sum"] == "3"
    puppet.add(jobs, 4)
    server.start()
    browser.wait_for("#freshness", "Live")
    wait_until(lambda: browser.table("#counters")[0]["sum"] == "7")
    assert browser.each("#small-plot-0", "e.plot.range.from")[0] < before
    assert "does not answer" not in browser.text("#notices")


def test_a_spike_leads_to_its_cause(browser: Browser, server: Daemon, puppet: Puppet) -> None:
    for length in MS, 40 * MS, MS:
        collect(puppet, length)
    show(browser, server, "#held=1")
    longest = "a.tile[href*=sample]"
    assert re.search(r"40 ms\s+at \d\d:\d\d:\d\d, mostly gc.pause.mark", browser.text(longest))
    browser.click(longest)
    assert "30 ms in the phase gc.pause.mark, 10 ms unexplained" in browser.text("#explain")

    browser.click("#back")
    browser.go(range=f"1_{2**32}")
    assert browser.tiles()["Longest"] == "40 ms" and "Longest stall" not in browser.tiles()
    browser.click(f"a.tile[href*='window={10 * MS}&']")
    assert browser.each("#worst-window .waterfall b") == ["40 ms"]
    browser.click("#worst-window .waterfall a")
    assert "30 ms in the phase gc.pause.mark" in browser.text("#explain")

    (sample,) = server.ask("worst", match="gc.paus[e]", limit=1)["rows"]
    stacks = [
        {"frames": ["scan<T>", "mark", "main"], "samples": 3},
        {"frames": ["sweep"], "samples": 1},
    ]
    server.ask(
        "profile",
        parts=[],
        stacks=stacks,
        **{k: sample[k] for k in ("pid", "tid", "end_ns", "value")},
    )
    browser.open(browser.evaluate("location.href.replace(/&sample=[^&]*/, '')"))
    browser.click("#heat .dot")
    assert browser.each("#explain .waterfall b") == ["40 ms", "30 ms"]
    assert browser.each(".stack summary") == ["75.0 % scan<T> 3 samples", "25.0 % sweep 1 sample"]
    assert browser.each(".stack li")[:3] == stacks[0]["frames"]
    browser.assert_sound()


def test_tables_follow_the_range_and_two_are_compared(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    jobs = puppet.counter("jobs")
    puppet.add(jobs, 40)
    middle = int(server.status()["time"]) + 1
    wait_until(lambda: server.status()["time"] > middle + 0.15)
    puppet.add(jobs, 100)
    show(browser, server, f"#filter=jobs&range={middle - 5}_{middle}")
    assert browser.table("#counters")[0]["sum"] == "40"
    browser.go(range=f"{middle}_{middle + 5}")
    browser.click("#compare summary")
    browser.click("#vs-before")
    assert browser.table("#counters")[0]["sum"] == "100was 40 +150.0 %"
    for name in "1m", "10m", "1h", "10h", "1d", "7d", "30d", "total":
        browser.go(range=name, vs="")
        assert browser.table("#counters")[0]["sum"] == "140", name
    browser.assert_sound()


def test_totals_say_when_the_plot_has_more(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("jobs"), 40)
    next_second = int(server.status()["time"]) + 1
    wait_until(lambda: server.status()["time"] > next_second + 1.15)
    show(browser, server, "#filter=jobs&range=total")
    browser.click("#counters td.name a")
    assert browser.tiles()["sum"] == "40" and "was reset" not in browser.text("#series")
    server.ask("reset")
    browser.wait_for("#series", "was reset")


def test_a_span_of_days_has_both_dates(browser: Browser, server: Daemon) -> None:
    show(
        browser,
        server,
        f"#range={int(server.status()['time']) - 3 * 86400}_{server.status()['time']}",
    )
    assert re.search(r"\d{4}-\d\d-\d\d [\d:]+ to \d{4}-\d\d-\d\d [\d:]+", browser.text("header"))


def test_search_sort_and_plots_reach_every_series(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    for n in range(2100):
        puppet.counter("c", labels={"n": str(n)})
    last = Puppet.start(server.sandbox, "zoo")
    last.add(last.counter("zebra", labels={"stripe": "white"}), 5)
    show(browser, server, "#held=1")
    assert "zebra" in browser.table("#counters")[0]["name"] and "zebra" in browser.text("#small-0")
    assert browser.evaluate(BYTES_FETCHED) < 200_000
    for text in "EBR", "z*", "{stripe=white}", "stripe=wh":
        browser.type("#filter", text)
        assert len(browser.table("#counters")) == 1, text
    browser.type("#filter", "c{n=")
    assert "no }" in browser.text("#metrics")
    browser.go(filter="", **{"sort.counters": "name", "page.counters": "0"})
    browser.click("#counters .pager a:last-child")
    assert "16 to 30 of 2,101" in browser.text("#counters .pager")


def test_the_overview_names_the_worst_app_and_its_most_stalled_thread(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("calm"))
    db = Puppet.start(server.sandbox, "db")
    for n in range(20):
        thread = db.thread(f"t{n}")
        thread.thread_set("worker", n)
        record(thread, "lock", "stall", 60 * MS if n == 18 else MS // 10)
    show(browser, server)
    assert re.fullmatch(
        r"db is worst off: worker 18, tid \d+ stalled: MMU 40.0 % in 100 ms.",
        browser.text("#overview .verdict"),
    )
    browser.click("#overview .verdict a")
    assert {
        "Longest stall": "60 ms",
        "Worst thread": "40.0 %",
    }.items() <= browser.tiles().items()
    worst = browser.table("#stalled")[0]
    assert worst["Thread"].startswith("worker 18,") and worst["Time stalled"] == "60 ms"

    puppet.signal(signal.SIGKILL)
    wait_until(lambda: server.status()["clients"] == 1, "its end")
    browser.click("h1 a")
    browser.wait_for("#overview .verdict", "app is worst off: 1 crash")
    wait_until(lambda: browser.table("#overview")[0]["App"] == "appended", "its mark as ended")
    browser.assert_sound()


def test_the_overview_names_a_phase_that_does_not_end(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    puppet.begin(puppet.phase("request"))
    wait_until(lambda: (server.row("get", "request")["oldest_open_ns"] or 0) > 1000 * MS)
    show(browser, server, "#held=1")
    assert "request has been open for" in browser.text("#overview .verdict")
    assert browser.table("#samplers")[0]["open"] == "1"


def test_a_missing_app_is_named_and_has_a_way_back(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("jobs"))
    show(browser, server, "?app=ap")
    assert 'There is no app "ap"' in browser.text("#notices")
    browser.click("#notices a")
    assert browser.each("#counters td.name") == ["jobs"]


def test_an_app_that_is_gone_is_still_in_the_past(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("calm"))
    gone = Puppet.start(server.sandbox, "gone")
    gone.add(gone.counter("jobs"), 3)
    gone.exit()
    ended = server.status()["time"]
    wait_until(lambda: server.status()["time"] > ended + 1.2)
    server.ask("forget", app="gone")
    wait_until(lambda: len(server.status()["apps"]) == 1)
    show(browser, server, "#held=1&app=gone&filter=jobs")
    assert 'There is no app "gone"' in browser.text("#notices")
    browser.go(range="1d")
    assert browser.each(".warning") == [] and browser.table("#counters")[0]["sum"] == "3"
    browser.go(app="", filter="")
    assert [row["App"] for row in browser.table("#overview")] == ["app", "goneended"]


def test_the_parameters_of_the_url_narrow_the_series(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    for name, pod in ("io.in", "a"), ("io.in", "b"), ("io.out", "a"), ("jobs", "a"):
        puppet.add(puppet.counter(name, labels={"pod": pod}))
    show(browser, server, "?match=io&exclude=io.out&without=pod&app=app")
    assert [(row["name"], row["sum"]) for row in browser.table("#counters")] == [("io.in", "2")]
    assert "narrowed by match=io" in browser.text("#notices")
    browser.go(filter="*[ns]")
    assert [row["name"] for row in browser.table("#counters")] == ["io.in"]
    browser.assert_sound()


def test_the_view_outlasts_renewals_and_a_reload(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    work(puppet)
    show(browser, server)
    browser.evaluate("scrollTo(0, 300)")
    before = browser.text("#freshness")
    wait_until(lambda: browser.text("#freshness") != before)
    assert browser.evaluate("scrollY") == 300
    browser.click("#theme")
    browser.type("#filter", "man")
    browser.open(browser.evaluate("location.href"))
    assert browser.evaluate("[filter.value, document.documentElement.dataset.theme]") == [
        "man",
        "dark",
    ]
    assert browser.each("#metrics td.name") == ["many"]


def test_the_keyboard_alone_reads_zooms_and_explains(
    browser: Browser, server: Daemon, puppet: Puppet
) -> None:
    def tab_to(selector: str) -> None:
        for _ in range(60):
            if browser.evaluate(f"document.activeElement.matches({json.dumps(selector)})"):
                return
            browser.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    collect(puppet, 4 * MS)
    show(browser, server, "#held=1")
    tab_to("#curve-plot")
    browser.press("ArrowLeft")
    browser.press("ArrowLeft")
    window = browser.text("#tip strong").removeprefix("Windows of ")
    browser.press("Enter")
    assert f"The worst {window}" in browser.text("#worst-window")
    tab_to("#timeline-plot")
    browser.press("-")
    assert "Fixed range" in browser.text("#freshness")
    tab_to(".dot")
    browser.press("Enter")
    assert "in the phase gc.pause.mark" in browser.text("#explain")


def test_it_reads_on_a_phone(browser: Browser, server: Daemon, puppet: Puppet) -> None:
    work(puppet)
    puppet.add(
        puppet.counter("a.rather.long.name.of.a.counter", labels={"zone": "what-tells-it-apart"})
    )
    show(browser, server, "#held=1", width=390)
    browser.assert_sound()
    assert not any(browser.each("td.name", "e.scrollWidth > e.clientWidth"))
    assert browser.each("#counters td:nth-child(3)", "e.getBoundingClientRect().right")[0] < 390
    browser.click("#timeline .dot")
    browser.assert_sound()


def test_names_stay_text(browser: Browser, server: Daemon) -> None:
    use_hostile_names(Puppet.start(server.sandbox, "<b>app</b>"))
    show(browser, server, "#held=1")
    assert_names_are_text(browser)
