"""The USDT probes."""

import ctypes
import os
import platform
import re
import struct
from pathlib import Path
from typing import Callable

import pytest
from support import BUILD, Puppet, Sandbox, built, need

UPROBE_TYPE = Path("/sys/bus/event_source/devices/uprobe/type")
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


@pytest.fixture
def library() -> Path:
    if "#define HAVE_SYS_SDT_H 1" not in (BUILD / "config.h").read_text():
        pytest.skip("built without sys/sdt.h")
    return built("libclient/.libs/libstatclient.so").resolve()


def test_the_library_has_its_probes(sandbox: Sandbox, library: Path) -> None:
    notes = sandbox.run([need("readelf"), "--notes", library]).out
    probes = set(re.findall(r"Provider: statd\s+Name: (\w+)", notes))
    assert probes == {"phase_begin", "phase_end", "event"}


def test_perf_finds_the_probes(sandbox: Sandbox, library: Path) -> None:
    perf = need("perf"), "--buildid-dir", sandbox.root / "cache"
    if sandbox.run([*perf, "buildid-cache", "--add", library], status=None).status != 0:
        pytest.skip("perf does not work here")
    listed = sandbox.run([*perf, "probe", "--cache", "--list"]).out
    assert set(re.findall(r"sdt_statd:(\w+)", listed)) == {"phase_begin", "phase_end", "event"}


def attach(sandbox: Sandbox, puppet: Puppet, probe: str) -> Callable[[], int]:
    """
    Counts a probe's hits in one process, by the call that perf and bpftrace make. Unlike
    `perf probe --add`, it leaves nothing in the kernel that outlives the test.
    """
    if not UPROBE_TYPE.exists() or platform.machine() not in PERF_EVENT_OPEN:
        pytest.skip("no uprobes here")
    program = built("tests/support/puppet")
    elf = sandbox.run([need("readelf"), "--wide", "--notes", "--segments", program]).out
    loads = re.findall(r"LOAD +(0x\w+) (0x\w+)", elf)

    def offset(address: str) -> int:
        start, at = max(
            (int(start, 16), int(at, 16))
            for at, start in loads
            if int(start, 16) <= int(address, 16)
        )
        return int(address, 16) - start + at

    path = ctypes.create_string_buffer(bytes(program))
    counters = []
    for site, semaphore in re.findall(rf"Name: {probe}\s+Location: (\w+).*Semaphore: (\w+)", elf):
        # struct perf_event_attr: type, size, config, then config1 and config2 at 56.
        head = int(UPROBE_TYPE.read_text()), 72, offset(semaphore) << 32
        attr = struct.pack("IIQ40xQQ", *head, ctypes.addressof(path), offset(site))
        arguments = map(ctypes.c_long, (puppet.pid, -1, -1, 0))
        fd = ctypes.CDLL(None).syscall(PERF_EVENT_OPEN[platform.machine()], attr, *arguments)
        if fd < 0:
            pytest.skip("may not attach a uprobe")
        sandbox.cleanup.callback(os.close, fd)
        counters.append(fd)
    return lambda: sum(struct.unpack("Q", os.read(fd, 8))[0] for fd in counters)


@pytest.mark.usefixtures("library")
@pytest.mark.parametrize("probes, events", [(None, 0), ("1", 3)])
def test_the_probes_fire_with_no_daemon(sandbox: Sandbox, probes: str, events: int) -> None:
    puppet = Puppet.start(sandbox, env={"STATD_PROBES": probes})
    phase, event = puppet.phase("p"), puppet.event("e", "n:int")
    hits = [attach(sandbox, puppet, probe) for probe in ("phase_begin", "phase_end", "event")]
    puppet.end(puppet.begin(phase))
    puppet.begin(phase)
    puppet.emit(event, "i", 1, times=3)
    assert [count() for count in hits] == [2, 1, events]
