"""What the tests of the live page and of the saved one share."""

from typing import Iterator

import pytest
from browser import Browser
from support import Puppet, PuppetThread, Sandbox, wait_until

MS = 1_000_000
HOSTILE = [
    "</script><script>window.hurt=1</script>",
    "<!--<script>",
    "\"'><img/src=x/onerror=window.hurt=1>",
    "&amp;`$&`@DATA@",
    "__proto__",
    "x" * 250,
]
HASTE = (
    "{ const wait = setTimeout; window.setTimeout = (f, ms) => wait(f, ms < 15000 ? ms / 10 : ms) }"
)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    """Its pages renew ten times as often as usual."""
    box = Sandbox()
    with box.cleanup:
        browser = Browser(box)
        browser.call("Page.addScriptToEvaluateOnNewDocument", source=HASTE)
        yield browser


def record(thread: PuppetThread, name: str, kind: str, length_ns: int) -> None:
    """Records a phase that lies within the process's life."""
    phase, start = thread.phase(name, kind), thread.now()
    wait_until(lambda: thread.now() > start + length_ns)
    thread.record(phase, start, start + length_ns)


def collect(puppet: Puppet, length_ns: int) -> None:
    """A pause, three quarters of which is marking."""
    pause, mark = puppet.phase("gc.pause", "pause"), puppet.phase("gc.pause.mark")
    start = puppet.now()
    wait_until(lambda: puppet.now() > start + length_ns)
    puppet.record(mark, start, start + length_ns * 3 // 4)
    puppet.record(pause, start, start + length_ns)


def work(puppet: Puppet) -> None:
    for name, n in ("few", 9), ("many", 1000), ("some", 80):
        puppet.add(puppet.counter(name), n)
    latency = puppet.sampler("latency", "ns")
    puppet.sample(latency, 100, times=99)
    puppet.sample(latency, 2 * MS)
    puppet.set(puppet.gauge("heap", "bytes"), 3 << 20)
    puppet.gauge("unset")
    for n in range(2):
        puppet.thread(f"w{n}").thread_set("worker", n)
        puppet.thread(f"w{n}").enter(puppet.state("run"))
    collect(puppet, 4 * MS)


def use_hostile_names(puppet: Puppet) -> None:
    for n, name in enumerate(HOSTILE):
        labels = {name: "</script>\u202e\n" + "y" * 3000}
        puppet.sample(puppet.sampler(name, name, name, labels), 2**63 - 1 if n % 2 else 0)
        puppet.thread(f"t{n}").thread_set(name, n, name)
        puppet.thread(f"t{n}").enter(puppet.state(name))
    record(puppet, "<i>pause</i>", "pause", MS)


def assert_names_are_text(browser: Browser) -> None:
    def assert_unharmed() -> None:
        assert browser.evaluate("window.hurt") is None
        assert browser.each("main img, main script, main i *, h1 a *, h2 b") == []
        assert "\u202e" not in browser.text("main")
        browser.assert_sound()

    names = [row["name"] for row in browser.table("#samplers")]
    assert set(HOSTILE) <= {name.partition("{")[0] for name in names}
    assert "\\u202e" in "".join(names) and set(HOSTILE) <= set(browser.each("#types th"))
    assert_unharmed()
    for link in browser.each("#samplers td.name a", "e.hash")[:3]:
        browser.evaluate(f"location.hash = {link!r}")
        browser.settle()
        assert browser.tiles()["count"] == "1"
        assert_unharmed()
