"""What `make install` lays down for the service, the manual and CMake."""

import re
from pathlib import Path
from typing import Any

import pytest

from support import BUILD, SANITIZED, SOURCE, Sandbox, need

PROJECT = """
cmake_minimum_required(VERSION 3.19)
project(user C)
find_package(statclient 99 QUIET)
if(statclient_FOUND)
  message(FATAL_ERROR "it claims to be a later version")
endif()
find_package(statclient 1.0 REQUIRED)
add_executable(shared main.c)
target_link_libraries(shared statclient::statclient)
add_executable(static main.c)
target_link_libraries(static statclient::static)
"""

MAIN = """
#include <statclient.h>
int main(void) { statd_add(statd_counter_new("c", 0, 0, 0), 21); return 0; }
"""


def make(sandbox: Sandbox, target: str, root: Path) -> None:
    env = {"MAKEFLAGS": None}
    sandbox.run([need("make"), "-sC", BUILD, target, f"DESTDIR={root}"], env=env)


def only(root: Path, pattern: str) -> Path:
    (path,) = root.rglob(pattern)
    return path


def test_install_and_uninstall(sandbox: Sandbox, tmp_path: Path) -> None:
    make(sandbox, "install", tmp_path)
    header = (SOURCE / "libclient/statclient.h").read_text()
    functions = set(re.findall(r"^STATD_API_ .*?\b(statd_\w+)\(", header, re.M))
    assert len(functions) > 20
    for function in functions:
        assert only(tmp_path, f"{function}.3").resolve() == only(tmp_path, "libstatclient.3")
    for unit in tmp_path.rglob("*.service"):
        (program,) = re.findall(r"^ExecStart=/(\S+)", unit.read_text(), re.M)
        assert (tmp_path / program).exists()

    config = only(tmp_path, "statd/statd.conf")
    config.write_text("# Edited.\n")
    make(sandbox, "install-data", tmp_path)
    make(sandbox, "uninstall", tmp_path)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [config]
    assert config.read_text() == "# Edited.\n"


@pytest.mark.skipif(SANITIZED, reason="a sanitized library needs flags of its own")
def test_cmake_finds_the_library(sandbox: Sandbox, tmp_path: Path) -> None:
    cmake = need("cmake")
    make(sandbox, "install", tmp_path / "root")
    prefix = only(tmp_path, "statclient.h").parents[1]
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.c").write_text(MAIN)
    options: dict[str, Any] = {"cwd": tmp_path, "env": {"CC": None, "MAKEFLAGS": None}}
    sandbox.run([cmake, "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}"], **options)
    sandbox.run([cmake, "--build", "out"], **options)
    for program in "shared", "static":
        report = sandbox.root / f"{program}.json"
        sandbox.statctl("--json", "run", "-o", report, "--", tmp_path / "out" / program)
        assert re.search(r'"sum": ?21\b', report.read_text())


def test_the_service_is_rated_two_or_better(sandbox: Sandbox) -> None:
    unit = BUILD / "etc/statd.service"
    analyze = need("systemd-analyze")
    if not unit.exists() or "--offline" not in sandbox.run([analyze, "--help"]).out:
        pytest.skip("needs libsystemd, and systemd 250")
    sandbox.run([analyze, "security", "--offline=true", "--threshold=20", unit])
