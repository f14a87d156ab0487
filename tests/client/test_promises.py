"""The protocol's proof, and what is promised to programs that have been built already."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from building import HERE, LIBRARIES, SHARED, compile_to, unsanitized
from support import BUILD, SOURCE, Daemon, Sandbox, built, need


@unsanitized
@pytest.mark.parametrize("fault", [None, "SPLIT_ADD", "NO_RECHECK", "NO_SWEEP", "NO_RECEIPT"])
def test_the_model_holds_only_with_every_part_of_the_protocol(
    sandbox: Sandbox, tmp_path: Path, fault: str | None
) -> None:
    sandbox.run([need("spin"), f"-D{fault}", "-a", HERE / "layout.pml"], cwd=tmp_path)
    pan = compile_to(sandbox, tmp_path / "pan", "-w", "-DSAFETY", tmp_path / "pan.c")
    said = sandbox.run([pan], cwd=tmp_path, status=None).out
    assert f"errors: {int(bool(fault))}\n" in said and "depth too small" not in said


def test_writers_and_a_harvester_in_one_process(sandbox: Sandbox) -> None:
    sandbox.run([built("tests/client/selftest")])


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
