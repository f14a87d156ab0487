"""A counter in /metrics keeps rising, or starts again from 0. It never falls part of the way."""

import shutil

import pytest
from scraping import Server
from support import Puppet, Sandbox, wait_until

SUMMED = "?without=pod"
SHORT_RETENTION = "[retention]\nended = 1ms\nseries = 1ms\n"


def start_pod(sandbox: Sandbox, pod: str, jobs: int) -> Puppet:
    puppet = Puppet.start(sandbox)
    puppet.add(puppet.counter("jobs", labels={"pod": pod}), jobs)
    puppet.sample(puppet.sampler("size", labels={"pod": pod}), 5, jobs)
    puppet.set(puppet.gauge("load", labels={"pod": pod}), jobs)
    return puppet


def totals(server: Server, query: str = "") -> tuple[float, float]:
    metrics = server.scrape(query)
    return metrics.value("jobs_total"), metrics.value("size_count")


def drops(server: Server) -> tuple[float, float]:
    metrics, cause = server.scrape(), "value_out_of_range"
    of_app = metrics.value("statd_app_dropped_total", cause=cause)
    return of_app, metrics.value("statd_dropped_total", cause=cause)


def test_a_sum_keeps_what_has_expired_or_been_forgotten(sandbox: Sandbox) -> None:
    server = Server(sandbox, SHORT_RETENTION)
    pods = [start_pod(sandbox, pod, jobs) for pod, jobs in (("a", 1), ("b", 10), ("c", 100))]
    assert totals(server, SUMMED) == (111, 111)
    pods[1].exit()
    wait_until(lambda: len(server.rows("get", "jobs")) == 2)
    server.ask("forget", '*{pod="c"}')
    assert server.scrape(SUMMED).value("load") == 1
    for _ in range(2):
        assert totals(server, SUMMED) == (111, 111)
        assert totals(server) == (1, 1)
        server.restart()
    pods[0].exit()
    wait_until(lambda: not server.scrape(SUMMED).find("jobs_total"))


def test_a_sum_starts_from_zero_when_too_many_have_expired(sandbox: Sandbox) -> None:
    server = Server(sandbox, SHORT_RETENTION)
    stays, goes = start_pod(sandbox, "a", 7), Puppet.start(sandbox)
    for pod in range(1100):
        goes.add(goes.counter("jobs", labels={"pod": str(pod)}))
    assert totals(server, SUMMED) == (1107, 7)
    goes.exit()
    wait_until(lambda: len(server.rows("get", "jobs", over="total")) == 1)
    assert totals(server, SUMMED) == (0, 0) and totals(server) == (7, 7)
    stays.add(stays.counter("jobs", labels={"pod": "a"}), 2)
    assert totals(server, SUMMED) == (2, 0)


@pytest.mark.parametrize("checkpoint", ["made", "not made"])
def test_counters_start_from_zero_after_a_power_cut(sandbox: Sandbox, checkpoint: str) -> None:
    server = Server(sandbox)
    server.stop()
    server.args += ["--state-dir", sandbox.root / "state"]
    puppet = start_pod(sandbox, "a", 100)
    puppet.sample(puppet.sampler("size", labels={"pod": "a"}), 2**63)
    server.start()
    assert drops(server) == (1, 1)
    server.stop()
    obstacle = sandbox.root / "state/statd.db.next"
    if checkpoint == "not made":
        obstacle.mkdir()  # So the store stays as the clean stop left it.
    server.start()
    if checkpoint == "made":
        wait_until(lambda: server.status()["harvest"]["checkpoint_age_ns"], "the checkpoint")
    puppet.add(puppet.counter("jobs", labels={"pod": "a"}), 20)
    assert totals(server) == (120, 100)

    server.kill()
    if checkpoint == "not made":
        obstacle.rmdir()
    puppet.kill()
    shutil.rmtree(sandbox.dir)
    server.start()
    assert totals(server) == drops(server) == (0, 0) and server.status()["lost"]
    start_pod(sandbox, "a", 3)
    server.restart()
    assert totals(server) == (3, 3) and server.total("jobs")["sum"] == 103


def test_counters_start_from_zero_after_an_older_store_is_put_back(sandbox: Sandbox) -> None:
    server, puppet = Server(sandbox), start_pod(sandbox, "a", 100)
    store, older = sandbox.dir / "state/statd.db", sandbox.root / "older"
    server.stop()
    shutil.copyfile(store, older)
    server.start()
    puppet.add(puppet.counter("jobs", labels={"pod": "a"}), 20)
    assert totals(server) == (120, 100)

    server.stop()
    shutil.copyfile(older, store)
    server.start()
    assert totals(server) == (0, 0) and server.status()["lost"]


def test_counters_start_from_zero_after_a_restored_backup(sandbox: Sandbox) -> None:
    server, puppet = Server(sandbox), start_pod(sandbox, "a", 100)
    assert totals(server, SUMMED) == (100, 100)
    sandbox.statctl("backup", sandbox.root / "backup")
    jobs = puppet.counter("jobs", labels={"pod": "a"})
    puppet.add(jobs, 20)
    assert totals(server) == (120, 100)

    server.stop()
    shutil.copyfile(sandbox.root / "backup", sandbox.dir / "state/statd.db")
    server.start()
    assert totals(server) == totals(server, SUMMED) == (0, 0)
    puppet.add(jobs, 3)
    assert totals(server) == totals(server, SUMMED) == (3, 0)
