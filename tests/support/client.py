"""One connection to the daemon's socket."""

import json
import os
import socket
from pathlib import Path
from typing import Any, Optional

from support.host import PATIENCE, User

Json = dict[str, Any]


def _refuse_constant(name: str) -> None:
    raise AssertionError(f"{name} is not JSON")


def _connect_as(user: User, connection: socket.socket, path: Path) -> None:
    # The peer's credentials are those of the process that called connect().
    pid = os.fork()
    if pid == 0:
        try:
            os.setgroups(user.groups)
            os.setgid(user.uid if user.gid is None else user.gid)
            os.setuid(user.uid)
            os._exit(connection.connect_ex(str(path)))
        finally:
            os._exit(255)
    error = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if error:
        raise OSError(error, os.strerror(error), str(path))


class Client:
    def __init__(self, path: Path, user: Optional[User] = None) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            if user:
                _connect_as(user, self.socket, path)
            else:
                self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self._lines = self.socket.makefile("rb")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lines.close()
        self.socket.close()

    def send(self, request: Json | bytes) -> None:
        """Sends an object as a line, or bytes as they are."""
        data = request if isinstance(request, bytes) else json.dumps(request).encode() + b"\n"
        self.socket.sendall(data)

    def receive(self) -> Json:
        """The next line, which must be strict JSON in UTF-8. Raises EOFError at the end."""
        line = self._lines.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"the daemon closed the connection after {line[-200:]!r}")
        reply: Json = json.loads(line.decode(), parse_constant=_refuse_constant)
        return reply

    def request(self, request: Json | bytes) -> Json:
        """The reply, whether or not it is ok."""
        self.send(request)
        return self.receive()
