"""OTLP push, to a collector of ours that decodes with OpenTelemetry's own schema."""

import random
import signal
import socket
import ssl
import threading

import pytest
from collector import Answer, Collector, attributes
from support import Daemon, Puppet, Sandbox, User, built, need, needs_root, wait_until

SECRET = "Bearer 5ecret"


@pytest.fixture
def collector(sandbox: Sandbox) -> Collector:
    return Collector(sandbox)


def start(sandbox: Sandbox, url: str, more: str = "") -> Daemon:
    config = f"[otlp]\nendpoint = {url}\ninterval = 100ms\n{more}"
    return Daemon(sandbox, config, env={"no_proxy": "*"}).start()


def wait_for_warning(daemon: Daemon, text: str) -> None:
    wait_until(lambda: text in str(daemon.status()["warnings"]), text)


def test_sums_gauges_and_histograms_arrive_whole(
    sandbox: Sandbox, collector: Collector, puppet: Puppet
) -> None:
    values = sorted(int(random.Random(i).lognormvariate(14, 1)) for i in range(300))
    puppet.add(puppet.counter("net.sent", "bytes", "Sent", {"peer": 'a "b" é'}), 2**60 + 1)
    puppet.set(puppet.gauge("heat", "degrees"), 36.5)
    sampler = puppet.sampler("wait", "ns")
    for value in [0, *values]:
        puppet.sample(sampler, value)
    start(sandbox, collector.url)
    push = collector.next(b"wait")
    assert (push.path, push.headers["Content-Type"]) == ("/v1/metrics", "application/x-protobuf")
    metrics = collector.decode(push)

    sent = metrics["net.sent"]
    (point,) = sent["sum"].pop("dataPoints")
    assert (sent["unit"], sent["description"]) == ("By", "Sent")
    assert sent["sum"] == {
        "aggregationTemporality": "AGGREGATION_TEMPORALITY_CUMULATIVE",
        "isMonotonic": True,
    }
    assert (attributes(point), int(point["asInt"])) == ({"peer": 'a "b" é'}, 2**60 + 1)
    assert 0 < int(point["startTimeUnixNano"]) < int(point["timeUnixNano"])
    assert (sent["resource"]["service.name"], sent["resource"]["host.name"]) == (
        "app",
        socket.gethostname(),
    )
    assert metrics["heat"]["unit"] == "{degrees}"
    assert metrics["heat"]["gauge"]["dataPoints"][0]["asDouble"] == 36.5

    (point,) = metrics["wait"]["exponentialHistogram"]["dataPoints"]
    assert [point[key] for key in ("count", "sum", "zeroCount")] == ["301", sum(values), "1"]
    middles = [
        2 ** ((point["positive"]["offset"] + i + 0.5) / 2 ** point["scale"])
        for i, count in enumerate(point["positive"]["bucketCounts"])
        for _ in range(int(count))
    ]
    assert middles == pytest.approx(values, rel=0.0135)


def test_values_go_on_from_one_start_through_a_reset_and_a_restart(
    sandbox: Sandbox, collector: Collector, puppet: Puppet
) -> None:
    counter = puppet.counter("jobs")
    puppet.add(counter, 5)
    daemon = start(sandbox, collector.url)
    (first,) = collector.decode(collector.next(b"jobs"))["jobs"]["sum"]["dataPoints"]
    daemon.ask("reset", "jobs")
    daemon.restart(kill=True)
    puppet.add(counter, 2)
    puppet.add(puppet.counter("marker"))
    collector.next(b"marker")  # Its rows may be of two ticks.
    (last,) = collector.decode(collector.next(b"marker"))["jobs"]["sum"]["dataPoints"]
    assert (first["asInt"], last["asInt"]) == ("5", "7")
    assert last["startTimeUnixNano"] == first["startTimeUnixNano"]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed_however_short_the_interval(
    sandbox: Sandbox, collector: Collector, status: int
) -> None:
    answers = [Answer(status, {"Retry-After": "1"})]
    collector.answer = lambda _: answers.pop() if answers else Answer()
    daemon = start(sandbox, collector.url)
    refused, again = collector.next(), collector.next()
    assert again.time - refused.time >= 1
    wait_until(lambda: not daemon.status()["warnings"], "the warning to go")
    assert f"it answered {status}" in daemon.log()


@pytest.mark.parametrize("status, is_retried", [(502, True), (400, False), (500, False)])
def test_only_a_passing_error_is_retried(
    sandbox: Sandbox, collector: Collector, status: int, is_retried: bool
) -> None:
    collector.answer = lambda _: Answer(status)
    config = f"[otlp]\nendpoint = {collector.url}\ninterval = 1s\n"
    Daemon(sandbox, config, env={"no_proxy": "*"}).start()
    # A new round has new times in it. A slow machine may begin one before a retry is due.
    bodies = [collector.next().body for _ in range(2)]
    while is_retried and bodies[-1] != bodies[-2] and len(bodies) < 4:
        bodies.append(collector.next().body)
    assert (bodies[-1] == bodies[-2]) == is_retried


def test_rejected_points_are_counted(sandbox: Sandbox, collector: Collector) -> None:
    answers = [Answer(body=b"\x0a\x0b\x08\x03\x12\x07too old")]
    collector.answer = lambda _: answers.pop() if answers else Answer()
    daemon = start(sandbox, collector.url)
    assert len({collector.next().body for _ in range(3)}) == 3
    assert daemon.status()["dropped"]["otlp_points"] == 3
    assert "rejected some points: too old" in daemon.log()


def test_requests_shrink_until_the_collector_takes_them(
    sandbox: Sandbox, collector: Collector, puppet: Puppet
) -> None:
    for i in range(300):
        puppet.add(puppet.counter("many", labels={"id": f"<{i:0200}>"}))
    collector.answer = lambda push: Answer(413 if len(push.body) > 20_000 else 200)
    daemon = start(sandbox, collector.url)
    wanted = {b"<%0200d>" % i for i in range(300)}
    for _ in range(100):
        body = collector.next().body
        wanted -= {label for label in wanted if len(body) <= 20_000 and label in body}
        if not wanted:
            break
    assert not wanted and daemon.status()["dropped"]["otlp_points"] >= 300


def test_a_silent_collector_holds_up_no_answer_and_no_stop(
    sandbox: Sandbox, collector: Collector, puppet: Puppet
) -> None:
    released = threading.Event()
    sandbox.cleanup.callback(released.set)
    collector.answer = lambda _: Answer(200 if released.wait() else 500)
    daemon = start(sandbox, collector.url)
    collector.next()
    puppet.add(puppet.counter("jobs"), 3)
    assert daemon.total("jobs")["sum"] == 3
    daemon.stop()


def test_secrets_are_sent_and_never_shown(sandbox: Sandbox, collector: Collector) -> None:
    path = sandbox.root / "headers"
    path.write_text(f"# Ours\r\n\r\nAuthorization: {SECRET}\r\nX-Tenant=a=b\r\n", "utf-16")
    collector.answer = lambda _: Answer(401, body=f"bad token: {SECRET}".encode())
    daemon = start(sandbox, f"{collector.url}/own/path", f"headers_file = {path}")
    push = collector.next()
    assert (push.headers["Authorization"], push.headers["X-Tenant"]) == (SECRET, "a=b")
    assert push.path == "/own/path"
    wait_for_warning(daemon, "it answered 401")
    collector.answer = lambda _: Answer(body=b"\x0a\x0d\x08\x01\x12\x09no 5ecret")
    wait_for_warning(daemon, "rejected some points")
    path.write_text(f"\n{SECRET}\n")
    wait_for_warning(daemon, "line 2 of")
    assert "5ecret" not in daemon.log() + str(daemon.status())
    setting = "otlp.endpoint=https://me:5ecret@127.0.0.1"
    daemon.configure("[otlp]\n" + setting.removeprefix("otlp."))
    command = [built("daemon/statd"), "--check-config", "--config", daemon.config_path]
    error = sandbox.run(command, status=1).err
    assert "belong in headers_file" in error and "5ecret" not in error


def test_https_is_checked_against_the_trusted_certificates(sandbox: Sandbox) -> None:
    key, certificate = sandbox.root / "key.pem", sandbox.root / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=c -addext subjectAltName=IP:127.0.0.1"
    sandbox.run([need("openssl"), *request.split(), "-keyout", key, "-out", certificate])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    collector = Collector(sandbox, tls)
    daemon = start(sandbox, collector.url)
    wait_for_warning(daemon, "certificate")
    assert collector.pushes.empty()
    daemon.configure(daemon.config_path.read_text() + f"ca_file = {certificate}\n")
    daemon.signal(signal.SIGHUP)
    assert b"statd" in collector.next().body


@needs_root
def test_other_users_stay_on_the_host_until_they_are_named(
    sandbox: Sandbox, collector: Collector
) -> None:
    sandbox.share()
    daemon = start(sandbox, collector.url, "[http]\nusers = all\n")
    other, own = Puppet.start(sandbox, "theirs", user=User(4321)), Puppet.start(sandbox, "ours")
    other.add(other.counter("hidden"))
    assert daemon.total("hidden")["sum"] == 1
    own.add(own.counter("shown"))
    body = collector.next(b"shown").body
    assert b"hidden" not in body and b"theirs" not in body
    daemon.configure(daemon.config_path.read_text() + "[otlp]\nusers = 4321\n")
    daemon.signal(signal.SIGHUP)
    assert b"shown" not in collector.next(b"hidden").body
