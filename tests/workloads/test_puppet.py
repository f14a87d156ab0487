"""The puppet's own commands, on which other tests rely, and what they show of threads."""

import errno

import pytest
from support import Daemon, Puppet, PuppetError, Sandbox, User, needs_root


def test_a_spinning_thread_tells_how_often_it_wrote(daemon: Daemon, puppet: Puppet) -> None:
    thread = puppet.thread("spinner")
    thread.spin("add", puppet.counter("turns"), 3)
    assert daemon.total("turns")["sum"] > 0
    turns = thread.halt()
    thread.join()
    assert daemon.total("turns")["sum"] == 3 * turns


def test_a_child_takes_its_own_orders(daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("jobs")
    puppet.thread("worker").add(counter, 1)
    child = puppet.fork()
    child.thread("worker").add(counter, 20)
    child.exit()
    rows = daemon.rows("get", "jobs", by="process")
    assert {row["pid"]: row["over"]["total"]["sum"] for row in rows} == {
        puppet.pid: 1,
        child.pid: 20,
    }


def test_any_text_and_any_error_come_through(daemon: Daemon, puppet: Puppet) -> None:
    labels = {"a": "two words\n100%", "b": "%null"}
    puppet.add(puppet.counter("odd", labels=labels))
    assert daemon.row("get", "odd")["labels"] == labels
    with pytest.raises(PuppetError, match="space") as failure:
        puppet.counter("two words")
    assert failure.value.errno == errno.EINVAL


@needs_root
def test_it_runs_as_another_user(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon, other = Daemon(sandbox).start(), Puppet.start(sandbox, user=User(60001))
    other.add(other.counter("theirs"))
    assert daemon.row("get", "theirs", caller=User(60001))["uid"] == 60001


def test_a_thread_shows_its_latest_type_and_id_whenever_it_was_harvested(
    daemon: Daemon, puppet: Puppet
) -> None:
    puppet.enter(puppet.state("busy"))
    for type, id in ("worker", 1), ("worker", 2), ("helper", 2):
        daemon.rows("states")
        puppet.thread_set(type, id)
        live = [(row["type"], row["id"]) for row in daemon.rows("states") if row["alive"]]
        assert live == [(type, id)]
