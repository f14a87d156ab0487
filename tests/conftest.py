"""
Fixtures of the end-to-end tests. To run one file by hand, after `make check`:

    STATD_BUILD=path/to/build pytest-3 tests/workloads/test_examples.py
"""

import signal
from typing import Iterator

import pytest

pytest.register_assert_rewrite("support")

from support import Daemon, Puppet, Sandbox  # noqa: E402

# Fails a test that hangs where no other timeout watches, so that its processes are still reaped.
HANG_SECONDS = 600


# A shell's "&" and nohup leave these ignored, and so they would be in every program of a test.
# A handler is not inherited.
for _number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """A file whose tests were all skipped has not passed: 77 tells automake so."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and reporter.stats.get("skipped") and not reporter.stats.get("passed"):
        session.exitstatus = 77


def _fail_as_hung(*_: object) -> None:
    pytest.fail(f"the test hung for {HANG_SECONDS} s")


@pytest.fixture
def sandbox() -> Iterator[Sandbox]:
    """A private STATD_DIR. Whatever is started through it is reaped when the test ends."""
    box = Sandbox()
    with box.cleanup:
        signal.signal(signal.SIGALRM, _fail_as_hung)
        signal.alarm(HANG_SECONDS)
        box.cleanup.callback(signal.alarm, 0)
        yield box


@pytest.fixture
def daemon(sandbox: Sandbox) -> Iterator[Daemon]:
    """A running daemon with the default settings. For others, use Daemon(sandbox, ...).start()."""
    running = Daemon(sandbox).start()
    yield running
    print(running.log())  # Shown if the test fails.


@pytest.fixture
def puppet(sandbox: Sandbox) -> Puppet:
    """A client whose app is "app". For more, use Puppet.start(sandbox, ...)."""
    return Puppet.start(sandbox)
