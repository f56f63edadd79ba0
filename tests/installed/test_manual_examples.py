"""Runs the manual's examples on the package as users get it. Those that need a server are in tests/servers."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from manual import PAGES, ROOT, blocks


def install(folder, source):
    """A function that runs a command beside a copy of the examples, in a new environment that holds the package."""
    venv.create(folder / "env", symlinks=True)
    python = str(folder / "env" / "bin" / "python")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--quiet", source], check=True)
    # Optional libraries such as torch are borrowed, after the environment's own.
    next((folder / "env").glob("lib/*/site-packages")).joinpath("extras.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(ROOT / "examples", folder / "examples")
    variables = {**os.environ, "PYTHONPATH": "", "PATH": f"{folder / 'env' / 'bin'}:{os.environ['PATH']}"}

    def run(command, given=""):
        done = subprocess.run(
            command, input=given, shell=True, cwd=folder, env=variables, text=True, capture_output=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    assert str(folder) in run("python -c 'import oc_backend; print(oc_backend.__file__)'").stdout
    return run


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = ["wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", str(folder), str(ROOT)]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    return install(folder, str(next(folder.glob("*.whl"))))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p.stem not in ("vllm", "sglang")], ids=str
)
def test_python_examples(from_wheel, page):
    assert from_wheel("python -", "\n".join(blocks(page, "python"))).returncode == 0


SESSIONS = [step for page in PAGES for block in blocks(page, "console") for step in f"\n{block}".split("\n$ ")[1:]]


@pytest.mark.parametrize("step", SESSIONS, ids=lambda step: step.partition("\n")[0])
def test_commands_print_what_is_shown(from_wheel, step):
    command, *shown = step.strip().split("\n")
    done = from_wheel(command)
    assert done.returncode == 0 or shown
    for line in shown:
        assert line.removesuffix("...") in done.stdout + done.stderr


def test_the_kernel_is_installed_under_our_name_only(from_wheel):
    code = "from importlib.util import find_spec as f; print(f('triton_kernels'), f('oc_backend.triton_kernels').name)"
    assert from_wheel("python -", code).stdout == "None oc_backend.triton_kernels\n"


def test_from_a_git_url(tmp_path):
    run = install(tmp_path, f"git+{ROOT.as_uri()}")
    assert run("python -", "\n".join(blocks(ROOT / "README.md", "python"))).returncode == 0
