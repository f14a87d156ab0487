"""The peers that need a daemon of their own. Each gets a private one."""

import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

from rig import Argv, BenchError, Rig, wait_until


class Unavailable(Exception):
    """A peer cannot run here, for the reason given."""


def find_tool(name: str, package: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not path:
        raise Unavailable(f"needs {name} ({package})")
    return path


class Collectd:
    """A StatsD server on loopback, which writes its totals to a file."""

    INTERVAL = 0.25

    def __init__(self, rig: Rig) -> None:
        program = find_tool("collectd", "collectd-core")
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._data = rig.root / "collectd"
        config = rig.root / "collectd.conf"
        config.write_text(
            f"""
            Hostname "bench"
            BaseDir "{rig.root}"
            Interval {self.INTERVAL}
            LoadPlugin statsd
            LoadPlugin csv
            <Plugin statsd>
                Host "127.0.0.1"
                Port "{self.port}"
            </Plugin>
            <Plugin csv>
                DataDir "{self._data}"
            </Plugin>
            """.rstrip(
                " "
            )
        )
        log = rig.enter_context((rig.root / "collectd.log").open("w"))
        self._process = rig.spawn([program, "-f", "-C", config], stdout=log, stderr=log)
        wait_until(self._counts, "collectd to count")

    def _lines(self) -> list[str]:
        files = sorted(self._data.glob("bench/statsd/derive-bench-*"))
        return re.findall(r"^[\d.]+,(\d+)\n", "".join(f.read_text() for f in files), re.M)

    def _counts(self) -> bool:
        if self._process.poll() is not None:
            raise Unavailable("collectd did not start")
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.sendto(b"bench:0|c", ("127.0.0.1", self.port))
        return bool(self._lines())

    def total(self) -> int:
        time.sleep(self.INTERVAL)
        seen = len(self._lines())
        wait_until(lambda: len(self._lines()) > seen, "collectd's next total")
        return int(self._lines()[-1])


class Lttng:
    """
    A session daemon that records bench:on. LTTng's sockets have fixed names in /run and /dev/shm,
    so all of it runs in a mount namespace where those are empty but for the rig's directory.
    """

    MOUNTS = """
        mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /dev/shm && mkdir "$0" &&
        mount --no-canonicalize --bind . "$0" && exec lttng-sessiond --no-kernel --quiet
    """

    def __init__(self, rig: Rig) -> None:
        self.probes = rig.build / "bench/calls/.libs/libprobes.so"
        if not self.probes.exists():
            raise Unavailable("needs liblttng-ust-dev when configure runs")
        find_tool("lttng-sessiond", "lttng-tools")
        find_tool("babeltrace2", "babeltrace2")
        root = os.geteuid() == 0
        self._rig = rig
        self._trace = rig.root / "lttng"
        rig.env["LTTNG_HOME"] = str(rig.root)
        unshare = ["unshare", "--mount", *([] if root else ["--map-root-user"])]
        daemon = rig.spawn([*unshare, "sh", "-c", self.MOUNTS, rig.root], stderr=subprocess.PIPE)
        self.prefix: Argv = ["nsenter", "--target", daemon.pid, "--mount"]
        if not root:
            self.prefix = [*self.prefix, "--user", "--preserve-credentials"]

        def listens() -> bool:
            if daemon.poll() is not None:
                raise Unavailable(f"no private session daemon: {daemon.communicate()[1].strip()}")
            inside = Path(f"/proc/{daemon.pid}")
            try:
                return (inside / "comm").read_text() == "lttng-sessiond\n" and bool(
                    self._lttng("list")
                )
            except BenchError:
                return False

        wait_until(listens, "lttng-sessiond", 30)
        self._lttng("create", "bench", f"--output={self._trace}")
        self._lttng("enable-channel", "--userspace", "--subbuf-size=1M", "--num-subbuf=8", "big")
        self._lttng("enable-event", "--userspace", "--channel=big", "bench:on")
        self._lttng("start")

    def _lttng(self, *args: str) -> str:
        return self._rig.run([*self.prefix, "lttng", "--no-sessiond", *args])

    def total(self) -> int:
        self._lttng("destroy")
        counter = ["--component=sink.utils.counter", "--params=step=+0"]
        found = re.search(
            r"(\d+) Event message", self._rig.run(["babeltrace2", self._trace, *counter])
        )
        return int(found[1]) if found else 0
