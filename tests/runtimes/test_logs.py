"""statctl mmu --file: the logs of runtimes, as they are written and as they get mangled."""

import json
import random
import re
from collections.abc import Callable
from pathlib import Path

import pytest

from pauses import MS, PAUSES, USUAL, assert_usual_pauses, expected, oracle, read, refusal
from pauses import total, values
from support import Sandbox

LOGS = Path(__file__).parent / "logs"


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
2031-05-17T09:41:08.003+0200: 1.003: Total time for which application threads were stopped: \
0.0030000 seconds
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
    reply = read(sandbox, text, "--no-safepoints")
    assert total(reply)["pauses"] == len(pauses) > 1
    assert values(reply) == pytest.approx([oracle(pauses, w) for w in USUAL])
    assert all(e["worst_phase"].startswith("Pause ") for e in total(reply)["mmu"])
    assert not [warning for warning in reply["warnings"] if "stall" not in warning]
    lines = text.splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    shuffled = total(read(sandbox, "".join(lines), "--no-safepoints"))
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
    assert values(read(sandbox, text[: last.end()], "--no-safepoints"))[:6] == pytest.approx(
        own, abs=0.001
    )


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


SAFEPOINT = '[{:.3f}s][safepoint] Safepoint "{}", Reaching safepoint: 1 ns, Total: {} ns\n'


def safepoint(start: int, end: int, name: str = "G1CollectFull") -> str:
    return SAFEPOINT.format(end / 1000, name, (end - start) * MS)


def test_a_pause_and_its_safepoint_are_one_pause_of_the_safepoints_length(sandbox: Sandbox) -> None:
    first, second, third = unified("[{s}s]")
    text = first + second + safepoint(900, 1009) + third + safepoint(2550, 2560, "ThreadDump")
    reply = read(sandbox, text)
    assert values(reply) == expected([(900, 1009), (2500, 2501), (2550, 2560)])
    names = [pause["phase"] for pause in total(reply)["longest"]]
    assert names == ["Pause Young", "ThreadDump", "Pause Young"]
    assert_usual_pauses(read(sandbox, text, "--no-safepoints"))


def test_a_log_of_safepoints_alone(sandbox: Sandbox) -> None:
    reply = read(sandbox, "".join(safepoint(*pause) for pause in PAUSES))
    assert_usual_pauses(reply)
    assert "-Xlog:gc*" in reply["warnings"][0]


def test_the_parts_of_a_pause_are_no_pauses(sandbox: Sandbox) -> None:
    for level in "", "[debug]":
        part = f"[1.002s]{level} GC(0) Pause Roots Threads (ZWorker#0) 0.900ms\n"
        assert_usual_pauses(read(sandbox, part + "".join(unified("[{s}s]"))))


GO = "".join(
    f"gc {n} @{start}s 1%: {lengths} ms clock, 1.0+0.1/0.2/0.3+0.5 ms cpu, 4->4->2 MB, 2 P\n"
    for n, start, lengths in [(1, "1.000", "3.0+2.0+4.0"), (2, "2.500", "1.0+0+0")]
)
NODE = "".join(
    f"[41:0x5f3c0e0]  {end} ms: Scavenge 4.1 (4.8) -> 3.5 (5.8) MB, pooled: 0 MB, "
    f"{end - start}.00 / 0.00 ms  (+ 1.5 ms in 3 steps since start of marking) task;\n"
    for start, end in PAUSES
)


def test_go_pauses_twice_in_a_collection(sandbox: Sandbox) -> None:
    reply = read(sandbox, "10 20\nlistening\n" + GO)
    assert values(reply) == expected(PAUSES)
    assert (reply["format"], total(reply)["pauses"], total(reply)["exact"]) == ("go", 4, True)


def test_nodes_marking_steps_are_summed_in_a_warning(sandbox: Sandbox) -> None:
    reply = read(sandbox, NODE)
    assert_usual_pauses(reply)
    assert reply["format"] == "node" and "4.5 ms" in reply["warnings"][0]


def docker(line: str) -> str:
    pieces = line[:20], line[20:] + "\n"
    return "\n".join(json.dumps({"log": p, "stream": "stdout", "time": "2031"}) for p in pieces)


CARRIERS: dict[str, Callable[[int, str], str]] = {
    "grep": lambda n, line: f"gc.log.1:{line}",
    "grep -n": lambda n, line: f"logs/gc.log:{n + 1}:{line}",
    "journal": lambda n, line: f"May 17 09:41:{n:02} db java[41]: {line}",
    "a bracketed time": lambda n, line: f"[2031-05-17T09:00:{n:02}Z] {line}",
    "compose": lambda n, line: f"web-1  | {line}",
    "kubectl": lambda n, line: f"[pod/web-1/app] 2031-05-17T09:00:{n:02}.1Z {line}",
    "cri": lambda n, line: f"2031-05-17T09:00:00Z stdout P {line[:9]}\n"
    f"2031-05-17T09:00:00Z stdout F {line[9:]}",
    "docker": lambda n, line: docker(line),
    "journal as json": lambda n, line: json.dumps({"_PID": "41", "MESSAGE": line}),
    "logfmt": lambda n, line: f"level=info msg={json.dumps(line)} stream=stdout",
    "an export": lambda n, line: '2031-05-17 09:00:00,web,"' + line.replace('"', '""') + '",x',
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_what_carried_a_log_makes_no_difference(sandbox: Sandbox, carrier: str) -> None:
    java = "".join(unified("[{s}s][info][gc]")) + safepoint(2490, 2501)
    for text in java, JAVA_8, re.sub(r"(?<=\+0200: )\d\.\d+: ", "", JAVA_8), GO, NODE:
        lines = [CARRIERS[carrier](*each) + "\n" for each in enumerate(text.splitlines())]
        assert total(read(sandbox, "".join(lines))) == total(read(sandbox, text))


@pytest.mark.parametrize(
    "output",
    [
        "1.000: [Class Histogram: \n  1:  9  [B\n  2:  9  [[Ljava.lang.String;\n, 0.001 secs]\n",
        "INFO [main] a list: [1, 2\n",
        "]] :-]\n",
        "[2031-05-17 09:41:08] INFO the program's own log\n",
    ],
)
def test_any_output_inside_a_java_8_event(sandbox: Sandbox, output: str) -> None:
    assert_usual_pauses(read(sandbox, JAVA_8.replace("Desired", output + "Desired")))


def java_8_file(number: int, start: int, end: int) -> str:
    created = f"2031-05-17 09:41:08 GC log file created gc.log.{number}\n" if number else ""
    event = f"{start / 1000:.3f}: [GC (System.gc())  9K->2K(64K), {(end - start) / 1000} secs]\n"
    return created + JAVA_8.splitlines(keepends=True)[0] + event


FIVE = unified("[{s}s]", [(i * 100, i * 100 + 1) for i in range(1, 6)])
ZGC = [
    f"[{i}.{j}00s] GC({i}) Pause {name} 0.010ms\n"
    for i in range(5)
    for j, name in enumerate(["Mark Start", "Mark End", "Relocate Start"])
]
HOLES = {
    "a collection": (FIVE[:3] + FIVE[4:], "1 collection, from number 3"),
    "a file": (FIVE[4:] + FIVE[:1], "3 collections, from number 1"),
    "a result": ([FIVE[0], FIVE[1].splitlines()[0] + "\n", *FIVE[2:]], "from number 1"),
    "one of ZGC's pauses": (ZGC[:4] + ZGC[5:], "from number 1"),
    "asynchronous": ([*FIVE, "[1s][warning][ ] 4 messages dropped due to async"], "line 11 says"),
    "the journal": ([NODE, "journald[1]: Suppressed 9 messages from a.service\n"], "line 4 says"),
    "a crash": ([NODE, "\0" * 4096, "\n"], "line 4: damaged"),
    "go": ([GO.replace("gc 2", "gc 3")], "from number 2"),
    "a torn line of go": ([GO.replace("+0+0", "+hello\n0+0")], "line 2: damaged"),
    "the end of an event": (["0.001: [GC (System.gc()) \n", JAVA_8], "line 1: damaged"),
    "a file of java 8": ([java_8_file(0, 1, 2), java_8_file(2, 9, 10)], "file number 1"),
}


@pytest.mark.parametrize("lost", HOLES)
def test_a_log_with_a_hole_is_never_exact(sandbox: Sandbox, lost: str) -> None:
    lines, warning = HOLES[lost]
    reply = read(sandbox, "".join(lines))
    assert not total(reply)["exact"] and warning in str(reply["warnings"])


def test_rotated_files_with_no_hole_are_exact(sandbox: Sandbox) -> None:
    assert_usual_pauses(read(sandbox, "".join(java_8_file(i, *PAUSES[i]) for i in (2, 0, 1))))
    assert total(read(sandbox, "".join(ZGC[4:-1])))["exact"]


OTHER = [(1001, 1002), (1006, 1008), (2400, 2402)]


def mixed(a: list[str], b: list[str]) -> str:
    return "".join(line for pair in zip(a, b) for line in pair)


def labelled(label: str, text: str) -> list[str]:
    return [label + line for line in text.splitlines(keepends=True)]


def java_8_events(pauses: list[tuple[int, int]]) -> str:
    event = "{:.3f}: [GC (System.gc()) [ParNew\n: 9K->2K(64K), 0.0001 secs] 9K->2K(99K), {} secs]\n"
    return "".join(event.format(start / 1000, (end - start) / 1000) for start, end in pauses)


MIXED = {
    "hosts": mixed(unified("[{date}][web-1][gc]"), unified("[{date}][web-2][gc]", OTHER)),
    "pids": mixed(unified("[{s}s][41]", first_id=7), unified("[{s}s][42]", OTHER, 8)),
    "numbers": mixed(unified("[{s}s]", first_id=500), unified("[{s}s]", OTHER, 40)),
    "prefixes": mixed(unified("a | [{s}s]", first_id=7), unified("b | [{s}s]", OTHER, 7)),
    "java 8": mixed(
        labelled("a | ", java_8_events(PAUSES)), labelled("b | ", java_8_events(OTHER))
    ),
}


@pytest.mark.parametrize("told_by", MIXED)
def test_two_jvms_in_one_file_are_two_runs(sandbox: Sandbox, told_by: str) -> None:
    reply = read(sandbox, MIXED[told_by])
    worst = [min(oracle(PAUSES, w // MS), oracle(OTHER, w // MS)) for w in USUAL]
    assert values(reply) == pytest.approx(worst)
    assert (reply["rows"][0]["runs"], total(reply)["pauses"], total(reply)["exact"]) == (2, 6, True)


def test_two_jvms_that_nothing_tells_apart_are_inexact(sandbox: Sandbox) -> None:
    assert not total(read(sandbox, mixed(unified("[{s}s]"), unified("[{s}s]", OTHER))))["exact"]
