"""statd.conf: as people save it, with their mistakes, and reloaded."""

import re
import signal

import pytest

from support import SOURCE, Daemon, Sandbox, built, wait_until

CLEAN = "[limits]\nseries = 1234\nrequest_size = 2KiB\n"


def faults(sandbox: Sandbox, text: str | bytes) -> list[str]:
    (sandbox.root / "a.conf").write_bytes(text.encode() if isinstance(text, str) else text)
    result = sandbox.run([built("daemon/statd"), "--check-config", "a.conf"], status=None)
    assert (result.status, result.out) == ((1, "") if result.err else (0, "a.conf: ok\n"))
    return [line.removeprefix("statd: ") for line in result.err.splitlines()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").strip().encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\xa0").encode(),
        b"\n# caf\xe9\n [ LIMITS ] # why\n\n\tSeries:'1234' ; why\n  Request-Size=\"2 K\" # why",
        b"[limits]\nseries = 1\nrequest_size = 2048\n[daemon]\n[limits]\nseries = 1234\n",
    ],
    ids=["windows", "cr", "utf16", "nbsp", "untidy", "repeated"],
)
def test_a_file_reads_like_a_clean_one(sandbox: Sandbox, text: bytes) -> None:
    daemon = Daemon(sandbox)
    daemon.config_path.write_bytes(text)
    limits = daemon.start().status()["limits"]
    assert (limits["series"], limits["request_size"]) == (1234, 2048)


@pytest.mark.parametrize(
    "text, words",
    [
        ("[daemon]\ntikc = 1s", 'unknown key "tikc" in [daemon]; did you mean "tick" in [daemon]?'),
        ("[http]\ntick = 1s", 'did you mean "tick" in [daemon]?'),
        ("[limit]\nseries = 1", 'unknown section [limit]; did you mean "series" in [limits]?'),
        ("\ntick = 1s", '"tick" is in no section; did you mean "tick" in [daemon]?'),
        ("[daemon]\nzzz = 1", "see statd.conf(5)"),
        ("[daemon]\ntick = 100", "tick: expected a time with its unit"),
        ("[daemon]\ntick = 0,5s", "tick: expected a time"),
        ("[daemon]\ntick = 1h", "tick: 1h is not between 1 ms and 10 s"),
        ("[daemon]\ntick", 'expected "key = value"'),
        ("\n[daemon] tick = 1s", 'expected "key = value"'),
        ("\n[daemon", 'expected "key = value"'),
        ("[limits]\nseries = -1", "series: -1 is not between 1 and"),
        ("[limits]\nseries = 1,000", "series: expected a whole number"),
        ("[mmu]\nwindows = 1,5ms", "ambiguous"),
        ("[mmu]\nwindows = " + " ".join(f"{i}us" for i in range(1, 11)), "more than 9"),
        ("[metrics]\ndisable = ok a{b", 'bad pattern "a{b"'),
        ("[http]\nlisten = ::1:80", "expected ADDR:PORT"),
        ("[http]\nbuckets = gc.*", "expected a pattern and bounds"),
        ("[http]\nbuckets = gc.* 0.5", 'not "0.5"'),
        ("[metrics]\ndisable = " + "a" * 20_000, "repeat the key"),
    ],
    ids=range(20),
)
def test_a_fault_is_named_with_its_file_and_line(sandbox: Sandbox, text: str, words: str) -> None:
    (fault,) = faults(sandbox, text)
    assert fault.startswith("a.conf:2: ") and words in fault


def test_fine_history_may_not_outlast_coarse(sandbox: Sandbox) -> None:
    assert faults(sandbox, "[history]\nseconds = 2w\nminutes = 1y\nhours = 100y") == []
    for setting in "seconds = 31d", "hours = 29d":
        assert "may not be longer" in faults(sandbox, f"[history]\n{setting}")[0]


def test_every_fault_is_named(sandbox: Sandbox) -> None:
    found = faults(sandbox, "Title\n[daemon]\nx\ntick = 1s\ntick = no\n")
    assert [fault.split(":")[1] for fault in found] == ["1", "3", "5"]


@pytest.mark.parametrize("path, cause", [("absent", "No such file"), (".", "Is a directory")])
def test_an_unreadable_file_stops_the_start(sandbox: Sandbox, path: str, cause: str) -> None:
    result = sandbox.run([built("daemon/statd"), "--config", path], status=1)
    assert f"cannot read {path}: {cause}" in result.err and not sandbox.dir.exists()


def test_the_sample_and_the_manual_have_every_key_and_default(sandbox: Sandbox) -> None:
    keys = [(key, default) for _, key, default in sample_settings()]
    sample = (SOURCE / "etc/statd.conf").read_text()
    manual = (SOURCE / "man/statd.conf.5").read_text()
    assert len(keys) > 25
    assert re.findall(r"^#(\w+) = ?(.*)", sample, re.M) == keys
    assert re.findall(r"^\.It Ic (\w+) No = (?:Cm (\S+)|Ar)", manual, re.M) == keys
    assert faults(sandbox, re.sub(r"^#(?=\w)", "", sample, flags=re.M)) == []


def sample_settings() -> list[tuple[str, str, str]]:
    """Section, key and default of each key."""
    table = (SOURCE / "daemon/core/config_keys.c").read_text()
    return re.findall(r'KEY\((\w+), (\w+), \w+\),\s+\.fallback = "(.*?)"', table)


def test_every_key_is_checked_and_none_is_replaced_silently(sandbox: Sandbox) -> None:
    for section, key, default in sample_settings():
        if key != "users":  # Any word may be a user's name.
            assert f"a.conf:2: {key}: " in faults(sandbox, f"[{section}]\n{key} = {{,\n")[0]
        if default:  # The others are lists, to which a repeated key adds.
            (fault,) = faults(sandbox, f"[{section}]\n{key} = {default}\n" * 2)
            assert f"a.conf:4: {key} is set again" in fault
            twice = ["--check-config", *["--set", f"{section}.{key}={default}"] * 2]
            assert "another option" in sandbox.run([built("daemon/statd"), *twice], status=2).err


@pytest.mark.parametrize(
    "text",
    [
        "[metrics]\nenable = a",
        "[summary]\nmatch = a",
        "[daemon]\nmembarrier = no",
        "[http]\nbuckets = a 1\nbuckets = a 2",
        "[mmu]\npauses = 20\npauses = 30",
    ],
)
def test_a_setting_with_no_effect_fails_the_check_and_shows_in_status(
    sandbox: Sandbox, text: str
) -> None:
    (fault,) = faults(sandbox, text)
    daemon = Daemon(sandbox, text).start()
    assert (
        "no effect" in fault
        and fault.removeprefix("warning: a.conf").removeprefix("a.conf") in daemon.log()
    )
    assert "no effect" in str(daemon.status()["warnings"])


def test_a_bad_reload_keeps_the_old_settings(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, CLEAN, ["--set", "limits.connections=77"]).start()
    daemon.configure("[limits]\nseries = 5\nrequest_size = huge\n")
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: "was not reloaded" in str(daemon.status()["warnings"]))
    assert daemon.status()["limits"]["series"] == 1234
    assert f"{daemon.config_path}:3: request_size" in daemon.log()

    daemon.configure("[limits]\nseries = 5\nconnections = 9\n")
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: bool(daemon.status()["limits"]["series"] == 5))
    status = daemon.status()
    assert "was not reloaded" not in str(status["warnings"])
    assert (status["limits"]["request_size"], status["limits"]["connections"]) == (262144, 77)


def test_an_unknown_admin_group_is_warned_of(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[daemon]\nadmin_group = no-such-group\n").start()
    assert 'admin_group: there is no group "no-such-group"' in daemon.status()["warnings"]
    daemon.configure("")
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: "admin_group" not in str(daemon.status()["warnings"]))
