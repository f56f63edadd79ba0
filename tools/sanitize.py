"""Builds the core with AddressSanitizer and UBSan in a copy of the checkout, and runs its tests there.

With `--threads` first, it uses ThreadSanitizer and the tests that start threads.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each group runs in a process of its own. The tests that are left out spend their time in Python.
CORE_TESTS = ["tests/core", "--ignore=tests/core/test_kernels.py"]
COMPILING_TESTS = ["tests/compiling", "tests/frontends"]
COMPILING_TESTS += [f"--ignore=tests/frontends/json_schema/test_{name}.py" for name in ("formats", "numbers")]
THREADED_TESTS = ["tests/core/test_batch.py", "tests/core/test_threads.py", "tests/compiling/test_compiler.py"]
# ThreadSanitizer ends a forked process that starts a thread.
THREADED_TESTS += ["--deselect=tests/core/test_batch.py::test_the_pool_survives_a_fork"]


def run(sanitizers: str, library: str, *groups: list[str]) -> int:
    copy = ROOT / "build" / library
    for name in ("oc_backend", "triton_kernels", "tests", "tools"):
        shutil.copytree(
            ROOT / name, copy / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy2(ROOT / name, copy)
    if (ROOT / "build" / "cython").exists():  # The C++ is the same, and its dates tell whether it is current.
        shutil.copytree(ROOT / "build" / "cython", copy / "build" / "cython", dirs_exist_ok=True)
    build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(build, cwd=copy, env=os.environ | {"OC_SANITIZE": sanitizers}, check=True, stdout=subprocess.DEVNULL)
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in (f"lib{library}.so", "libstdc++.so")
    ]
    variables = {"LD_PRELOAD": " ".join(libraries), "PYTHONMALLOC": "malloc", "PYTHONPATH": str(copy)}
    variables["ASAN_OPTIONS"] = "detect_leaks=0"
    tests = [sys.executable, "-m", "pytest", "--quiet", "--capture=sys"]
    running = [subprocess.Popen([*tests, *group], cwd=copy, env=os.environ | variables) for group in groups]
    return max([abs(process.wait()) for process in running])


def main(*arguments: str) -> int:
    if arguments[:1] == ("--threads",):
        return run("thread", "tsan", [*THREADED_TESTS, *arguments[1:]])
    groups = [[*CORE_TESTS, *COMPILING_TESTS, *arguments]] if arguments else [CORE_TESTS, COMPILING_TESTS]
    return run("address,undefined", "asan", *groups)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
