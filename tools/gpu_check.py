"""Builds the core in place, runs the kernels' tests, and writes their benchmark: `make gpu-check`.

It uses the Python that runs it, as it is, and installs nothing. Without a GPU it fails, unless `--rehearse` has it take
every step in Triton's interpreter.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NEEDED = ["Cython", "numpy", "pytest", "setuptools", "torch", "triton"]
TESTS = ["tests/core/test_kernels.py", "tests/core/test_bitmask.py"]


def run(*arguments: str) -> int:
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONUNBUFFERED": "1"}
    variables.pop("TRITON_INTERPRET", None)
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=variables).returncode


def benchmark(rehearses: bool) -> str:
    sys.path.insert(0, str(ROOT))
    import oc_backend

    oc_backend.__path__.append(str(ROOT))  # An install would have put `triton_kernels` inside the package.
    import torch
    import triton

    from benchmarks import gpu

    versions = f"Python {sys.version.split()[0]}, torch {torch.__version__}, Triton {triton.__version__}"
    if rehearses:
        return f"A rehearsal in Triton's interpreter, whose times mean nothing. {versions}.\n\n{gpu.run(gpu.REHEARSAL)}"
    return f"{torch.cuda.get_device_name()}, {versions}.\n\n{gpu.run(gpu.ON_A_GPU)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gpu-check ARGS=", description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check.md", help="the benchmark's file")
    settings = parser.parse_args()
    if missing := [name for name in NEEDED if not find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}. Name another with PYTHON=.")
    os.environ["TRITON_INTERPRET"] = "1" if settings.rehearse else "0"
    import torch

    if not settings.rehearse and not torch.cuda.is_available():
        sys.exit("torch sees no GPU. To take every step in Triton's interpreter, add ARGS=--rehearse.")
    if run("setup.py", "--quiet", "build_ext", "--inplace"):
        sys.exit("The build failed, as it says above.")
    failed = run("-m", "pytest", "--quiet", *TESTS)
    text = f"# make gpu-check\n\nThe tests {'FAILED' if failed else 'passed'}.\n\n{benchmark(settings.rehearse)}\n"
    settings.out.parent.mkdir(parents=True, exist_ok=True)
    settings.out.write_text(text, encoding="utf-8")
    print(f"\n{text}\nWritten to {settings.out}.")
    return failed


if __name__ == "__main__":
    sys.exit(main())
