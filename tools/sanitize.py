"""Builds the core with AddressSanitizer and UBSan in a copy of the checkout, and runs its tests there."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build" / "sanitized"
TESTS = ["tests/core", "tests/compiling", "tests/frontends"]
# These spend their time in Python.
LEFT_OUT = ["tests/frontends/json_schema/test_formats.py", "tests/frontends/json_schema/test_numbers.py"]


def main(*arguments: str) -> int:
    for name in ("oc_backend", "triton_kernels", "tests", "tools"):
        shutil.copytree(
            ROOT / name, COPY / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy2(ROOT / name, COPY)
    build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(build, cwd=COPY, env=os.environ | {"OC_SANITIZE": "1"}, check=True, stdout=subprocess.DEVNULL)
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    variables = {"LD_PRELOAD": " ".join(libraries), "PYTHONMALLOC": "malloc", "PYTHONPATH": str(COPY)}
    variables["ASAN_OPTIONS"] = "detect_leaks=0"
    tests = [sys.executable, "-m", "pytest", "--quiet", "--capture=sys", *TESTS]
    tests += [f"--ignore={path}" for path in LEFT_OUT]
    return subprocess.run([*tests, *arguments], cwd=COPY, env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
