"""
No option is accepted and ignored. The options are those that --help lists. Each, alone and beside
another, must be refused or change what statctl asks, prints or writes.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from typing import Any, Iterator, Optional

import pytest
from ctl_support import HAS_CURSES, Terminal, commands, options_of, server, statctl
from support import SANITIZED, Daemon, Sandbox
from support.host import PATIENCE, SOURCE
from support.sandbox import assert_no_sanitizer_report

# A value for each option that takes one. "command --option" comes before "--option".
SELECTING = {
    "--exclude": "gc.alloc",
    "--app": "other",
    "--user": "60001",
    "--pid": "1",
    "--type": "other",
    "--group": "other",
    "--by": "process",
    "--over": "10s",
    "--without": "verb",
    "--no-zeros": "",
    "--for": "1ms",
    "--dir": "elsewhere",
    "--since": "@1",
    "--until": "@9000000000",
    "--tag": "7",
}
VALUES = {
    **SELECTING,
    "--check": "gc.alloc:sum < 1",
    "--count": "2",
    "--field": "max",
    "--fields": "max",
    "--file": "a.json",
    "--format": "csv",
    "--html": "out/page.html",
    "--interval": "20ms",
    "--last": "1s",
    "--limit": "2",
    "--match": "gc",
    "--min-change": "99%",
    "--node": "a@127.0.0.1",
    "--output": "out/output",
    "--repeat": "2",
    "--run": "2",
    "--sort": "sum",
    "--timeout": "5s",
    "--title": "Title",
    "--trace": "carrier",
    "--trace-format": "perfetto",
    "--trace-output": "out/trace",
    "--trace-where": "size > 1",
    "--warn": "gc.pause:count < 1",
    "--where": "size > 1",
    "--window": "3ms,30ms",
    "check --file": "runs.json",
    "diff --check": "gc.alloc:sum < +5%",
    "diff --over": "for",
    "dump --file": "segment",
    "history --limit": "1",
    "mmu --file": "gc.log",
    "trace --format": "perfetto",
    "--after": "@2..",
    "--baseline": "b.json",
    "--before": "@1..",
    "--step": "10s",
    "--rank": "2",
}

CHANGING = ("enable", "disable", "reset", "forget")

# What each command needs in order to do something. The keys are options that a test may replace.
BASES: dict[str, dict[str, list[str]]] = {
    "backup": {"": ["out/backup"]},
    "check": {"": ["gc.alloc:sum < 20KiB"]},
    "diff": {"": ["a.json", "b.json"]},
    "explain": {"": ["gc"]},
    "history": {"": ["gc.alloc"]},
    "watch": {"--count": ["--count", "1"], "--interval": ["--interval", "1ms"]},
    **{command: {"": ["gc"]} for command in CHANGING},
}

# These need a terminal or another process, or report on times that differ in each run. The last
# two tests walk their options.
NOT_REPEATABLE = {"run", "top", "attach", "follow"}

# For each option of those that end with a report: the words that give it, and what they add to the
# output or take from it.
REPORTING = {
    "--json": ("--json", '{"get":'),
    "--app": ("--app renamed", "renamed"),
    "--dir": ("--dir run", "Statistics for"),  # A daemon is there.
}
EFFECTS = {
    "run": {
        "--output": ("-o /dev/null", "Statistics for"),
        "--check": ("--check gc.heap>0", "check OK"),
        "--repeat": ("--repeat 2", "run 2 of 2"),
        "--html": ("--html -", "<html"),
        "--trace": ("--trace carrier", '"size":8192'),
        "--trace-output": ("--trace carrier --trace-output /dev/null", '"size":8192'),
        "--trace-format": ("--trace carrier --trace-format perfetto", "traceEvents"),
        "--trace-where": ("--trace carrier --trace-where size<1", '"size":8192'),
        "--match": ("--match gc", "queue.depth"),
        "--exclude": ("--exclude queue", "queue.depth"),
        "--by": ("--by group", "TYPE"),
        "--without": ("--without verb", "verb="),
        "--no-zeros": ("--no-zeros", "gc.failures"),
        "--dir": ("--dir run", "/run/statctl-"),
        "--json": REPORTING["--json"],
        "--attach": ("--attach", "runnable"),
    },
    "attach": REPORTING,
    "follow": {
        **REPORTING,
        "--pid": (f"--pid {os.getpid()}", f" {os.getpid()} "),
        "--no-safepoints": ("--no-safepoints", "jvm.safepoint"),
    },
}

# These show only on a JVM, an Erlang node or the like, in the tests of runtimes, of the preload and
# of the profiler.
TESTED_ELSEWHERE = {
    "run": {"--preload", "--node", "--no-safepoints", "--profile"},
    "attach": {"--for", "--node", "--no-safepoints", "--profile"},
    "follow": {"--for"},
}

# (command, option, beside): the option asks for what is so anyway, or has a test of its own.
NO_DIFFERENCE = {
    ("status", "--limits", "--json"),
    ("get", "--csv", "--format"),
    ("get", "--format", "--csv"),
    ("watch", "--csv", "--format"),
    ("watch", "--format", "--csv"),
    ("mmu", "--details", "--file"),  # The default for one row.
    ("diff", "--min-change", "--limit"),  # The first few changes are the largest.
    ("trace", "--json", None),  # The default.
    ("check", "--timeout", None),  # Only a silent daemon shows it.
    ("watch", "--interval", None),  # Only the time taken shows it.
}


class Recorder(socketserver.ThreadingUnixStreamServer):
    """Stands before a daemon, notes each request, and always gives it the first reply."""

    daemon_threads = True

    def __init__(self, sandbox: Sandbox, daemon: Daemon) -> None:
        self.dir = sandbox.root / "recorder"
        self.dir.mkdir(mode=0o700)
        self.requests: list[bytes] = []
        self.replies: dict[bytes, bytes] = {}
        self.behind = daemon
        super().__init__(str(self.dir / "statd.sock"), Answer)

    def __enter__(self) -> "Recorder":
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def reply(self, request: bytes) -> bytes:
        self.requests.append(request)
        if request not in self.replies:
            with socket.socket(socket.AF_UNIX) as peer:
                peer.settimeout(PATIENCE)
                peer.connect(str(self.behind.socket_path))
                peer.sendall(request + b'{"op":"stop"}\n')
                peer.shutdown(socket.SHUT_WR)
                with peer.makefile("rb") as reply:
                    self.replies[request] = reply.read()
        return self.replies[request]


class Answer(socketserver.StreamRequestHandler):
    server: Recorder

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            for request in self.rfile:
                self.wfile.write(self.server.reply(request))
                if json.loads(request)["op"] in ("trace", "backup"):
                    return


@pytest.fixture
def recorder(sandbox: Sandbox) -> Iterator[Recorder]:
    # The ended processes keep their rows, however long the hundreds of commands take.
    daemon = Daemon(sandbox, "[retention]\nended = 1h\n").start()
    sandbox.statctl("trace", "--record", "carrier")
    for rounds in 1, 2:
        sandbox.run([server(), rounds])
    for rounds, name in (3, "a.json"), (6, "b.json"):
        sandbox.statctl("run", "--json", "-o", name, server(), rounds)
    runs = [json.loads((sandbox.root / name).read_text()) for name in ("b.json", "a.json")]
    (sandbox.root / "runs.json").write_text(json.dumps({"runs": runs}))
    shutil.copy(SOURCE / "tests/ctl/safepoints.txt", sandbox.root / "gc.log")
    with Recorder(sandbox, daemon) as recorder:
        for rounds in 1, 2:
            sandbox.run([server(), rounds], env={"STATD_DIR": str(recorder.dir)})
        (sandbox.root / "segment").hardlink_to(min((recorder.dir / "clients").iterdir()))
        yield recorder


def quickly(sandbox: Sandbox, *words: str, **env: str) -> "subprocess.CompletedProcess[bytes]":
    """Sandbox.statctl() takes several times as long, for hundreds of runs."""
    result = subprocess.run(
        [statctl(), *words], env=sandbox.environment(env), cwd=sandbox.root, capture_output=True
    )
    assert result.returncode >= 0
    assert_no_sanitizer_report(words, result.stderr.decode())
    return result


def own_options(sandbox: Sandbox, command: str) -> dict[str, bool]:
    """Whether each takes a value."""
    return {
        option: bool(value)
        for option, (value, _) in options_of(sandbox, command).items()
        if option not in ("--help", "--version")
    }


def words_by_option(sandbox: Sandbox, command: str) -> dict[str, list[str]]:
    words = {}
    for option, takes_value in own_options(sandbox, command).items():
        value = VALUES.get(f"{command} {option}", VALUES.get(option))
        assert value or not takes_value, f"add a value for {command} {option} to VALUES"
        words[option] = [option, str(value)] if takes_value else [option]
    return words


def test_an_option_is_given_once_unless_each_value_counts(sandbox: Sandbox) -> None:
    # An option that commands share is one entry of one table.
    single = {
        (option, value, text): command
        for command in commands(sandbox)
        for option, (value, text) in options_of(sandbox, command).items()
        if "may be repeated" not in text and not value.endswith(",...")
    }
    for (option, value, _), command in single.items():
        result = quickly(sandbox, command, *[option, *(["x"] if value else [])] * 2)
        assert result.returncode != 0 and f"{option} is given twice".encode() in result.stderr


def test_every_option_has_an_effect_or_is_refused(sandbox: Sandbox, recorder: Recorder) -> None:
    out = sandbox.root / "out"

    def observe(command: str, *given: list[str]) -> Optional[Any]:
        base = {**BASES.get(command, {}), **{words[0]: words for words in given}}
        recorder.requests.clear()
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        words = itertools.chain(*base.values())
        result = quickly(sandbox, command, *words, STATD_DIR=str(recorder.dir))
        said = re.sub(r"[\d.]+ ?[nµum]?s\b", "", result.stderr.decode())
        assert "had no effect" not in said, f"declare a rule for {command} {given}"
        if "usage: statctl" in said:
            return None
        files = {path.name: path.read_bytes() for path in out.rglob("*") if path.is_file()}
        return list(recorder.requests), result.returncode, result.stdout, said, files

    ignored = []
    # Those that change the figures come last.
    for command in sorted(set(commands(sandbox)) - NOT_REPEATABLE, key=CHANGING.__contains__):
        options = words_by_option(sandbox, command)
        plain = observe(command)
        assert plain
        alone = {None: plain}
        alone.update({option: observe(command, words) for option, words in options.items()})
        cases = [(option, None, alone[option]) for option in options]
        # Selections go into the request, so they are tried beside whatever changes that.
        asking = {key for key, seen in alone.items() if not seen or seen[0] != plain[0]}
        # A sanitized statctl is too slow to start for the hundreds of pairs.
        for pair in itertools.combinations([] if SANITIZED else options, 2):
            own = set(pair) - set(SELECTING)
            if len(own) == 2 or own & asking:
                seen = observe(command, *(options[option] for option in pair))
                cases += [(*order, seen) for order in (pair, pair[::-1])]
        for option, beside, seen in cases:
            excused = {(command, option, beside), (command, option, None)} & NO_DIFFERENCE
            # A selection may leave no rows, on which another option could show.
            if beside not in SELECTING and seen and seen == alone[beside] and not excused:
                ignored.append(f"{command} {option}" + (f" beside {beside}" if beside else ""))
    assert not ignored, "\n".join(ignored)


def test_each_value_of_a_repeated_option_counts(sandbox: Sandbox, recorder: Recorder) -> None:
    def asked(*words: str) -> str:
        recorder.requests.clear()
        out = sandbox.statctl(*words, status=None, env={"STATD_DIR": str(recorder.dir)}).out
        return b"".join(recorder.requests).decode() + out

    cases = {
        ("get", "--exclude"): ("first", "second"),
        ("get", "--without"): ("first", "second"),
        ("get", "--over"): ("10m", "10h"),
        ("mmu", "--window"): ("1234567ns", "7654321ns"),
        ("check", "--warn"): ("first < 1", "second < 1"),
        ("diff", "a.json", "b.json", "--check"): ("first < +1%", "second < +1%"),
        ("run", "-o-", "--check"): ("first < 1", "second < 1"),
    }
    for (*command, option), values in cases.items():
        program = [str(server())] if command[0] == "run" else []
        text = asked(*command, option, values[0], option, values[1], *program)
        assert all(value.split()[0].removesuffix("ns") in text for value in values), command


def test_every_option_of_top_is_in_its_requests(sandbox: Sandbox, daemon: Daemon) -> None:
    if not HAS_CURSES:
        pytest.skip("statctl was built without ncursesw")
    with Recorder(sandbox, daemon) as recorder:

        def first_requests(*words: str) -> list[bytes]:
            recorder.requests.clear()
            top = Terminal(sandbox, "top", *words, STATD_DIR=str(recorder.dir))
            top.expect("0 series")
            top.process.signal(signal.SIGTERM)
            top.finish()
            return recorder.requests[:4]

        plain = first_requests()
        options = {**words_by_option(sandbox, "top"), "--over": ["--over", "1s"]}
        # Neither is in a request: the tests of top itself show what they do.
        del options["--interval"], options["--dir"]
        assert [key for key, words in options.items() if first_requests(*words) == plain] == []


@pytest.mark.parametrize("command", EFFECTS)
def test_every_option_shows_in_the_report(sandbox: Sandbox, daemon: Daemon, command: str) -> None:
    rest = {
        "run": ["sh", "-c", f"printenv STATD_DIR; {server()} zero; {server()}"],
        "attach": ["--for", "1ms", str(os.getpid())],
        "follow": ["-"],
    }
    log = (SOURCE / "tests/ctl/safepoints.txt").read_bytes()

    @functools.cache
    def output(*words: str) -> str:
        result = sandbox.statctl(command, *words, *rest[command], stdin=log, env={"STATD_DIR": "."})
        return result.out + result.err

    assert {*EFFECTS[command], *TESTED_ELSEWHERE[command]} == set(own_options(sandbox, command))
    for option, (line, mark) in EFFECTS[command].items():
        words = line.split()
        without = words[: words.index(option)] if option in words else []
        assert (mark in output(*words)) != (mark in output(*without)), option
