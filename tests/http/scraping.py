"""A daemon that serves HTTP on loopback, and a strict reader of the Prometheus text format."""

import http.client
import re
import socket
from typing import Any

from support import Daemon, Sandbox
from support.host import PATIENCE

Sample = tuple[str, dict[str, str], float]

_LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\["\\n])*)"'
_SAMPLE = re.compile(rf"([a-zA-Z_]\w*)(?:\{{((?:{_LABEL},?)+)\}})? (\S+)", re.ASCII)


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


class Metrics:
    """Fails on a line that is ill formed, a repeated series or label, or a family in pieces."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.types: dict[str, str] = {}
        self.samples: list[Sample] = []
        names: list[str] = []
        *lines, rest = text.split("\n")
        assert rest == ""
        for line in lines:
            if line.startswith("# TYPE "):
                family, kind = line.split()[2:]
                assert family not in self.types
                self.types[family] = kind
                parts = ("_bucket", "_sum", "_count") if kind == "histogram" else ("",)
                names = [family + part for part in parts]
            elif not line.startswith("# HELP "):
                match = _SAMPLE.fullmatch(line)
                assert match and match[1] in names, line
                pairs = re.findall(_LABEL, match[2] or "")
                labels = {key: _unescape(value) for key, value in pairs}
                assert len(labels) == len(pairs) and all(labels.values()), line
                value = int(match[5]) if match[5].lstrip("-").isdigit() else float(match[5])
                self.samples.append((match[1], labels, value))
        series = {(name, frozenset(labels.items())) for name, labels, _ in self.samples}
        assert len(series) == len(self.samples)

    def find(self, name: str, /, **labels: str) -> list[Sample]:
        return [s for s in self.samples if s[0] == name and labels.items() <= s[1].items()]

    def value(self, name: str, /, **labels: str) -> float:
        found = self.find(name, **labels)
        assert len(found) == 1, f"{name} {labels} in:\n{self.text}"
        return found[0][2]

    def buckets(self, family: str) -> dict[float, float]:
        return {float(labels["le"]): count for _, labels, count in self.find(family + "_bucket")}


def fetch(address: str, path: str, method: str = "GET") -> tuple[http.client.HTTPResponse, str]:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response, response.read().decode()
    finally:
        connection.close()


class Server(Daemon):
    def __init__(self, sandbox: Sandbox, config: str = "", **spawn: Any) -> None:
        super().__init__(sandbox, config, ["--http", "127.0.0.1:0"], **spawn)
        self.start()

    @property
    def address(self) -> str:
        return str(self.request({"op": "status"})["http"])

    def scrape(self, query: str = "") -> Metrics:
        response, text = fetch(self.address, "/metrics" + query)
        assert response.status == 200, text
        return Metrics(text)

    def dial(self, data: bytes = b"") -> socket.socket:
        """A connection with a small window, so that a reader who stops soon holds things up."""
        connection = self.sandbox.cleanup.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        connection.settimeout(PATIENCE)
        connection.connect(("127.0.0.1", int(self.address.rpartition(":")[2])))
        connection.sendall(data)
        return connection
