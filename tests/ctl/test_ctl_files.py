"""The commands that need no daemon: diff and dump."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

import pytest
from ctl_support import line_with, records, server
from support import Daemon, Puppet, Sandbox


def counter(name: str, total: int, app: str = "db") -> dict[str, Any]:
    return {"app": app, "name": name, "kind": "counter", "over": {"total": {"sum": total}}}


def save(sandbox: Sandbox, name: str, *rows: dict[str, Any]) -> Path:
    path = sandbox.root / name
    path.write_text(json.dumps({"ok": True, "rows": rows}, ensure_ascii=False) + "\n", "utf-8")
    return path


def test_diff_puts_the_largest_change_first(sandbox: Sandbox) -> None:
    before = {
        "little": 1000,
        "half": 1000,
        "same": 5,
        "more": 1000,
        "zero": 0,
        "old": 1,
        "hair": 2**53,
    }
    after = {
        "little": 1010,
        "half": 500,
        "same": 5,
        "more": 1600,
        "zero": 3,
        "young": 1,
        "hair": 2**53 + 1,
    }
    a = save(sandbox, "a", *(counter(*item) for item in before.items()))
    b = save(sandbox, "b", *(counter(*item) for item in after.items()))
    assert sandbox.statctl("diff", a, b).out == (
        "APP  NAME    FIELD                      A                      B      CHANGE\n"
        "db   zero    sum                        0                      3      from 0\n"
        "db   half    sum                    1,000                    500     -50.0 %\n"
        "db   more    sum                    1,000                  1,600     +60.0 %\n"
        "db   little  sum                    1,000                  1,010      +1.0 %\n"
        "db   hair    sum    9,007,199,254,740,992  9,007,199,254,740,993  +1.1e-14 %\n"
        "db   old     sum                        1                               gone\n"
        "db   young   sum                                               1         new\n"
        "\nNot shown: 1 that is the same.\n"
    )
    chosen = records(sandbox.statctl("diff", a, b, "*l*", "--min-change", "5%", "--csv").out)
    assert [(row["name"], row["change"]) for row in chosen] == [("half", "-0.5"), ("old", "")]
    assert len(sandbox.statctl("diff", a, b, "--json", "--limit", "2").json()["rows"]) == 2
    assert sandbox.statctl("diff", a, a).out == "No figure differs, of 7.\n"


def test_diff_pairs_apps_by_name_unless_each_run_has_one(sandbox: Sandbox) -> None:
    old = save(sandbox, "old", counter("c", 1, "v1"))
    new = save(sandbox, "new", counter("c", 2, "v2"))
    both = save(sandbox, "both", counter("c", 1, "v1"), counter("c", 2, "v2"))
    assert line_with(sandbox.statctl("diff", old, new).out, "c") == "v2 c sum 1 2 +100.0 %"
    assert line_with(sandbox.statctl("diff", old, both).out, "c") == "v2 c sum 2 new"


def test_diff_of_real_runs(sandbox: Sandbox) -> None:
    for rounds in 2, 6:
        sandbox.statctl("run", "--json", "-o", f"{rounds}.json", server(), rounds)
    out = sandbox.statctl("diff", "2.json", "6.json", "--all").out
    assert line_with(out, "gc.alloc") == "server gc.alloc sum 8 KiB 24 KiB +200.0 %"
    assert line_with(out, "gc.heap") == "server gc.heap value 3 MiB 3 MiB same"
    assert "worker" in line_with(out, "state:busy") and "%" in line_with(out, "mmu:10ms")
    assert not {"new", "gone"} & set(out.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_diff_reads_a_file_as_people_save_it(sandbox: Sandbox, encoding: str) -> None:
    a = save(sandbox, "a", counter("größe", 1))
    indented = json.dumps(json.loads(a.read_bytes()), indent=2, ensure_ascii=False)
    logged = f'starting {{\n{{"level":"info"}}\n50 %...{indented}\n\ndone\n'
    for text in indented, logged:
        (sandbox.root / "b").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert sandbox.statctl("diff", a, "b").out == "No figure differs, of 1.\n"
    assert "No figure differs" in sandbox.statctl("diff", a, "-", stdin=a.read_bytes()).out


def test_diff_names_a_bad_file(sandbox: Sandbox) -> None:
    good = save(sandbox, "good", counter("c", 1))
    reply = good.read_text()
    cases = {
        "": "bad is empty",
        "APP  COUNTER\n": "bad is not the JSON of statctl",
        "[1, 2]": "bad is not the JSON of statctl",
        "\n\n" + reply[:-9]: "bad:3: not valid JSON",
        f'{{"get":{reply},"states":{{"ok"': "bad:2: not valid JSON",
        f'{{"get":{reply.replace("1", "NaN")},"mmu":{reply}}}': "bad:1: not valid JSON",
        reply.replace("1", '"1"'): "row 1 has a number in quotes",
        reply + reply: "one result on line 1 and another on line 2",
        '{"ok":false,"error":{"message":"no"}}': "holds an error, not figures: no",
        '{"ok":true,"rows":[{"name":"c"}]}': "row 1 has no figures",
        reply.replace('"total"', '"1s":{},"1m"'): "no figures over total",
        '{"a":' * 100_000: "not valid JSON",
        "\0".join(reply): "UTF-16 needs a byte-order mark",
    }
    for text, message in cases.items():
        (sandbox.root / "bad").write_text(text)
        result = sandbox.statctl("diff", good, "bad", status=1)
        assert message in result.err and result.out == ""
    assert "cannot read absent" in sandbox.statctl("diff", "absent", good, status=1).err
    assert "Is a directory" in sandbox.statctl("diff", ".", good, status=1).err


def contents(segment: Path) -> dict[int, bytes]:
    """The pages of a sparse file, by offset."""
    pages: dict[int, bytes] = {}
    with segment.open("rb", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            offset = file.seek(max(pages, default=-4096) + 4096, os.SEEK_DATA)
            pages[offset] = os.pread(file.fileno(), 4096, offset)
    return pages


def test_dump_shows_totals_and_changes_nothing(sandbox: Sandbox) -> None:
    sandbox.run([server(), 3])
    files = {path: contents(path) for path in (sandbox.dir / "clients").iterdir()}
    out = sandbox.statctl("dump").out
    assert "server" in line_with(out, "exited")
    assert line_with(out, "gc.alloc").endswith("gc.alloc 12 KiB")
    assert line_with(out, "gc.heap").endswith("gc.heap 3 MiB")
    assert line_with(out, "queue.depth").endswith("queue.depth 6")
    assert line_with(out, "gc.pause").endswith("gc.pause 3 1 ms 1 ms 1 ms 1 ms 3 ms")
    (row,) = sandbox.statctl("dump", "gc.alloc", "--json").json()["rows"]
    assert row["over"]["total"]["sum"] == 3 * 4096
    assert sandbox.statctl("dump", "--app", "other", "--json").json()["rows"] == []
    assert sandbox.statctl("dump", "--file", *files, env={"STATD_DIR": "/absent"}).out == out
    assert {path: contents(path) for path in (sandbox.dir / "clients").iterdir()} == files
    assert Daemon(sandbox).start().total("gc.alloc")["sum"] == 3 * 4096
    assert "a daemon is running" in sandbox.statctl("dump").err


def test_dump_shows_where_a_process_died(sandbox: Sandbox, puppet: Puppet) -> None:
    puppet.enter(puppet.state("collecting"))
    puppet.begin(puppet.phase("gc.pause", "pause"))
    assert str(puppet.pid) in line_with(sandbox.statctl("dump").out, "running")
    puppet.kill()
    out = sandbox.statctl("dump").out
    assert line_with(out, "died").endswith("inside gc.pause")
    assert out.partition("LAST STATE")[2].split()[-1] == "collecting"


def test_dump_names_bad_files_and_reads_the_rest(sandbox: Sandbox) -> None:
    assert str(sandbox.dir / "clients") in sandbox.statctl("dump", status=1).err
    sandbox.run([server()])
    clients = sandbox.dir / "clients"
    (good,) = clients.iterdir()
    (clients / "empty").touch()
    (clients / "cut").write_bytes(contents(good)[0][:100])
    (clients / "link").symlink_to(good)
    (clients / "folder").mkdir()
    os.mkfifo(clients / "fifo")
    with (clients / "sparse").open("wb") as sparse:
        sparse.truncate(1 << 40)
    bad = {"empty", "cut", "link", "folder", "fifo", "sparse"}
    result = sandbox.statctl("dump")
    assert "gc.alloc" in result.out
    assert all(f"skipped {clients / name}: " in result.err for name in bad)
    problems = sandbox.statctl("dump", "--json").json()["problems"]
    assert {Path(problem["what"]).name for problem in problems} == bad
    sandbox.statctl("dump", "--file", clients / "cut", status=1)
