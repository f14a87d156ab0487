"""statclient.hpp, built as a user's program would be."""

import os
from pathlib import Path

import pytest
from expected import check_program
from support import BUILD, SOURCE, Sandbox, need

STRICT = "-Wall -Wextra -Wconversion -Wsign-conversion -Wshadow -Wpedantic -Werror".split()
BARE = ["-fno-exceptions", "-fno-rtti"]
FLAGS = [*STRICT, *BARE, f"-I{SOURCE}/libclient", f"-I{SOURCE}/bindings/cpp"]
PROGRAM = SOURCE / "tests/bindings/program.cc"


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_every_kind_gives_its_figures(sandbox: Sandbox, tmp_path: Path, standard: str) -> None:
    flags = [*FLAGS, *os.environ.get("STATD_SANITIZE", "").split(), f"-std={standard}", "-O1"]
    library = BUILD / "libclient/.libs/libstatclient.a"
    sandbox.run([need("g++"), *flags, PROGRAM, library, "-pthread", "-o", tmp_path / "program"])
    check_program(sandbox, tmp_path / "program")


@pytest.mark.parametrize(
    "compiler, option", [("clang++", "-O2"), ("g++", "-DSTATD_DISABLE")], ids=["clang", "disabled"]
)
def test_it_compiles_with_no_warning(sandbox: Sandbox, compiler: str, option: str) -> None:
    flags = [*FLAGS, "-Wold-style-cast", "-Wzero-as-null-pointer-constant", "-std=c++17", option]
    sandbox.run([need(compiler), *flags, "-fsyntax-only", PROGRAM])


def test_fields_of_the_wrong_type_or_number_do_not_compile(sandbox: Sandbox) -> None:
    lines = [
        "#include <statclient.hpp>",
        'statd::event<int, std::string> event("event", "number", "text");',
        'void right() { event.emit(1, "one"); }',
        'void swapped() { event.emit("one", 1); }',
        "void too_few() { event.emit(1); }",
        'statd::event<int, int> unnamed("event", "first");',
    ]
    command = [need("g++"), *FLAGS, "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    errors = sandbox.run(command, stdin="\n".join(lines).encode(), status=1).err.splitlines()
    assert {line.split(":")[1] for line in errors if ": error: " in line} == {"4", "5", "6"}
