"""statctl mmu --file: CSV and JVM logs, as they are written and as they get mangled."""

import csv
import gzip
import json
import os
import pty
import random
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support import Json, Sandbox, built, need, wait_until

LOGS = Path(__file__).parent / "logs"
MS = 1_000_000
USUAL = [w * MS for w in (2, 5, 10, 20, 50, 100, 1000)]
# In ms. Every spelling below is of these three, but for a shift in time.
PAUSES = [(1000, 1003), (1005, 1009), (2500, 2501)]


def oracle(pauses: list[tuple[int, int]], window: int) -> float:
    def paused(start: int) -> int:
        total, seen = 0, start
        for begin, end in sorted(pauses):
            begin, end = max(begin, seen), min(end, start + window)
            if end > begin:
                total, seen = total + end - begin, end
        return total

    return 1 - max(paused(t - back) for p in pauses for t in p for back in (0, window)) / window


def save(sandbox: Sandbox, text: str | bytes) -> Path:
    path = sandbox.root / "pauses"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read(sandbox: Sandbox, text: str | bytes, *args: str) -> Json:
    result = sandbox.statctl("mmu", "--json", "--file", save(sandbox, text), *args)
    reply: Json = result.json()
    return reply


def refusal(sandbox: Sandbox, text: str | bytes) -> str:
    result = sandbox.statctl("mmu", "--file", save(sandbox, text), status=1)
    assert result.out == ""
    return result.err


def total(reply: Json) -> Json:
    (row,) = reply["rows"]
    assert list(row["over"]) == ["total"]
    figures: Json = row["over"]["total"]
    return figures


def values(reply: Json) -> list[float]:
    return [entry["value"] for entry in total(reply)["mmu"]]


def expected(pauses_ms: list[tuple[int, int]]) -> Any:
    return pytest.approx([oracle(pauses_ms, w // MS) for w in USUAL], abs=1e-12)


def assert_usual_pauses(reply: Json) -> None:
    assert values(reply) == expected(PAUSES)
    assert (total(reply)["pauses"], total(reply)["paused_ns"]) == (3, 8 * MS)
    assert total(reply)["exact"]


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
    "a last half row": "start,end\n1,1.003\n1.005,1.009\n2.5,2.501\n3.1",
}


@pytest.mark.parametrize("name", CSV)
def test_csv_as_people_save_it(sandbox: Sandbox, name: str) -> None:
    assert_usual_pauses(read(sandbox, CSV[name]))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16(sandbox: Sandbox, encoding: str) -> None:
    assert_usual_pauses(read(sandbox, CSV["units in the header"].encode(encoding)))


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
        (gzip.compress(b"1,2\n"), "zcat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "gzip",
)
def test_a_bad_file_is_refused_with_the_cause(
    sandbox: Sandbox, text: str | bytes, cause: str
) -> None:
    assert cause in refusal(sandbox, text)


def unified(decorate: str, pauses: list[tuple[int, int]] = PAUSES, first_id: int = 0) -> list[str]:
    """Each pause's start line and result line."""

    def line(ms: int, message: str) -> str:
        date = f"2031-05-17T09:41:{ms / 1000 + 7:06.3f}+0200"
        fields = {"s": f"{ms / 1000:.3f}", "ms": ms, "wall": 1936777267000 + ms, "date": date}
        return f"{decorate.format(**fields)} {message}\n".lstrip()

    return [
        line(start, f"GC({i}) Pause Young (Normal) (G1 Evacuation Pause)")
        + line(
            end,
            f"GC({i}) Pause Young (Normal) (G1 Evacuation Pause) 9M->2M(64M) {end - start}.000ms",
        )
        for i, (start, end) in enumerate(pauses, first_id)
    ]


@pytest.mark.parametrize(
    "decorate",
    [
        "[{s}s][info][gc]",
        "[{s}s]",
        "[{ms}ms][info ][gc,start      ]",
        "[{date}]",
        "[{wall}ms][gc]",
        "[{ms}000000ns]",
        "[{date}][{s}s][{wall}ms][{ms}ms][77{ms}000000ns][{ms}000000ns][db-1][41][{ms}  ][gc]",
        "May 17 09:41:07 db java[41]: [{s}s][info][gc]",
    ],
)
def test_unified_logs_with_any_decorators(sandbox: Sandbox, decorate: str) -> None:
    text = "".join(unified(decorate))
    assert_usual_pauses(read(sandbox, text))
    assert_usual_pauses(read(sandbox, re.sub(r"(?<=\d)\.(?=\d)", ",", text)))


JAVA_8 = """\
OpenJDK 64-Bit Server VM (25.392-b08) for linux-amd64 JRE (1.8.0_392-b08)
2031-05-17T09:41:08.000+0200: 1.000: [GC (Allocation Failure) 1.000: [ParNew1.001: \
[CMS-concurrent-preclean: 0.500/0.600 secs] [Times: user=0.50 sys=0.00, real=0.60 secs]

Desired survivor size 1048576 bytes, new threshold 1 (max 6)
: 512K->96K(1024K), 0.0020000 secs] 512K->104K(4096K), 0.0030000 secs] [Times: real=0.01 secs]
2031-05-17T09:41:08.004+0200: 1.004: Total time for which application threads were stopped: \
0.0040000 seconds
2031-05-17T09:41:08.005+0200: 1.005: [GC pause (G1 Evacuation Pause) (young), 0.0040000 secs]
   [Parallel Time: 3.5 ms, GC Workers: 2]
      [GC Worker Start (ms): Min: 1005.1, Avg: 1005.1, Max: 1005.2, Diff: 0.1]
2031-05-17T09:41:08.900+0200: 1.900: [GC concurrent-mark-end, 0.8000000 secs]
2031-05-17T09:41:09.500+0200: 2.500: [Full GC (System.gc())  104K->90K(4096K), 0.0010000 secs]
"""


def test_java_8_stamps_the_start_and_unified_logging_the_end(sandbox: Sandbox) -> None:
    dates_only = re.sub(r"(?<=\+0200: )\d\.\d+: ", "", JAVA_8)
    uptime_only = re.sub(r"2031\S+ ", "", JAVA_8)
    for text in JAVA_8, dates_only, uptime_only, re.sub(r"(?<=\d)\.(?=\d)", ",", JAVA_8):
        assert_usual_pauses(read(sandbox, text))
    for text in JAVA_8, "".join(unified("[{s}s]")):
        reply = read(sandbox, text, "--window", "9ms")
        assert (total(reply)["mmu"][0]["worst_at"], reply["warnings"]) == (1000 * MS, [])


def test_a_log_from_a_page_or_a_terminal(sandbox: Sandbox) -> None:
    for text in JAVA_8, "".join(unified("[{s}s]")):
        assert_usual_pauses(read(sandbox, text.replace(" ", "\xa0")))
        assert_usual_pauses(read(sandbox, re.sub("GC|Pause|ms", "\x1b[01;31m\\g<0>\x1b[m", text)))


def test_a_log_with_no_stamps_says_so(sandbox: Sandbox) -> None:
    for decorate in "", "[info][gc]", "[41][gc]":
        assert "no time stamps" in refusal(sandbox, "".join(unified(decorate)))
    assert "PrintGCTimeStamps" in refusal(sandbox, "[GC (System.gc())  9K->2K(64K), 0.002 secs]\n")


def test_half_lines_at_either_end_are_skipped_and_reported(sandbox: Sandbox) -> None:
    decorate = "[{date}][{ms}000000ns][info][gc]"
    before, *middle, after = unified(decorate, [(500, 590), *PAUSES, (3000, 3090)])
    result = before.splitlines(keepends=True)[1]
    for cut in 33, 45, 60, 80:
        reply = read(sandbox, result[cut:] + "".join(middle) + after[:-5])
        assert_usual_pauses(reply)
        assert reply["warnings"][0].startswith("skipped 2 lines, from line 1 on")


def test_a_pause_that_cannot_be_read_in_mid_log_makes_it_inexact(sandbox: Sandbox) -> None:
    first, second, third = unified("[{s}s]")
    reply = read(sandbox, first + second.replace("4.000ms", "4.0hello") + third)
    assert not total(reply)["exact"]
    assert "line 4" in reply["warnings"][0]


def test_the_order_of_rotated_files_does_not_matter(sandbox: Sandbox) -> None:
    parts = unified("[{s}s][info][gc]")
    parts[0] = "[0.004s][info][gc] Using G1\n" + parts[0]
    for order in (1, 2, 0), (0, 2, 1), (2, 1, 0), (0, 1, 1, 2, 1):
        reply = read(sandbox, "".join(parts[i] for i in order))
        assert_usual_pauses(reply)
        assert reply["warnings"] == []
    lines = re.sub(r"2031\S+ ", "", JAVA_8).splitlines(keepends=True)
    assert_usual_pauses(read(sandbox, "".join(lines[6:] + lines[:6])))


@pytest.mark.parametrize("decorate", ["[{s}s]", "[{date}]"])
@pytest.mark.parametrize("banner", ["", "Using G1\n"])
@pytest.mark.parametrize("second", [[(1002, 1007), (1500, 1501)], [(2502, 2507), (2600, 2601)]])
def test_two_runs_are_never_laid_over_each_other(
    sandbox: Sandbox, decorate: str, banner: str, second: list[tuple[int, int]]
) -> None:
    reply = read(sandbox, "".join([banner, *unified(decorate), banner, *unified(decorate, second)]))
    worst = [min(oracle(PAUSES, w // MS), oracle(second, w // MS)) for w in USUAL]
    assert values(reply) == pytest.approx(worst)
    assert total(reply)["exact"]
    assert "2 runs" in reply["warnings"][0]


def test_runs_that_could_be_parts_of_one_are_inexact(sandbox: Sandbox) -> None:
    event = "{}: [GC (Allocation Failure)  9K->2K(64K), 0.0030000 secs]\n"
    reply = read(sandbox, "".join(map(event.format, ("1.000", "2.000", "1.003", "2.003"))))
    assert values(reply) == expected([(1000, 1003), (2000, 2003)])
    assert not total(reply)["exact"]


@pytest.mark.parametrize("name", ["g1", "parallel", "serial", "shenandoah", "zgc"])
def test_real_logs(sandbox: Sandbox, name: str) -> None:
    text = (LOGS / f"{name}.txt").read_text()
    found = re.findall(r"^\[([\d.]+)(n?s)\].*GC\(\d+\) Pause .* ([\d.]+)ms$", text, re.M)
    ends = [round(float(stamp) * (1 if unit == "ns" else 1e9)) for stamp, unit, _ in found]
    pauses = [(end - round(float(f[2]) * MS), end) for end, f in zip(ends, found)]
    reply = read(sandbox, text)
    assert total(reply)["pauses"] == len(pauses) > 1
    assert values(reply) == pytest.approx([oracle(pauses, w) for w in USUAL])
    assert all(e["worst_phase"].startswith("Pause ") for e in total(reply)["mmu"])
    assert not [warning for warning in reply["warnings"] if "stall" not in warning]
    lines = text.splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    shuffled = total(read(sandbox, "".join(lines)))
    assert shuffled == total(reply)
    if name in ("g1", "shenandoah"):  # The same run, logged by -Xlog:gc with finer stamps.
        plain = read(sandbox, (LOGS / f"{name}-plain.txt").read_text())
        assert total(plain)["pauses"] == len(pauses)
        assert values(plain)[-1] == pytest.approx(values(reply)[-1], abs=1e-3)


@pytest.mark.parametrize("name", ["zgc", "zgc-generational"])
def test_zgc_logs_the_same_mmu(sandbox: Sandbox, name: str) -> None:
    text = (LOGS / f"{name}.txt").read_text()
    *_, last = re.finditer(r"MMU: (.*)\n", text)
    own = [float(percent) / 100 for percent in re.findall(r"/([\d.]+)%", last[1])]
    assert values(read(sandbox, text[: last.end()]))[:6] == pytest.approx(own, abs=0.001)


@pytest.mark.parametrize(
    "name, lengths",
    [
        ("java8-cms", r", ([\d.]+) secs\] \[Times"),
        ("java8-cms-heap", r"CMS-remark.*, ([\d.]+) secs\]"),
        ("java8-g1", r"(?<!-end), ([\d.]+) secs\]"),
    ],
)
def test_java_8_threads_write_into_each_others_lines(
    sandbox: Sandbox, name: str, lengths: str
) -> None:
    text = (LOGS / f"{name}.txt").read_text()
    # A young collection inside a remark is no pause of its own.
    starts = re.findall(r"([\d.]+): \[(?:Full )?GC (?!concurrent|\(CMS Final Remark\) \d)", text)
    pauses = [
        (round(float(start) * 1e9), round((float(start) + float(length)) * 1e9))
        for start, length in zip(starts, re.findall(lengths, text), strict=True)
    ]
    reply = read(sandbox, text)
    assert (total(reply)["pauses"], reply["warnings"]) == (len(pauses), [])
    assert values(reply) == pytest.approx([oracle(pauses, w) for w in USUAL])


def test_the_end_of_a_java_8_pause_without_its_start_makes_it_inexact(sandbox: Sandbox) -> None:
    reply = read(sandbox, JAVA_8 + ": 9K->2K(64K), 0.0080000 secs] 9K->2K(99K), 0.0090000 secs]\n")
    assert not total(reply)["exact"] and "line 12" in reply["warnings"][0]


def test_a_log_without_pause_lines_names_the_flag(sandbox: Sandbox) -> None:
    assert "-Xlog:gc*" in refusal(sandbox, (LOGS / "zgc-plain.txt").read_text())
    assert "-Xlog:gc*" in refusal(sandbox, "[0.004s][info][gc] Using G1\n")


def test_safepoints_count_only_where_there_are_no_pause_lines(sandbox: Sandbox) -> None:
    line = '[{:.3f}s][safepoint] Safepoint "G1Collect", At safepoint: 1 ns, Total: {} ns\n'
    text = "".join(line.format(end / 1000, (end - start) * MS) for start, end in PAUSES)
    reply = read(sandbox, text)
    assert_usual_pauses(reply)
    assert "-Xlog:gc*" in reply["warnings"][0]
    assert_usual_pauses(read(sandbox, line.format(0.5, 90 * MS) + "".join(unified("[{s}s]"))))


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
    assert not total(reply)["exact"] and "interrupted" in reply["warnings"][0]
