"""The HTML report, in a real browser."""

import itertools
import json
import re
from pathlib import Path
from typing import Iterator

import pytest
from browser import Browser
from support import Daemon, Puppet, Sandbox, built, wait_until

MS = 1_000_000
CURVE = "svg[aria-label^=MMU]"
TIMELINE = "svg[aria-label^=Length]"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    box = Sandbox()
    with box.cleanup:
        yield Browser(box)


def assert_sound(browser: Browser) -> None:
    drawn = browser.evaluate("header.innerHTML + main.innerHTML")
    assert not re.search(r'NaN|Infinity|undefined|\bnull\b|[^"]false\b|\[object', drawn)
    assert "needs JavaScript" not in drawn
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert browser.faults == []


def show(browser: Browser, sandbox: Sandbox, *command: str | Path) -> None:
    """Runs a command of statctl that writes report.html, and opens that."""
    sandbox.statctl(*command)
    page = sandbox.root / "report.html"
    browser.open(page)
    assert_sound(browser)
    assert [url for url in browser.requests if not url.startswith("data:")] == [page.as_uri()]


def show_daemon(browser: Browser, sandbox: Sandbox, *args: str) -> None:
    show(browser, sandbox, "report", "-o", "report.html", *args)


def show_file(browser: Browser, sandbox: Sandbox, lines: str) -> None:
    (sandbox.root / "pauses.csv").write_text("start,end\n" + lines)
    show(browser, sandbox, "mmu", "--file", "pauses.csv", "--html", "report.html")


def tiles(browser: Browser) -> dict[str, str]:
    return dict(zip(browser.each(".tile span"), browser.each(".tile b")))


def pause(puppet: Puppet, name: str, length_ns: int) -> None:
    """Records a pause that lies within the process's life."""
    phase, start = puppet.phase(name, "pause"), puppet.now()
    wait_until(lambda: puppet.now() > start + length_ns)
    puppet.record(phase, start, start + length_ns)


def work(daemon: Daemon, puppet: Puppet) -> None:
    for name, n in ("few", 9), ("many", 1000), ("some", 80):
        puppet.add(puppet.counter(name), n)
    latency = puppet.sampler("latency", "ns")
    puppet.sample(latency, 100, times=99)
    puppet.sample(latency, 2 * MS)
    puppet.set(puppet.gauge("heap", "bytes"), 3 << 20)
    puppet.gauge("unset")
    puppet.counter("steal.attempt")
    puppet.counter("steal.success")
    for n in range(2):
        puppet.thread(f"w{n}").thread_set("worker", n)
        puppet.thread(f"w{n}").enter(puppet.state("run"))
    pause(puppet, "gc.pause", 4 * MS)
    wait_until(lambda: any(p["rate"] for p in daemon.row("history", "many")["points"]))


def test_the_page_shows_the_figures(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    work(daemon, puppet)
    show_daemon(browser, sandbox, "--title", "A run")
    assert browser.text("h1") == "A run"
    expected = {"Pauses": "1", "Longest": "4 ms", "MMU 10 ms": "60.0 %", "MMU 100 ms": "96.0 %"}
    assert expected.items() <= tiles(browser).items()
    assert browser.each("#gauges td:nth-child(2)") == ["3 MiB", "\u2013"]
    assert re.search(r"gc\.pause\s+Length\s+4 ms", browser.hover(f"{TIMELINE} .pause"))
    assert re.search(r"10 ms\s+MMU\s+60.0 %", browser.hover(f"{CURVE} .dot.worst"))
    tip = browser.hover("[title^=worker] + .bar div")
    assert re.search(r"worker.*: run\s+Share.*Entries\s+2", tip, re.S)
    tip = browser.hover("svg[aria-label$=latency] .bin")
    assert re.search(r"100 ns\s+Samples\s+99\s+Share\s+99.0 %", tip)
    assert re.search(r"Rate\s+[\d,.]+/s", browser.hover("svg[aria-label='many over time']"))

    for order in ["many", "some", "few"], ["few", "some", "many"]:
        browser.click("#counters-1")
        assert [name for name in browser.each("#counters .text") if name in order] == order
    for horizon in "1s", "10s", "1m", "10m", "1h", "10h", "total":
        browser.click(f"#over-{horizon}")
        assert horizon == "total" or browser.text("#tables h2 small").endswith(horizon)
        assert_sound(browser)
    browser.click("#filter")
    browser.call("Input.insertText", text="MAN")
    assert browser.each("#tables td.text") == ["many"]

    browser.open(sandbox.root / "report.html", width=380)
    assert_sound(browser)


def test_joined_steps_keep_the_sum(browser: Browser, sandbox: Sandbox, daemon: Daemon) -> None:
    show_daemon(browser, sandbox)
    steps = [{"seconds": 6.0, "rate": 10.0}] * 9 + [
        {"seconds": 0.1 + n % 3 / 100, "rate": float(n * n)} for n in range(50)
    ]
    ends = itertools.accumulate(step["seconds"] for step in steps)
    history = json.dumps([{**step, "time": end} for step, end in zip(steps, ends)])
    row = "{name: 'x', kind: 'counter'}"
    points = browser.evaluate(f"report.history.set(seriesKey({row}), {history}); pointsOf({row})")
    assert 9 < len(points) < 15
    drawn = sum(point["rate"] * (point["to"] - point["from"]) for point in points)
    assert drawn == pytest.approx(sum(step["rate"] * step["seconds"] for step in steps))


def test_light_and_dark(browser: Browser, sandbox: Sandbox, daemon: Daemon) -> None:
    def is_dark() -> bool:
        colour = browser.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[1]) < 128

    for scheme in "dark", "light":
        browser.prefer(scheme)
        show_daemon(browser, sandbox)
        assert browser.text("main") == "Nothing has been measured."
        assert is_dark() == (scheme == "dark")
        browser.click("#theme")
        assert is_dark() != (scheme == "dark")


def test_names_stay_text(browser: Browser, sandbox: Sandbox, daemon: Daemon) -> None:
    names = [
        "</script><script>window.hurt=1</script>",
        "<!--<script>",
        "\"'><img/src=x/onerror=window.hurt=1>",
        "&amp;`$&`@DATA@",
        "__proto__",
        "constructor",
        "x" * 250,
    ]
    puppet = Puppet.start(sandbox, "<b>app</b>")
    for n, name in enumerate(names):
        labels = {name: "</script>\u202e\n" + "y" * 3000}
        puppet.sample(puppet.sampler(name, name, name, labels), 2**63 - 1 if n % 2 else 0)
        puppet.thread(f"t{n}").thread_set(name, n, name)
        puppet.thread(f"t{n}").enter(puppet.state(name))
    pause(puppet, "<i>pause</i>", MS)
    show_daemon(browser, sandbox, "--title", "</title>" + names[0])

    assert browser.evaluate("window.hurt") is None
    assert browser.each("main img, main script, h1 *, td *, h2 b, .legend i *") == []
    assert browser.text("h1") == "</title>" + names[0]
    assert set(names) <= set(browser.each("#states .legend span"))
    cells = browser.each("#samplers td.text")
    assert set(names) <= {cell.partition("{")[0] for cell in cells}
    assert "\\u202e" in "".join(cells) and "\u202e" not in browser.text("main")
    assert browser.hover(f"{TIMELINE} .pause").startswith("<i>pause</i>")


def test_a_process_that_has_not_paused(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    puppet.phase("gc.pause", "pause")
    show_daemon(browser, sandbox)
    assert {"Pauses": "0", "MMU 10 ms": "100.0 %"}.items() <= tiles(browser).items()
    assert "No pauses." in browser.text("#pauses") and browser.each(".window") == []


@pytest.mark.parametrize("line, mmu", [("5,5.004\n", "60.0 %"), ("5,5\n", "100.0 %")])
def test_a_file_with_one_pause(browser: Browser, sandbox: Sandbox, line: str, mmu: str) -> None:
    show_file(browser, sandbox, line)
    assert {"Pauses": "1", "MMU 10 ms": mmu}.items() <= tiles(browser).items()


def test_the_worst_window_is_marked(browser: Browser, sandbox: Sandbox) -> None:
    burst = "".join(f"{7 + n / 100:.3f},{7.005 + n / 100:.3f}\n" for n in range(10))
    show_file(browser, sandbox, "0,0.001\n2,2.008\n" + burst + "9.999,10\n")

    def marked() -> float:
        """The second that the mark stands at."""
        axis = browser.each(f"{TIMELINE} .axis", "[e.x1.baseVal.value, e.x2.baseVal.value]")[0]
        middle = browser.each(f"{TIMELINE} .window", "e.getBBox().x + e.getBBox().width / 2")[0]
        return float(10 * (middle - axis[0]) / (axis[1] - axis[0]))

    assert marked() == pytest.approx(2, abs=0.1) and "8 ms paused" in browser.text("#pauses")
    browser.click(f"{CURVE} .dot:nth-of-type(19)")
    assert browser.text(f"{TIMELINE} text.worst") == "worst 100 ms"
    assert marked() == pytest.approx(7.05, abs=0.1) and "50 ms paused" in browser.text("#pauses")

    browser.mouse("mousePressed", TIMELINE, 0.6)
    browser.mouse("mouseReleased", TIMELINE, 0.8)
    assert len(browser.each(f"{TIMELINE} .pause")) == 10
    assert_sound(browser)


def test_run_saves_a_page(browser: Browser, sandbox: Sandbox) -> None:
    script = b"main counter_new jobs %null %null\n"
    command = "run", "--html", "report.html", "--", built("tests/support/puppet")
    sandbox.statctl(*command, stdin=script)
    browser.open(sandbox.root / "report.html")
    assert browser.each("#counters td.text") == ["jobs"]
    assert_sound(browser)


def test_rows_left_out_are_owned_up_to(
    browser: Browser, sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    for n in range(2001):
        puppet.counter(f"c{n}")
    show_daemon(browser, sandbox)
    assert "Only the first 2,000 series" in browser.text(".warning")
    show_daemon(browser, sandbox, "c19*")
    assert browser.each(".warning") == []
    browser.click("#tables .more")
    assert len(browser.each("#counters td.text")) == 111


def test_the_live_page_follows_the_daemon(
    browser: Browser, sandbox: Sandbox, puppet: Puppet
) -> None:
    daemon = Daemon(sandbox, args=["--http", "127.0.0.1:0"]).start()
    counter = puppet.counter("jobs")
    haste = "{ const wait = setTimeout; window.setTimeout = (call, ms) => wait(call, ms / 50) }"
    script = browser.call("Page.addScriptToEvaluateOnNewDocument", source=haste)
    sandbox.cleanup.callback(browser.call, "Page.removeScriptToEvaluateOnNewDocument", **script)
    browser.open(f"http://{daemon.status()['http']}/")
    browser.each("#over-total", "e.click()")
    assert browser.each("#counters td:nth-child(2)") == ["0"]
    puppet.add(counter, 7)
    wait_until(lambda: browser.each("#counters td:nth-child(2)") == ["7"])
    assert_sound(browser)

    daemon.stop()
    wait_until(lambda: "does not answer" in browser.text(".warning"))
    browser.open("about:blank")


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
