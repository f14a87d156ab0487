"""The HTTP server: its address, its limits, and peers that misbehave."""

import contextlib
import http.client
import os
import re
import signal
import socket
from pathlib import Path

import pytest
from scraping import Metrics, Server, fetch
from support import Daemon, Puppet, Sandbox, built, free_port, wait_until

GET = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
LAST_GET = b"GET /metrics HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
LARGE = 100


def read_to_end(connection: socket.socket) -> bytes:
    parts = []
    with contextlib.suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            parts.append(part)
    return b"".join(parts)


def make_large(puppet: Puppet) -> None:
    """A scrape of 12 MB, which no socket's buffers hold."""
    for n in range(LARGE):
        puppet.sample(puppet.sampler("size", labels={"k": f"{n:04000}"}), n)


def stall(server: Server) -> socket.socket:
    connection = server.dial(GET)
    assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
    return connection


def test_it_is_off_until_the_config_has_an_address(sandbox: Sandbox, daemon: Daemon) -> None:
    def reload(config: str) -> None:
        daemon.configure(config)
        daemon.signal(signal.SIGHUP)

    assert daemon.status()["http"] is None
    address = f"127.0.0.1:{free_port()}"
    reload(f"[http]\nlisten = {address}\n")
    wait_until(lambda: str(daemon.status()["http"]) == address)
    assert fetch(address, "/metrics")[0].status == 200

    with socket.create_server(("127.0.0.1", 0)) as taken:
        reload(f"[http]\nlisten = 127.0.0.1:{taken.getsockname()[1]}\n")
        wait_until(lambda: any("in use" in text for text in daemon.status()["warnings"]))
    assert fetch(address, "/metrics")[0].status == 200

    reload("")
    wait_until(lambda: daemon.status()["http"] is None)
    with pytest.raises(ConnectionRefusedError):
        fetch(address, "/metrics")


def test_an_address_that_cannot_be_had_stops_the_start(sandbox: Sandbox) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, words in [
            (f"127.0.0.1:{taken.getsockname()[1]}", "in use"),
            ("127.0.0.1", "ADDR:PORT"),
            ("127.0.0.1:65536", "ADDR:PORT"),
            ("::1:9", "ADDR:PORT"),
        ]:
            argv = [built("daemon/statd"), "--dir", sandbox.dir, "--http", address]
            result = sandbox.run([str(word) for word in argv], status=None)
            assert result.status in (1, 2) and words in result.err and address in result.err


def test_a_configured_address_is_served_once_it_can_be_had(
    sandbox: Sandbox, puppet: Puppet
) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = Daemon(sandbox, f"[http]\nlisten = {address}\n").start()
        puppet.add(puppet.counter("jobs"), 3)
        assert daemon.total("jobs")["sum"] == 3
        assert daemon.status()["http"] is None and "trying again" in str(
            daemon.status()["warnings"]
        )
    wait_until(lambda: str(daemon.status()["http"]) == address)
    assert "HTTP" not in str(daemon.status()["warnings"])
    assert fetch(address, "/metrics")[0].status == 200


def test_an_address_that_the_host_lacks_does_not_stop_the_start(sandbox: Sandbox) -> None:
    status = Daemon(sandbox, args=["--http", "192.0.2.1:9"]).start().status()
    assert status["http"] is None and "trying again" in str(status["warnings"])


def test_no_descriptor_outlives_its_connection(sandbox: Sandbox) -> None:
    server = Server(sandbox)

    def sockets() -> int:
        server.status()
        return sum(
            "socket" in os.path.realpath(fd) for fd in Path(f"/proc/{server.pid}/fd").iterdir()
        )

    before = sockets()
    for _ in range(20):
        with server.dial(LAST_GET) as connection:
            read_to_end(connection)
    wait_until(lambda: sockets() <= before, "the sockets to be closed")


def test_no_parameter_is_accepted_and_ignored(sandbox: Sandbox, puppet: Puppet) -> None:
    path = "/metrics"
    puppet.add(puppet.counter("jobs_done", labels={"pod": "a"}))
    address = Server(sandbox).address
    response, text = fetch(address, f"{path}?nonsense=1")
    assert response.status == 400 and "pod" in fetch(address, path)[1]
    values = {"match": "x", "exclude": "jobs_done", "without": "pod", "app": "x", "user": "12345"}
    names = re.split(", | or ", text.strip().partition("expected ")[2])
    for query in *(f"{name}={values[name]}" for name in names), "app=", "user=":
        response, text = fetch(address, f"{path}?{query}")
        assert response.status == 400 or not re.search(r'pod(=|":)"a"', text), query
    for query in "app=a&app=b", "user=0&user=1", "match":
        assert fetch(address, f"{path}?{query}")[0].status == 400, query


def test_routes_and_methods(sandbox: Sandbox) -> None:
    address = Server(sandbox).address
    for path, kind in ("/metrics", "text/plain; version=0.0.4"), ("/", "text/html"):
        for method in "GET", "HEAD":
            response, text = fetch(address, path, method)
            assert response.status == 200 and response.headers["Content-Type"].startswith(kind)
            assert bool(text) == (method == "GET")
    response, text = fetch(address, "/metrics/../etc")
    assert response.status == 404 and "/metrics" in text
    assert fetch(address, "/metrics", "POST")[0].status == 405


def test_old_and_pipelined_requests_are_answered(sandbox: Sandbox) -> None:
    server = Server(sandbox)
    old = read_to_end(server.dial(b"GET /metrics HTTP/1.0\r\n\r\n"))
    assert Metrics(old.partition(b"\r\n\r\n")[2].decode()).value("statd_clients") == 0
    many = GET + b"GET /x HTTP/1.1\r\n\r\nGET /?match=[ HTTP/1.1\r\n\r\n" + GET + LAST_GET
    assert read_to_end(server.dial(many)).count(b"\nstatd_clients 0\n") == 3


def test_large_or_senseless_requests_are_refused(sandbox: Sandbox) -> None:
    server = Server(sandbox)
    for request in [
        b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 17000 + b"\r\n\r\n",
        b"GET /" + b"x" * 17000,
        b"POST /metrics HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n",
        b"\x16\x03\x01\x00\xff\r\n\r\n",
    ]:
        assert read_to_end(server.dial(request))[:10] in (b"HTTP/1.1 4", b"")
    assert server.scrape().value("statd_clients") == 0


def test_idle_connections_do_not_keep_a_scraper_out(sandbox: Sandbox) -> None:
    server = Server(sandbox, "[http]\nconnections = 4\ntimeout = 1h\n")
    idle = [server.dial(b"GET /met" * (n % 2)) for n in range(20)]
    assert server.scrape().value("statd_dropped_total", cause="http_refused") == 17
    assert [read_to_end(connection) for connection in idle[:17]] == [b""] * 17


def test_a_trickle_does_not_hold_a_connection(sandbox: Sandbox) -> None:
    connection = Server(sandbox, "[http]\ntimeout = 1s\n").dial(b"GET /metrics HTTP/1.1\r\nX: ")

    def is_closed() -> bool:
        try:
            connection.send(b"x")
        except OSError:
            return True
        return False

    wait_until(is_closed)


def test_a_stalled_scraper_holds_nobody_up(sandbox: Sandbox, puppet: Puppet) -> None:
    server = Server(sandbox, "[http]\ntimeout = 1h\n")
    make_large(puppet)
    slow = stall(server)
    puppet.add(puppet.counter("later"), 3)
    assert server.scrape("?match=later").value("later_total") == 3

    response = http.client.HTTPResponse(slow)
    response.begin()
    text = response.read()
    assert text.count(b"\nsize_count{") == LARGE and b"later" not in text

    stalled = [stall(server) for _ in range(8)]
    assert fetch(server.address, "/metrics")[0].status == 503
    assert fetch(server.address, "/healthz")[0].status == 200
    assert server.total("later")["sum"] == 3
    for connection in stalled[1:]:
        connection.close()
    wait_until(lambda: fetch(server.address, "/metrics?match=later")[0].status == 200)
    server.stop()  # With one still stalled.


def test_a_scrape_that_times_out_is_seen_to_be_cut(sandbox: Sandbox, puppet: Puppet) -> None:
    server = Server(sandbox, "[http]\ntimeout = 1s\n")
    make_large(puppet)
    slow = server.dial(GET)
    wait_until(lambda: int(server.status()["dropped"]["http_timeout"]) == 1)
    assert not read_to_end(slow).endswith(b"\r\n0\r\n\r\n")


def test_peers_may_leave_at_any_point(sandbox: Sandbox, puppet: Puppet) -> None:
    server = Server(sandbox)
    puppet.add(puppet.counter("jobs"))
    for request in GET, b"GET / HTTP/1.1\r\n\r\n":
        for sent, read in (0, 0), (9, 0), (len(request), 0), (len(request), 1):
            with server.dial(request[:sent]) as connection:
                connection.recv(read)
    assert server.scrape().value("jobs_total") == 1
