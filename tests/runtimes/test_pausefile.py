"""statctl mmu --file: tables of pauses as people save them, and what the command shows."""

import bz2
import csv
import gzip
import json
import lzma
import os
import pty
import random
import re
import shutil
import signal
import subprocess
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

import pytest

from pauses import MS, PAUSES, assert_usual_pauses, expected, oracle, read, refusal, save
from pauses import total, values
from support import Sandbox, built, need, wait_until


def test_a_reply_has_the_daemons_shape(sandbox: Sandbox) -> None:
    text = "start,end,phase\n1,1.003,young\n1.005,1.009,full\n2.5,2.501,young\n"
    reply = read(sandbox, text, "--window", "10ms,5ms", "--window", "7ms")
    assert (reply["ok"], reply["stale"], reply["warnings"]) == (True, 0, [])
    assert total(reply)["seconds"] == 1.501
    assert [e["window_ns"] for e in total(reply)["mmu"]] == [5 * MS, 7 * MS, 10 * MS]
    assert total(reply)["mmu"][2] == {
        "window_ns": 10 * MS,
        "value": 0.3,
        "bmu": 0.3,
        "worst_at": 999 * MS,
        "worst_phase": "full",
        "exact": True,
    }


def test_random_pauses_give_the_oracles_curve(sandbox: Sandbox) -> None:
    rng = random.Random(1)
    for _ in range(5):
        starts = [rng.randrange(-500, 3000) * 1000 for _ in range(30)]
        pauses = [(s, s + rng.choice([0, 1, 1000, 20_000, 150_000])) for s in starts]
        text = "start_ns,end_ns\n" + "".join(f"{s},{e}\n" for s, e in pauses)
        entries = total(read(sandbox, text, "--curve"))["mmu"]
        right = [oracle(pauses, entry["window_ns"]) for entry in entries]
        assert [e["value"] for e in entries] == pytest.approx(right, abs=1e-12)
        assert [e["bmu"] for e in entries] == pytest.approx(
            [min(right[i:]) for i in range(len(right))], abs=1e-12
        )


CSV = {
    "ends": "start,end\n1,1.003\n1.005,1.009\n2.5,2.501\n",
    "durations": "start,duration\n1,.003\n1.005,4e-3\n2.5,0.001",
    "no header, ends": "1,1.003\n1.005,1.009\n2.5,2.501\n",
    "no header, durations": "0,0.003\n0.005,0.004\n1.5,0.001\n",
    "units in the header": "Duration (µs),id,startMs\n3000,a,1000\n4000,b,1005\n1000,c,2500\n",
    "a unit for both ends": "start_ms,end\n1000,1003\n1005,1009\n2500,2501\n",
    "units in the cells": "start,duration\n1s,3ms\n1005 ms,4000us\n2.5,1000000NS\n",
    "since 1970": "start,duration_ms\n1799999999.999000001,3\n1800000000.004000001,4\n"
    "1800000001.499000001,1\n",
    "dates": "start,duration_ms\n2032-02-29T23:59:59.999Z,3\n2032-03-01 01:00:00.004+01:00,4\n"
    "2032-02-29T19:00:01.499-0500,1\n",
    "semicolons": "START;END\n1,000;1,003\n1,005;1,009\n2,500;2,501\n",
    "grouped": 'start_ms,end_ms\n"1,000","1,003"\n"1,005","1,009"\n"2,500.0","2,501.0"\n',
    "grouped with points": "start_ms;end_ms\n1.000;1.003\n1 005;1'009\n2.500,0;2.501,0\n",
    "tabs": "start\tend\n2.5\t2.501\n1.005\t1.009\n1\t1.003\n",
    "blanks": "# start  end\n  1.0   1.003\n1.005 1.009\n# note\n2.5\t2.501\n",
    "spreadsheet": '\ufeffsep=,\r\nPauses from start to end,,\r\n,,\r\n"start", "end" ,\r\n'
    "1,1.003,\r\n\r\n1.005,1.009,\r\n2.5,2.501,\r\n,,\r\n",
    "a line break in a cell": 'name,start,end\n"a ""b""\nc",1,1.003\n5",1.005,1.009\n,2.5,2.501\n',
    "old Mac": "start,end\r1,1.003\r1.005,1.009\r2.5,2.501\r",
    "joined": "start,end\n1,1.003\nduration_ms,start\n4,1.005\n1,2.5\n",
    "pasted, with a total": "```\nstart,duration_ms\n1,3\n1.005,4\n2.5,1\nTotal,8\n```\n",
    "seconds that could be days": "start,duration_ms\n47985,3\n47985.005,4\n47986.5,1\n",
    "a last half row": "start,end\n1,1.003\n1.005,1.009\n2.5,2.501\n3.1",
}


@pytest.mark.parametrize("name", CSV)
def test_csv_as_people_save_it(sandbox: Sandbox, name: str) -> None:
    assert_usual_pauses(read(sandbox, CSV[name]))


def test_a_spreadsheets_days_are_not_taken_for_seconds(sandbox: Sandbox) -> None:
    rows = ",duration_ms\n47985.4035532407,150\n47985.4035648148,20\n"
    assert "line 3: the start '47985.4035648148' may be" in refusal(sandbox, "start" + rows)
    assert total(read(sandbox, "start_s" + rows))["paused_ns"] == 150 * MS
    assert "spreadsheet" in refusal(sandbox, "start,end\n47985.4035532407,47985.4035533564\n")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16(sandbox: Sandbox, encoding: str) -> None:
    assert_usual_pauses(read(sandbox, ("\ufeff" + CSV["units in the header"]).encode(encoding)))


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M:%S.%f",
        "%-m/%-d/%Y %-I:%M:%S.%f %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%d %b %Y %H:%M:%S.%f UTC",
        "%a, %B %d, %Y %H:%M:%S.%f +0000",
        "%d/%b/%Y:%H:%M:%S.%f",
    ],
)
def test_dates_in_other_spellings(sandbox: Sandbox, spelling: str) -> None:
    # Only the last row tells the day from the month.
    first = datetime(2031, 3, 12, 23, 59, 58, tzinfo=timezone.utc)
    rows = [
        f'"{(first + timedelta(milliseconds=start)).strftime(spelling)}",{end - start}\n'
        for start, end in PAUSES
    ]
    reply = read(sandbox, "start,duration_ms\n" + "".join(rows))
    assert_usual_pauses(reply)
    assert reply["rows"][0]["start"] == (int(first.timestamp()) + 1) * 1000 * MS


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files(sandbox: Sandbox, compress: Callable[[bytes], bytes]) -> None:
    assert_usual_pauses(read(sandbox, compress(CSV["ends"].encode())))


def test_several_files_and_archives_of_them(sandbox: Sandbox) -> None:
    folder = sandbox.root / "files"
    folder.mkdir()
    a, b, empty = (folder / name for name in ("a", "b", "empty"))
    a.write_text("start,end\n1,1.003\n2.5,2.501")
    b.write_text("duration_ms;start\n4;1,005\n")
    empty.touch()
    for args in ["--file", a, "--file", b], ["--file", empty, a, b]:
        assert_usual_pauses(sandbox.statctl("mmu", "--json", *args).json())
    for kind in "zip", "gztar":
        archive = shutil.make_archive(str(sandbox.root / "all"), kind, folder)
        assert_usual_pauses(sandbox.statctl("mmu", "--json", "--file", archive).json())
    b.write_text("start,end\n1,2\n3,x\n")
    assert f"line 3 of {b}" in sandbox.statctl("mmu", "--file", a, b, status=1).err


def test_the_longest_pauses_are_listed(sandbox: Sandbox) -> None:
    rows = "".join(f"{i * 100},{ms},p{i}\n" for i, ms in enumerate([3, 9, 1, 7, 7, 2, 8]))
    longest = total(read(sandbox, "start_ms,duration_ms,phase\n" + rows))["longest"]
    assert longest[0] == {"start": 100 * MS, "ns": 9 * MS, "phase": "p1"}
    assert [pause["phase"] for pause in longest] == ["p1", "p6", "p3", "p4", "p0"]


def test_lines_are_whole_across_reads(sandbox: Sandbox) -> None:
    text = "start_us,duration_us\r\n" + "".join(f"{i * 1000},7\r\n" for i in range(60_000))
    assert total(read(sandbox, text))["paused_ns"] == 60_000 * 7000


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "is empty"),
        ("start,end\n", "no pauses"),
        ("hello\nworld\n", "expected CSV with the columns start,end"),
        ("start,end\n1,2\n3,x\n", "line 3: the end 'x' is not a time"),
        ("start,end\n1,2\n3,nan\n", "line 3: the end 'nan'"),
        ("start,end\n1,2\n3,\n4,5\n", "line 3: the end is missing"),
        ("start,end\n1,2\n#N/A,4\n", "line 3: the start '#N/A'"),
        ('start,end,phase\n1,2,"a\n3,4,b\n', "line 2: a quote is opened"),
        ("start,end\n2,1\n", "line 2: the pause ends before it starts"),
        ("start,duration\n2,-1\n", "line 2: the duration is negative"),
        ("start,end\n1e30,1e31\n", "too large"),
        ("start_cycles,end_cycles\n1,2\n", "'cycles' is no unit"),
        ('start,end\n"1,250","1,300"\n', "decimal comma or a thousands separator"),
        ("start,end\n1,5,1,7\n", "line 2 has 4 cells"),
        ("1,2,3\n", "add a first line"),
        ("1,2\n3,4\n6,5\n", "line 3 then ends before it starts"),
        ("start,end\n03/04/2031 10:00:01,03/04/2031 10:00:02\n", "tells the day from the month"),
        ("start,end\n13/04/2031 10:00:01,04/14/2031 10:00:02\n", "line 2: the end '04/14"),
        (b"\xff\xfe\x00\xde1\x00", "UTF-16"),
        (gzip.compress(b"1,2\n" * 100)[:-12], "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_the_cause(
    sandbox: Sandbox, text: str | bytes, cause: str
) -> None:
    assert cause in refusal(sandbox, text)


@pytest.mark.parametrize("text", ["start,end\n1,1.003\n", "start,end\n1,1\n"])
@pytest.mark.parametrize("locale, columns", [("C", 80), ("C.UTF-8", 50), ("C", 1)])
def test_the_curve_of_one_pause(sandbox: Sandbox, text: str, locale: str, columns: int) -> None:
    env = {"LC_ALL": locale, "COLUMNS": str(columns)}
    out = sandbox.statctl("mmu", "--curve", "--file", save(sandbox, text), env=env).out
    lines = out.splitlines()
    plot = lines[2:21]
    assert out.isascii() == (locale == "C") and "nan" not in out.lower()
    assert max(map(len, plot)) <= max(columns, 24)
    assert plot[0].startswith("100 %") and len(plot[0]) > 7
    assert (len(plot[16]) > 7) == ("1.003" in text)  # Whether it touches 0 %.
    if columns > 1:
        marks = [plot[18].index(text) + len(text) // 2 for text in ("1 ms", "10 ms", "100 ms")]
        assert marks[1] - marks[0] == pytest.approx(marks[2] - marks[1], abs=1)
        assert all(plot[17][at] in "+┬" for at in marks)


def test_the_table_and_the_csv(sandbox: Sandbox) -> None:
    path = save(sandbox, b"start,end,phase\n1,1.003,\x1b[2J\xff\n")
    out = sandbox.statctl("mmu", "--file", path, "--window", "10ms").out
    assert out.splitlines()[0] == "pauses: 1 pause, 3 ms in all, over 3 ms"
    assert out.splitlines()[2].split() == r"10 ms 70.0 % 70.0 % 3 ms 0.993 s \x1b[2J\xff".split()
    out = sandbox.statctl("mmu", "--file", save(sandbox, "1,1.003\n"), "-w", "10ms", "--csv").out
    (row,) = csv.DictReader(out.splitlines())
    assert (row["window_ns"], row["value"], row["worst_at"]) == ("10000000", "0.7", "993000000")


def test_a_page_has_the_longest_pauses(sandbox: Sandbox) -> None:
    rows = "".join(f"{i * 100},{9 if i == 7 else 1},p{i == 7}\n" for i in range(100_100))
    page = sandbox.root / "page.html"
    path = save(sandbox, "start_us,duration_us,phase\n" + rows)
    sandbox.statctl("mmu", "--file", path, "--html", page)
    html = page.read_text()
    assert re.search(r'"pauses_omitted": ?100\b', html)
    assert re.search(r'"start": ?700000, ?"end": ?709000, ?"phase": ?"pTrue"', html)


@pytest.mark.parametrize(
    "args, cause",
    [
        (["--window", "0"], "--window"),
        (["--window", "5ms,x"], "'x'"),
        (["--window", "5ms", "--curve"], "two windows"),
        (["--file", "x", "--by", "thread"], "--by"),
        (["--html", "x"], "--file"),
        (["gc.log"], "--file gc.log"),
        (["--no-safepoints"], "needs --file"),
        (["--file", "x", "--over", "1m"], "one row"),
        (["--type", "worker"], "--by"),
        (["--csv", "--details"], "always have"),
        (["--file", "x", "--html", "-", "--window", "1s"], "only the page"),
    ],
)
def test_wrong_usage(sandbox: Sandbox, args: list[str], cause: str) -> None:
    assert cause in sandbox.statctl("mmu", *args, status=2).err


def test_a_file_that_cannot_be_read(sandbox: Sandbox) -> None:
    assert "No such file" in sandbox.statctl("mmu", "--file", "absent", status=1).err
    assert "Is a directory" in sandbox.statctl("mmu", "--file", sandbox.root, status=1).err


def test_progress_shows_on_a_terminal_and_ctrl_c_gives_the_result_so_far() -> None:
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    argv = [need("setsid"), "-c", str(built("ctl/statctl")), "mmu", "--json", "--file"]
    reader, writer = os.pipe()
    with subprocess.Popen(
        [*argv, f"/dev/fd/{reader}"],
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        pass_fds=[reader],
        env={**os.environ, "TERM": "xterm"},
    ) as statctl, open(writer, "wb") as feed:

        def shows_progress() -> bool:
            try:
                return b"Ctrl-C" in os.read(ours, 4096)
            except BlockingIOError:
                return False

        feed.write(b"1,1.003\n" * 40_000)  # More than the pipe holds, so some has been read.
        feed.flush()
        wait_until(shows_progress)
        # The pipe stays open, so only the signal can end the reading.
        statctl.send_signal(signal.SIGINT)
        reply = json.loads(statctl.communicate(timeout=60)[0])
    for fd in ours, theirs, reader:
        os.close(fd)
    assert statctl.returncode == 0
    assert values(reply) == expected([(1000, 1003)])
    assert not total(reply)["exact"] and "interrupted" in str(reply["warnings"])
