"""Runs mypy on the source, and checks the stubs against the compiled modules.

mypy does not follow the mapping of `triton_kernels` into the package, so it is given a tree of links.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    config = str(ROOT / "pyproject.toml")
    stubs = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.glob("oc_backend/**/*.pyi")]
    with TemporaryDirectory() as folder:
        package = Path(folder, "oc_backend")
        package.mkdir()
        for path in [*(ROOT / "oc_backend").iterdir(), ROOT / "triton_kernels"]:
            (package / path.name).symlink_to(path)
        others = [ROOT / "benchmarks", ROOT / "setup.py", *ROOT.glob("tools/*.py"), *ROOT.glob("tools/cpu/sglang/*.py")]
        others.append(ROOT / "tools" / "cpu" / "vllm" / "oc_cpu_platform")
        commands = [
            [
                "mypy",
                "--config-file",
                config,
                "--cache-dir",
                str(ROOT / ".mypy_cache"),
                "oc_backend",
                *map(str, others),
            ],
            ["mypy.stubtest", "--mypy-config-file", config, *stubs],
        ]
        return any(subprocess.run([sys.executable, "-m", *words], cwd=folder).returncode for words in commands)


if __name__ == "__main__":
    sys.exit(main())
