"""A collector on the loopback address, which answers as a test tells it to."""

import gzip
import http.server
import os
import queue
import ssl
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Optional

import pytest
from support import SOURCE, Json, Sandbox
from support.host import PATIENCE

PYTHON = Path(os.environ.get("OTEL_PROTO") or SOURCE / "build-tools/otel") / "bin/python"


@dataclass
class Push:
    time: float
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Answer:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


def attributes(holder: Json) -> dict[str, str]:
    return {a["key"]: a["value"]["stringValue"] for a in holder.get("attributes", [])}


class Collector:
    def __init__(self, sandbox: Sandbox, tls: Optional[ssl.SSLContext] = None) -> None:
        self.sandbox = sandbox
        self.answer: Callable[[Push], Answer] = lambda _: Answer()
        self.pushes: "queue.Queue[Push]" = queue.Queue()
        collector = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
                push = Push(time.monotonic(), self.path, dict(self.headers), body)
                collector.pushes.put(push)
                answer = collector.answer(push)
                self.send_response(answer.status)
                for name, value in {**answer.headers, "Content-Length": len(answer.body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer.body)

            def log_message(self, *_: Any) -> None:
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        sandbox.cleanup.callback(server.server_close)
        sandbox.cleanup.callback(server.shutdown)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    def next(self, holding: bytes = b"") -> Push:
        deadline = time.monotonic() + PATIENCE
        while True:
            push = self.pushes.get(timeout=max(deadline - time.monotonic(), 0))
            if holding in push.body:
                return push

    def decode(self, push: Push) -> dict[str, Json]:
        """Each metric by its name, with its resource's attributes as "resource"."""
        if not PYTHON.exists():
            pytest.skip("needs opentelemetry-proto")
        script = SOURCE / "tests/otlp/decode.py"
        request = self.sandbox.run([PYTHON, script], stdin=push.body).json()
        return {
            metric["name"]: {**metric, "resource": attributes(resource["resource"])}
            for resource in request["resourceMetrics"]
            for scope in resource["scopeMetrics"]
            for metric in scope["metrics"]
        }
