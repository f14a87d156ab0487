"""What `make install` lays down for the service, the manual and CMake."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

from support import BUILD, SANITIZED, SOURCE, Daemon, Sandbox, need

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


def make(target: str, root: Path) -> None:
    argv = [need("make"), "-sC", str(BUILD), target, f"DESTDIR={root}"]
    subprocess.run(argv, env={**os.environ, "MAKEFLAGS": ""}, check=True)


def only(root: Path, pattern: str) -> Path:
    (path,) = root.rglob(pattern)
    return path


@pytest.fixture(scope="module")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("root")
    make("install", path)
    return path


def test_each_function_has_a_manual_and_each_unit_its_program(root: Path) -> None:
    header = (SOURCE / "libclient/statclient.h").read_text()
    functions = set(re.findall(r"^STATD_API_ .*?\b(statd_\w+)(?<!_v\d)\(", header, re.M))
    assert len(functions) > 20
    for function in functions:
        assert only(root, f"{function}.3").resolve() == only(root, "libstatclient.3")
    for unit in root.rglob("*.service"):
        (program,) = re.findall(r"^ExecStart=/(\S+)", unit.read_text(), re.M)
        assert (root / program).exists()


def test_an_edited_config_is_neither_overwritten_nor_removed(tmp_path: Path) -> None:
    make("install-config", tmp_path)
    config = only(tmp_path, "statd/statd.conf")
    make("uninstall-config", tmp_path)
    assert not config.exists()
    config.write_text("# Edited.\n")
    make("install-config", tmp_path)
    make("uninstall-config", tmp_path)
    assert config.read_text() == "# Edited.\n"


@pytest.mark.skipif(SANITIZED, reason="a sanitized library needs flags of its own")
def test_cmake_finds_the_library(daemon: Daemon, root: Path, tmp_path: Path) -> None:
    cmake, sandbox = need("cmake"), daemon.sandbox
    prefix = only(root, "statclient.h").parents[1]
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.c").write_text(MAIN)
    options: dict[str, Any] = {"cwd": tmp_path, "env": {"CC": None, "MAKEFLAGS": None}}
    sandbox.run([cmake, "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}"], **options)
    sandbox.run([cmake, "--build", "out"], **options)
    for program in "shared", "static":
        sandbox.run([tmp_path / "out" / program])
        assert daemon.total("c", app=program)["sum"] == 21


def test_the_service_is_rated_two_or_better(sandbox: Sandbox) -> None:
    unit = BUILD / "etc/statd.service"
    analyze = need("systemd-analyze")
    if not unit.exists() or "--offline" not in sandbox.run([analyze, "--help"]).out:
        pytest.skip("needs libsystemd, and systemd 250")
    sandbox.run([analyze, "security", "--offline=true", "--threshold=20", unit])
