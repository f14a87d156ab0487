"""Compiles programs against the build tree's library, as a user's own build would."""

import os
import shlex
from pathlib import Path

import pytest
from support import BUILD, SANITIZED, SOURCE, Sandbox

HERE = SOURCE / "tests/client"
LIBRARIES = BUILD / "libclient/.libs"
STATIC = [str(LIBRARIES / "libstatclient.a")]
SHARED = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lstatclient"]
HOST_SOURCES = [str(HERE / name) for name in ("host.c", "host_threads.c", "host_process.c")]

unsanitized = pytest.mark.skipif(SANITIZED, reason="cannot be combined with ASan")


def compile_to(sandbox: Sandbox, output: Path, *args: str | Path, compiler: str = "CC") -> Path:
    command = shlex.split(os.environ.get(compiler) or {"CC": "cc", "CXX": "c++"}[compiler])
    includes = [f"-I{SOURCE}", f"-I{SOURCE}/libclient"]
    sandbox.run([*command, "-D_GNU_SOURCE", "-pthread", *includes, "-o", output, *args])
    return output
