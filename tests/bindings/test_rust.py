"""The Rust crate, built offline by the oldest compiler at hand, as a user's would be."""

import shutil
from pathlib import Path

import pytest
from expected import check_program
from support import BUILD, SANITIZED, SOURCE, Sandbox, need

CRATE = SOURCE / "bindings/rust"
LIBRARIES = BUILD / "libclient/.libs"

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitized library needs flags of its own")


@pytest.fixture
def env(tmp_path: Path) -> dict[str, str]:
    """As if the library were installed in the build tree. Debian's compiler comes first."""
    description = (BUILD / "libclient/statclient.pc").read_text()
    folder = tmp_path / "pkgconfig"
    folder.mkdir()
    lines = description.splitlines()
    lines = [f"libdir={LIBRARIES}" if line.startswith("libdir=") else line for line in lines]
    (folder / "statclient.pc").write_text("\n".join(lines) + "\n")
    tools = Path(shutil.which("cargo", path="/usr/bin") or need("cargo")).parent
    return {
        "PKG_CONFIG_PATH": str(folder),
        "PATH": f"{tools}:/usr/bin:/bin",
        "CARGO_HOME": str(tmp_path / "cargo"),
        "CARGO_TARGET_DIR": str(tmp_path / "target"),
    }


@pytest.fixture
def repository(sandbox: Sandbox, tmp_path: Path) -> Path:
    """A git repository that has the crate where the project's has it."""
    top = tmp_path / "statd"
    ignored = shutil.ignore_patterns("target", "Cargo.lock")
    shutil.copytree(CRATE, top / "bindings/rust", ignore=ignored, copy_function=shutil.copyfile)
    for folder in top.rglob("*/"):
        folder.chmod(0o755)
    git = [need("git"), "-C", str(top), "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "The crate"]:
        sandbox.run([*git, *command], env={"GIT_CONFIG_GLOBAL": "/dev/null"})
    return top


def test_a_dependent_crate_gives_its_figures(
    sandbox: Sandbox, tmp_path: Path, repository: Path, env: dict[str, str]
) -> None:
    (tmp_path / "user/src").mkdir(parents=True)
    shutil.copyfile(SOURCE / "tests/bindings/program.rs", tmp_path / "user/src/main.rs")
    (tmp_path / "user/Cargo.toml").write_text(
        '[package]\nname = "program"\nversion = "0.1.0"\nedition = "2021"\n'
        f'[dependencies]\nstatclient = {{ git = "file://{repository}" }}\n'
    )
    sandbox.run(["cargo", "build", "--release"], cwd=tmp_path / "user", env=env)
    program = tmp_path / "target/release/program"
    check_program(sandbox, program, {"LD_LIBRARY_PATH": str(LIBRARIES)})
    sandbox.run([program], env={"LD_LIBRARY_PATH": str(LIBRARIES), "STATD_DISABLE": "1"})


def test_its_example_installs_from_git_and_runs(
    sandbox: Sandbox, tmp_path: Path, repository: Path, env: dict[str, str]
) -> None:
    install = ["cargo", "install", "--debug", "--git", f"file://{repository}", "--example=workers"]
    sandbox.run([*install, "statclient"], env=env)
    report = sandbox.statctl("run", "--json", "-o-", "--", tmp_path / "cargo/bin/workers").json()
    totals = [(row["name"], row["over"]["total"]) for row in report["get"]["rows"]]
    assert [total["sum"] for name, total in totals if name == "jobs.done"] == [100_000, 100_000]
    assert [total["count"] for name, total in totals if name == "job"] == [200_000]


def test_the_examples_in_its_docs_run(
    sandbox: Sandbox, repository: Path, env: dict[str, str]
) -> None:
    env["LD_LIBRARY_PATH"] = str(LIBRARIES)
    command = ["cargo", "test", "--offline", "--doc"]
    out = sandbox.run(command, cwd=repository / "bindings/rust", env=env).out
    assert out.count(" ... ok") >= 9 and "0 ignored" in out


def test_a_library_of_another_layout_is_refused(
    sandbox: Sandbox, repository: Path, env: dict[str, str]
) -> None:
    description = Path(env["PKG_CONFIG_PATH"], "statclient.pc")
    description.write_text(description.read_text().replace("layout=2", "layout=3"))
    command = ["cargo", "check", "--offline"]
    result = sandbox.run(command, cwd=repository / "bindings/rust", env=env, status=101)
    assert "has layout 3, and this crate needs layout 2" in result.err
