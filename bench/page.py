"""The live page of a large app, in Chromium: how soon it is drawn, and what a renewal costs."""

import json
import shutil
import subprocess
import urllib.parse

from devtools import PIPES, Tab, flags
from figures import Figure
from rig import PATIENCE, BenchError, Daemon, Options, Rig, Tables, read_line, wait_until

# Notes when the page was first drawn in full, in ms since it was asked for.
STOPWATCH = """new MutationObserver(() => {
    if (!document.body.hasAttribute('aria-busy')) window.drawnAt ??= performance.now();
}).observe(document, {subtree: true, attributeFilter: ['aria-busy']})"""
BYTES = "sumOf(performance.getEntriesByType('resource'), entry => entry.decodedBodySize)"


def start_browser(rig: Rig, program: str) -> Tab:
    home = {"HOME": str(rig.root), "TMPDIR": str(rig.root)}
    process = rig.spawn([*PIPES, program, *flags(rig.root)], home, stderr=subprocess.DEVNULL)
    assert process.stdin and process.stdout
    tab = Tab(process.stdin, process.stdout, PATIENCE)
    tab.call("Page.addScriptToEvaluateOnNewDocument", source=STOPWATCH)
    return tab


def load(tab: Tab, url: str) -> tuple[float, float]:
    """The ms until it is drawn, and the KB that it asked for, as each renewal does."""
    tab.call("Page.navigate", url="about:blank")
    tab.call("Page.navigate", url=url)
    wait_until(lambda: tab.evaluate("window.drawnAt") or tab.faults, "the page")
    if tab.faults or not tab.evaluate("document.querySelector('td') !== null"):
        raise BenchError(f"the page {url} is not whole: {tab.faults}")
    return tab.evaluate("drawnAt"), tab.evaluate(BYTES) / 1000


def page(options: Options) -> Tables:
    """the live page of 100,000 series and 2,000 threads"""
    counters, samplers, threads = options.pick((98_000, 2000, 2000), (980, 20, 20))
    title = f"The page: {counters + samplers:,} busy series, {threads:,} threads"
    program = shutil.which("chromium-browser") or shutil.which("chromium")
    if not program:
        yield title, [Figure("all", "", [], note="needs Chromium")]
        return
    figures = []
    with Rig(options) as rig:
        daemon = Daemon(rig, "http.listen=127.0.0.1:0")
        argv = [str(rig.build / "bench/page_load"), str(counters), str(samplers), str(threads)]
        if not read_line(rig.spawn(argv, {"STATD_MAX_SERIES": "120000"})):
            raise BenchError("bench/page_load did not start")
        tab = start_browser(rig, program)
        wait_until(lambda: daemon.total("gc") >= 5, "some seconds of history")
        status = daemon.ask("status")
        if status["series"] < counters + samplers:
            raise BenchError(f"the daemon has only {status['series']} series")
        sampler = ["large", status["apps"][0]["uid"], "latency", "sampler", [["id", "7"]]]
        views: dict[str, dict[str, str]] = {
            "the app": {},
            "a search": {"filter": "id=97"},
            "a heat map": {"series": json.dumps(sampler)},
            "the app in a past range": {"range": f"{status['time'] - 60}_{status['time']}"},
        }
        for name, view in views.items():
            url = f"http://{status['http']}/#{urllib.parse.urlencode({**view, 'held': 1})}"
            ms, kb = zip(*(load(tab, url) for _ in range(options.pick(3, 1))))
            target = None if "range" in view else 1000  # The past of each series is read.
            figures.append(Figure(f"{name}: drawn after", "ms", ms, at_most=target))
            figures.append(Figure(f"{name}: a renewal", "KB", kb, at_most=200))
    yield title, figures
