"""The tutorial's program and commands, as they are printed."""

import re

import pytest
from support import BUILD, SANITIZED, SOURCE, Daemon, Sandbox

TUTORIAL = (SOURCE / "docs/tutorial.md").read_text()
PKG_CONFIG = "$(pkg-config --cflags --libs statclient)"


@pytest.mark.skipif(SANITIZED, reason="a sanitized library needs flags of its own")
def test_each_command_prints_the_columns_that_it_shows(sandbox: Sandbox, daemon: Daemon) -> None:
    (sandbox.root / "table.c").write_text(re.findall(r"```c\n(.*?)```", TUTORIAL, re.S)[0])
    flags = f"-I{SOURCE}/libclient {BUILD}/libclient/.libs/libstatclient.a"
    env = {"PATH": f"{BUILD}/ctl:{BUILD}/daemon:/usr/bin:/bin"}
    steps = re.findall(r"^\$ (.*)\n((?:[^$`\n].*\n|\n)*)", TUTORIAL, re.M)
    assert len(steps) == 8

    for command, shown in steps:
        result = sandbox.run(["sh", "-c", command.replace(PKG_CONFIG, flags)], env=env)
        printed = [line.split() for line in (result.out + result.err).splitlines()]
        for heading in re.findall(r"^APP .*", shown, re.M):
            assert heading.split() in printed, command

    assert daemon.total("table.put")["count"] == 1_000_000
    assert daemon.total("table.grow")["count"] == 12
