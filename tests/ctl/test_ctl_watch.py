"""statctl watch."""

import json
import re
import signal
from typing import Any, Callable

import pytest
from ctl_support import Terminal, records, start_server, statctl
from support import Daemon, Puppet, Sandbox, wait_until
from support.sandbox import Process

Rows = dict[str, Any]


def watch(sandbox: Sandbox, *args: str) -> Process:
    return sandbox.spawn([statctl(), "watch", "--interval", "30ms", *args])


def read_until(process: Process, condition: Callable[[Rows], bool]) -> list[Rows]:
    seen: list[Rows] = []
    while not (seen and condition(seen[-1])):
        seen.append({row["name"]: row for row in json.loads(process.readline())["rows"]})
    return seen


def total(rows: Rows) -> int:
    return int(rows["c"]["over"]["total"]["sum"])


def test_a_line_for_each_interval(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    puppet.set(puppet.gauge("g", "bytes"), 2048)
    heading, *lines = watch(sandbox, "--count", "3").wait().out.splitlines()
    assert heading.split() == ["TIME", "c:rate", "g:value"] and len(lines) == 3
    assert all(re.fullmatch(r"\d\d:\d\d:\d\d\.\d \S+ +0/s +2 KiB", line) for line in lines)
    rows = records(watch(sandbox, "--count", "2", "--csv").wait().out)
    assert [(row["c:rate"], row["g:value"]) for row in rows] == [("0", "2048")] * 2
    over = watch(sandbox, "-c", "2", "--csv", "--long", "--fields", "sum", "--over", "total", "c")
    assert [(row["name"], row["sum"]) for row in records(over.wait().out)] == [("c", "5")] * 2
    assert "any of those fields" in watch(sandbox, "-c", "1", "--fields", "p99").wait().err


def test_the_daemons_own_series_show_only_when_named(sandbox: Sandbox) -> None:
    daemon, puppet = Daemon(sandbox, os_series=True).start(), Puppet.start(sandbox)
    puppet.add(puppet.counter("os.mine"))
    wait_until(lambda: daemon.rows("get", "os.cpu"))
    for args, name in ([], "os.mine"), (["-x", "other"], "os.mine"), (["os.cpu"], "os.cpu"):
        heading = watch(sandbox, "--count", "1", *args).wait().out.splitlines()[0]
        assert heading.split() == ["TIME", f"{name}:rate"]


def test_a_field_that_an_interval_lacks_is_named(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    puppet.level("queue")
    err = watch(sandbox, "-c", "2", "--fields", "max,value").wait().err
    assert err.count("max: no series") == 1 and "need --over" in err
    assert watch(sandbox, "-c", "1", "--fields", "max", "--over", "1s").wait().err == ""


def test_each_write_is_in_one_interval(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("c")
    puppet.add(counter, 1000)
    process = watch(sandbox, "--json")
    seen = read_until(process, bool)
    writer = puppet.thread("writer")
    writer.spin("add", counter, 1, gap_ns=100_000)
    for _ in range(3):
        seen += read_until(process, lambda rows: total(rows) > total(seen[-1]))
    writes = writer.halt()
    seen += read_until(process, lambda rows: total(rows) == 1000 + writes)
    assert sum(rows["c"]["over"]["interval"]["sum"] for rows in seen) == writes
    process.signal(signal.SIGINT)
    assert process.wait().status == 0


def test_a_client_that_restarts(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    puppet.set(puppet.gauge("g"), 100)
    process = watch(sandbox, "--json")
    seen = read_until(process, bool)
    puppet.kill()
    successor = Puppet.start(sandbox)
    successor.set(successor.gauge("g"), 1)
    successor.add(successor.counter("c"), 2)
    seen += read_until(process, lambda rows: total(rows) == 7)
    assert seen[-1]["g"]["value"] == 1
    assert list(map(total, seen)) == sorted(map(total, seen))
    assert sum(rows["c"]["over"]["interval"]["sum"] for rows in seen) == 2


def test_a_daemon_that_restarts(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("c")
    puppet.add(counter, 5)
    process = watch(sandbox, "--json")
    read_until(process, bool)
    daemon.kill()
    wait_until(lambda: "trying to reconnect" in process.log(), "watch to say so")
    puppet.add(counter, 1000)
    daemon.start()
    after = read_until(process, lambda rows: total(rows) == 1005)[-1]
    interval = after["c"]["over"]["interval"]
    assert interval["sum"] == 1000 and interval["rate"] == pytest.approx(1000 / interval["seconds"])
    assert "the daemon is back" in process.log()
    daemon.kill()
    wait_until(lambda: process.log().count("trying to reconnect") == 2, "watch to say so again")
    process.signal(signal.SIGTERM)
    assert process.wait().status == 1


@pytest.mark.parametrize("by", ["app", "process", "thread"])
def test_lines_add_up_through_restarts_and_resets(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet, by: str
) -> None:
    counter, sampler = puppet.counter("c"), puppet.sampler("s")
    sums = {"c": 0, "s": 0}

    def write() -> None:
        puppet.add(counter, 1000)
        puppet.sample(sampler, 250, times=4)

    def read_up_to(amount: int) -> None:
        while min(sums.values()) < amount:
            (line,) = records(heading + process.readline())
            sums[line["name"]] += int(line["sum"])
        assert sums == {"c": amount, "s": amount}

    write()
    process = watch(sandbox, "--fields", "sum", "--csv", "--long", "--by", by)
    heading = process.readline().rstrip("\n") + "\n"
    for number, leave in enumerate([daemon.stop, daemon.kill]):
        write()
        leave()
        write()
        daemon.start()
        read_up_to(2000 * (number + 1))
    process.signal(signal.SIGSTOP)
    write()
    daemon.ask("reset", "*")
    write()
    process.signal(signal.SIGCONT)
    read_up_to(6000)


def test_new_series_get_new_headings(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    process = watch(sandbox)
    wait_until(lambda: "no series yet" in process.log(), "the notice")
    puppet.counter("a")
    assert process.readline().split() == ["TIME", "a:rate"]
    puppet.counter("b")
    heading = wait_until(lambda: "TIME" in (line := process.readline()) and line, "headings")
    assert str(heading).split() == ["TIME", "a:rate", "b:rate"]


def test_many_series_get_a_line_each_on_a_terminal(sandbox: Sandbox, daemon: Daemon) -> None:
    start_server(sandbox, daemon)
    shown = Terminal(sandbox, "watch", "gc", "-i", "30ms", "-c", "1", NO_COLOR="1").finish()
    assert [line.split()[0] for line in shown.splitlines()[2:]] == [
        "gc.heap",
        "gc.pause",
        "gc.pause.mark",
    ]


def test_it_ends_quietly_when_its_reader_does(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn([statctl(), "watch", "--interval", "1h"])
    assert process.popen.stdout
    process.popen.stdout.close()
    wait_until(lambda: not process.alive(), "watch to end")
    assert (process.popen.returncode, process.log()) == (0, "")


def test_json_marks_the_interval_of_a_reset(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("n"), 5)
    watch = sandbox.spawn([statctl(), "watch", "n", "--json", "-i", "10ms"])

    def next_over() -> Rows:
        return dict(json.loads(watch.readline())["rows"][0]["over"])

    assert "missing" not in next_over()["interval"]
    daemon.ask("reset", "n")
    while (over := next_over())["total"]["sum"] != 0:
        pass
    assert over["interval"]["missing"] == "reset" and "missing" not in next_over()["interval"]
