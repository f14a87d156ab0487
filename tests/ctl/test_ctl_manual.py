"""The manual, the examples in --help, and the completion are true of the program."""

import re
import shlex

import pytest
from ctl_support import commands, options_of, server, start_server, statctl
from support import SANITIZED, Daemon, Sandbox, need
from support.host import SOURCE

MANUAL = SOURCE / "man/statctl.1"

# Those that read the terminal, or a log of the user's, have tests of their own.
OWN_COMMANDS = "run status list get states history worst watch check diff dump help"
CHANGING_COMMANDS = "disable enable reset forget"


def run_examples(sandbox: Sandbox, daemon: Daemon, lines: list[str]) -> None:
    start_server(sandbox, daemon)
    (sandbox.root / "server").symlink_to(server())
    (sandbox.root / "big.txt").write_text("b\na\n")
    assert lines
    for line in lines:
        if not (SANITIZED and "--preload" in line):
            # Only the waits are shortened.
            quick = re.sub(r" --interval \w+", "", re.sub(r"--for \w+", "--for 50ms", line))
            quick = quick.replace(" watch ", " watch -i 20ms ")
            sandbox.statctl(*shlex.split(quick)[1:])


def test_the_manual_is_clean(sandbox: Sandbox) -> None:
    lint = sandbox.run([need("mandoc"), "-T", "lint", MANUAL], status=None)
    # The other pages need not be installed.
    assert [line for line in lint.out.splitlines() if "manual not found" not in line] == []


def test_the_manual_has_every_command_and_option(sandbox: Sandbox) -> None:
    manual = MANUAL.read_text()
    shared = manual.partition(".Sh COMMANDS")[0]
    sections = {part.split()[0]: part for part in manual.split("\n.Ss ")[1:]}
    for command in commands(sandbox):
        options = {option[2:] for option in options_of(sandbox, command)}
        assert options <= set(re.findall(r"Fl -([a-z-]+)", shared + sections[command]))
        listed = re.findall(r"^\.It (?:Fl . , )?Fl -([a-z-]+)", sections[command], re.M)
        assert set(listed) <= options


def test_the_manuals_examples_run(sandbox: Sandbox, daemon: Daemon) -> None:
    examples = MANUAL.read_text().partition(".Sh EXAMPLES")[2]
    (sandbox.root / "pauses.csv").write_text("start,end\n1.0,1.002\n1.5,1.503\n")
    run_examples(sandbox, daemon, re.findall(r"^\$ (statctl .*)", examples, re.M))


def test_the_examples_in_the_help_run(sandbox: Sandbox, daemon: Daemon) -> None:
    lines = []
    for command in f"{OWN_COMMANDS} {CHANGING_COMMANDS}".split():
        examples = sandbox.statctl(command, "--help").out.partition("\nExamples:\n")[2]
        lines += re.findall(r"^  (statctl .*)", examples, re.M)
    run_examples(sandbox, daemon, lines)


def complete(sandbox: Sandbox, *words: str) -> list[str]:
    script = """
        source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p statctl | cut -d ' ' -f 3); printf '%s\\n' "${COMPREPLY[@]}"
    """
    completion = SOURCE / "etc/statctl.bash"
    result = sandbox.run([need("bash"), "-c", script, "bash", completion, statctl(), *words])
    assert result.err == ""
    return result.out.split()


@pytest.mark.parametrize(
    "words, expected",
    [
        (["sta"], ["status", "states"]),
        (["--dir", "get", "di"], ["diff", "disable"]),
        (["get", "--no"], ["--no-zeros"]),
        (["get", "--by", "t"], ["thread", "type"]),
        (["get", "--over", "=", "10"], ["10s", "10m", "10h"]),
        (["run", "--pre"], ["--preload"]),
        (["run", "--", "ls", "--pre"], []),
        (["diff", "sa"], ["saved.json"]),
        (["get", "gc."], []),
    ],
)
def test_completion_with_no_daemon(sandbox: Sandbox, words: list[str], expected: list[str]) -> None:
    (sandbox.root / "saved.json").touch()
    assert complete(sandbox, *words) == expected


def test_completion_of_names(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server()])
    sandbox.run([server()], env={"STATD_APP": "x$(id)"})
    assert complete(sandbox, "get", "--csv", "gc.p") == ["gc.pause", "gc.pause.mark"]
    assert complete(sandbox, "watch", "-x", "'qu") == ["queue.depth"]
    assert complete(sandbox, "get", "--app", "") == ["server", r"x\$\(id\)"]
    assert complete(sandbox, "--dir", "=", "/absent", "get", "gc.p") == []
