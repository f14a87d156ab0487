"""statctl top, as a user sees it."""

import re
import signal

import pytest
from support import Daemon, Puppet, Sandbox, wait_until
from terminal import HAS_CURSES, Top

MS = 1_000_000
COLOUR = re.compile(r"\x1b\[(\d+;)*3[0-7][;m]")


def work(puppet: Puppet) -> None:
    for name, n in ("few", 9), ("many", 1000), ("some", 80):
        puppet.add(puppet.counter(name), n)
    puppet.sample(puppet.sampler("latency", "ns"), 100, times=5)
    for n, state in enumerate(["run", "sleep"]):
        worker = puppet.thread(f"w{n}")
        worker.thread_set("worker", n)
        worker.enter(puppet.state(state))
        worker.add(puppet.counter("tasks"), 10 + n)
    phase, start = puppet.phase("gc.pause", "pause"), puppet.now()
    wait_until(lambda: puppet.now() > start + 4 * MS)
    puppet.record(phase, start, start + 4 * MS)


def test_the_panes_show_the_figures(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    work(puppet)
    top = Top(sandbox, "--over", "total")
    top.shows(
        r"worker 0 .* run .*\u2588{20}",
        r"worker 1 .* sleep .*\u2588{20}",
        r"^app +1 +4(\.0+)? ms .* 60\.0 % .* 96\.0 %",
        r"^many +1,000 +[\d,.]+/s .*[\u2581-\u2588]",
        r"^latency +5 .*( 100 ns +){5}",
    )
    assert COLOUR.search(top.screen(attributes=True))
    top.press("?")
    top.shows("reverse the order", "MMU is the least share", but_not="latency")
    top.press("x", "q")
    top.shows("exit 0", "restored", but_not="Metrics")


def test_stalls_and_open_pauses(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    worker = puppet.thread("w")
    worker.thread_set("worker", 0)
    stall, start = worker.phase("alloc.wait", "stall"), worker.now()
    wait_until(lambda: worker.now() > start + 4 * MS)
    worker.record(stall, start, start + 4 * MS)
    top = Top(sandbox, "--over", "total")
    top.shows(r"^app +0 .* 100\.0 %.*\napp: worst thread .* 0\.0 % .* 60\.0 % .* 96\.0 %")
    worker.begin(worker.phase("gc", "pause"))
    top.shows(rf"MMU .* pause gc has been open for .*\({worker.tid()}\)")


def test_the_mmu_of_one_type(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    work(puppet)
    Top(sandbox, "--type", "worker").shows("MMU +by type", r"^app worker +1 ")


def test_phases_form_a_tree(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    end = puppet.now()
    for op in "get", "put":
        puppet.record(puppet.phase("req", labels={"op": op}), end - 4000, end)
    puppet.record(puppet.phase("req.exec"), end - 2000, end)
    puppet.counter("req-count")
    top = Top(sandbox, "--over", "total")
    top.shows("OF PARENT", r'^req{op="put"} .*\n\u2514\u2500 req.exec .* 25\.0 %')
    top.press("s")
    top.shows(r"^req.exec .* 25\.0 %")


@pytest.mark.parametrize("args", ["--over 1s,1m", "--over all", "--over 1m --by thread", "--json"])
def test_options_that_it_could_not_obey(sandbox: Sandbox, args: str) -> None:
    result = sandbox.statctl("top", *args.split(), status=2)
    assert args.split()[0] in result.err


def test_sort_filter_and_pause(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    work(puppet)
    top = Top(sandbox, "--over", "total")
    top.shows(r"(?s)^few.*^many.*^some")
    top.press("s")
    top.shows("VALUE v", r"(?s)^many.*^some.*^few")
    top.press("r")
    top.shows(r"VALUE \^", r"(?s)^few.*^some.*^many")
    top.press("/", "M", "A", "q", "BSpace", "Enter")
    top.shows("/MA", "^many", but_not="^few|Filter:")
    top.press("Escape")
    top.shows("^few")

    top.press("Space")
    frozen = top.shows("PAUSED ", r"^many +1,000 ", r"\A.*PAUSED")
    puppet.add(puppet.counter("many"), 1)
    uptime = daemon.status()["uptime"]
    wait_until(lambda: float(daemon.status()["uptime"]) > float(uptime) + 0.3)
    assert top.screen() == frozen
    top.press("Space")
    top.shows(r"^many +1,001 ")


def test_horizons_levels_and_the_way_down(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    work(puppet)
    other = Puppet.start(sandbox, "zoo")
    other.add(other.counter("tasks"), 99)
    top = Top(sandbox, "tasks")
    top.shows("Metrics +by app, 10s")
    top.press("o")
    top.shows("Metrics +by app, 1m", "Threads +by thread, 10s")
    top.press("O", "O", "O")
    top.shows("Metrics +by app, total", "^app: tasks +21 ", "^zoo: tasks +99 ")
    top.press("B", "B")
    top.shows("Metrics +by type", "^app worker: tasks +21 ")
    top.press("b", "b")
    top.shows("^app: tasks +21 ")

    top.press("Enter")
    top.shows("> app app", "Metrics +by process", rf"^{puppet.pid}: tasks +21 ", but_not="zoo:")
    top.press("Enter")
    top.shows(f"> pid {puppet.pid}", "^worker 0 .*: tasks +10 ", "^worker 1 .*: tasks +11 ")
    top.press("End", "Enter")
    top.shows(f"> tid {puppet.thread('w1').tid()}", ": tasks +11 ", but_not="worker 0")
    top.press("Left", "Left", "Left")
    top.shows("Metrics +by app", "^zoo: tasks +99 ")


def test_it_follows_resizes_and_scrolls(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    work(puppet)
    for n in range(100):
        puppet.counter(f"z{n:02}")
    top = Top(sandbox, "--over", "total")
    top.shows("P99.9", "of 106")
    for size in (1, 1), (10, 3), (3, 12), (30, 11):
        top.resize(*size)
        top.press("Down", "Tab", "Tab", "Tab", "?", "x")
    top.resize(60, 14)
    top.shows("RATE", "Threads", but_not="P99.9")
    top.press("End")
    top.shows("^z99", "-106 of 106")
    top.resize(200, 112)
    top.press("z")
    top.shows("^few", "^z99", "P99.9", but_not="Threads")
    top.press("C-c")
    top.shows("exit 0", "restored")


def test_it_outlasts_the_daemon(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("jobs")
    puppet.add(counter, 5)
    top = Top(sandbox, "--over", "total")
    top.shows("^jobs +5 ")
    daemon.kill()
    top.shows("Waiting for the daemon", but_not="jobs")
    puppet.add(counter, 2)
    daemon.start()
    top.shows("^jobs +7 ", but_not="Waiting")
    daemon.signal(signal.SIGSTOP)
    top.shows("NO ANSWER")
    top.press("q")
    top.shows("exit 0")


@pytest.mark.parametrize("env", ["NO_COLOR=1", "LC_ALL=C NO_COLOR=1", "TERM=vt100 LC_ALL=C"])
def test_plain_terminals(sandbox: Sandbox, daemon: Daemon, puppet: Puppet, env: str) -> None:
    work(puppet)
    puppet.counter("caf\u00e9", labels={"k": "\x1b[31m\u202e"})
    top = Top(sandbox, "--over", "total", env=env)
    screen = top.shows(r"worker 0 .*(\S)\1{19}", r"worker 1 .*(\S)\1{19}", r"^caf.*\[31m\\u202e")
    assert len(set(re.findall(r"worker \d .*(\S)\1{19}", screen))) == 2
    assert screen.isascii() == ("LC_ALL=C" in env)
    assert not COLOUR.search(top.screen(attributes=True))


def test_it_says_why_it_cannot_start(sandbox: Sandbox) -> None:
    message = "needs a terminal" if HAS_CURSES else "without ncursesw"
    assert message in sandbox.statctl("top", status=1).err
    top = Top(sandbox)
    top.shows("exit 1", "restored")
    assert str(sandbox.dir) in top.errors.read_text()


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw(sandbox: Sandbox, daemon: Daemon, name: str) -> None:
    top = Top(sandbox, env=f"TERM={name}")
    top.shows("exit 1", "restored")
    assert f"TERM={name}" in top.errors.read_text()


def test_a_row_far_down_gets_its_history(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    for i in range(300):
        puppet.add(puppet.counter("c", labels={"n": f'"{i:03}'}), 1)
    top = Top(sandbox, "--over", "total")
    top.shows(r'^c{n="\\"000"} .*[\u2581-\u2588]')
    top.press("End")
    top.shows(r'^c{n="\\"299"} .*[\u2581-\u2588]')


def test_from_a_metric_to_its_worst_samples_and_into_one(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    request, inner = puppet.phase("req"), puppet.phase("req.exec")
    whole = puppet.begin(request)
    puppet.end(puppet.begin(inner))
    puppet.end_tagged(whole, 4711)
    puppet.begin(request)
    top = Top(sandbox, "--over", "total")
    top.shows("OPEN +OLDEST", "^req ")
    top.press("w")
    top.shows("Worst samples", r" req .* 4711", but_not="Metrics")
    top.press("Enter")
    top.shows("tag 4711", "^phase +req.exec ", "^Main cause: ")
    top.press("Left", "Left")
    top.shows("Metrics")
