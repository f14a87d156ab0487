"""The protocol's proof, and what is promised to programs that have been built already."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from building import HERE, LIBRARIES, SHARED, compile_to, unsanitized
from support import BUILD, SOURCE, Daemon, Sandbox, built, need


@unsanitized
@pytest.mark.parametrize("variant, errors", [("BARRIER", 0), ("FENCED", 0), ("NO_BARRIER", 1)])
def test_the_model_holds_only_with_a_barrier(
    sandbox: Sandbox, tmp_path: Path, variant: str, errors: int
) -> None:
    sandbox.run([need("spin"), f"-D{variant}", "-a", HERE / "banks.pml"], cwd=tmp_path)
    pan = compile_to(sandbox, tmp_path / "pan", "-w", "-DSAFETY", tmp_path / "pan.c")
    said = sandbox.run([pan], cwd=tmp_path, status=None).out
    assert f"errors: {errors}\n" in said and "depth too small" not in said


def test_writers_and_a_harvester_in_one_process(sandbox: Sandbox) -> None:
    sandbox.run([built("tests/client/selftest")])


def test_a_segment_of_the_first_release_is_read_whole(sandbox: Sandbox) -> None:
    stored = (HERE / "corpus_segment/version-1").read_bytes()
    (sandbox.dir / "clients").mkdir(parents=True)
    (sandbox.dir / "clients/old").write_bytes(stored[:4096].ljust(320 << 10, b"\0") + stored[4096:])
    sandbox.run([built("tests/client/selftest"), "read"])
    daemon = Daemon(sandbox).start()
    assert daemon.total("counter")["sum"] == 9000
    assert daemon.total("sampler")["sum"] == 3000 * 1000003
    assert daemon.total("huge")["sum"] == 3 * 2.0**64


@unsanitized
def test_a_program_built_with_the_first_header_still_counts(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path
) -> None:
    sources = [HERE / name for name in ("host.c", "host_threads.c", "host_process.c")]
    old = compile_to(
        sandbox,
        tmp_path / "old",
        "-O2",
        "-include",
        HERE / "version-1/statclient.h",
        *sources,
        *SHARED,
    )
    sandbox.run([old, "eight-threads", "8000000"])
    assert daemon.total("writes")["sum"] == daemon.total("samples")["count"] == 8000000


@unsanitized
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the baseline is for x86-64")
def test_the_abi_has_only_grown(sandbox: Sandbox) -> None:
    baseline = HERE / "version-1/libstatclient.abi"
    options = ["--no-added-syms", "--hd2", SOURCE / "libclient"]
    sandbox.run([need("abidiff"), *options, baseline, LIBRARIES / "libstatclient.so"])


@unsanitized
@pytest.mark.parametrize("nm", [["-D", "libstatclient.so"], ["-g", "libstatclient.a"]])
def test_only_statd_names_are_exported(sandbox: Sandbox, nm: list[str]) -> None:
    listed = sandbox.run(["nm", "--defined-only", nm[0], LIBRARIES / nm[1]]).out
    names = set(re.findall(r"^\w+ [^A] (\S+)", listed, re.M))
    assert any(name.startswith("statd_add") for name in names)
    assert [n for n in names if not n.startswith(("statd_", "__x86.", "_.stapsdt"))] == []


@unsanitized
def test_the_readmes_client_builds_against_an_installed_copy(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path
) -> None:
    make = ["make", "-s", "-C", BUILD, f"DESTDIR={tmp_path}"]
    targets = ["install-libLTLIBRARIES", "install-includeHEADERS", "install-pkgconfigDATA"]
    sandbox.run([*make, *targets], env={"MAKEFLAGS": None})
    pkgconfig = next(tmp_path.rglob("statclient.pc")).parent
    env = {"PKG_CONFIG_PATH": str(pkgconfig), "PKG_CONFIG_SYSROOT_DIR": str(tmp_path)}
    flags = sandbox.run(["pkg-config", "--cflags", "--libs", "statclient"], env=env).out.split()
    client = re.findall(r"```c\n(.*?)```", (SOURCE / "README.md").read_text(), re.S)[0]
    languages = [("cc", "c", "-std=c11"), ("c++", "cc", "-std=c++11")]
    for compiler, suffix, standard in (entry for entry in languages if shutil.which(entry[0])):
        source = tmp_path / f"client.{suffix}"
        source.write_text(client)
        strict = [standard, "-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic"]
        subprocess.run([compiler, *strict, "-o", tmp_path / suffix, source, *flags], check=True)
        sandbox.run([tmp_path / suffix], env={"LD_LIBRARY_PATH": str(pkgconfig.parent)})
        assert daemon.total("work.items", app=suffix)["sum"] == 1000000


@unsanitized
def test_the_manuals_example_runs(daemon: Daemon, sandbox: Sandbox, tmp_path: Path) -> None:
    manual = (SOURCE / "man/libstatclient.3").read_text()
    (tmp_path / "m.c").write_text(re.findall(r"\.Bd -literal\n(.*?)\.Ed", manual, re.S)[0])
    sandbox.run(
        [compile_to(sandbox, tmp_path / "m", "-Wall", "-Werror", tmp_path / "m.c", *SHARED)]
    )
    assert (daemon.total("heap.allocated")["sum"], daemon.total("gc.pause")["count"]) == (4096, 1)
