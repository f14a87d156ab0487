"""What the C++ header and the Rust crate cost beside C."""

import collections
import shutil
from pathlib import Path

from figures import Figure, ratios, total_check
from rig import BenchError, Daemon, Options, Rig, Tables

SOURCE = Path(__file__).resolve().parents[1]
HERE = SOURCE / "bench/bindings"
LIMITS = {("add", "Rust"): 1.2, ("sample", "Rust"): 1.2}


def build(rig: Rig) -> Path:
    if not shutil.which("rustc"):
        raise BenchError("needs rustc")
    rustc: list[str | Path] = ["rustc", "-O", "--edition=2021", "-Cllvm-args=-align-loops=64"]
    crate = SOURCE / "bindings/rust/src/lib.rs"
    rig.run([*rustc, "--crate-type=rlib", "--crate-name=statclient", crate])
    rig.run([*rustc, "--crate-type=staticlib", "-L.", "--extern=statclient", HERE / "loops.rs"])
    flags = ["-O2", "-falign-loops=64", f"-I{SOURCE}/libclient", f"-I{SOURCE}/bindings/cpp"]
    libraries = rig.build / "libclient/.libs"
    links = ["libloops.a", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lstatclient"]
    program = rig.build / "bench/languages"
    rig.run(["cc", *flags, "-c", HERE / "loops.c"])
    rig.run(["c++", "-std=c++17", *flags, HERE / "main.cc", "loops.o", *links, "-o", program])
    return program


def languages(options: Options) -> Tables:
    """an add, a sample and a phase from C++ and Rust, beside C"""
    times: dict[tuple[str, str], list[float]] = collections.defaultdict(list)
    written: collections.Counter[str] = collections.Counter()
    with Rig(options) as rig:
        program, daemon = build(rig), Daemon(rig)
        for line in rig.run([program, options.pick(61, 2)]).splitlines():
            job, language, ns, calls = line.split()
            times[job, language].append(float(ns))
            written[job] += int(calls)
        checks = [total_check(job, count, daemon.total(job)) for job, count in written.items()]
    yield "Other languages, time over C's", [
        *(
            Figure(
                f"{job}: {language}",
                "x",
                ratios(times[job, language], times[job, "C"]),
                at_most=LIMITS.get((job, language)),
            )
            for job in sorted(written)
            for language in ("C++", "Rust")
        ),
        *checks,
    ]
