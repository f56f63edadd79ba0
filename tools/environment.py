"""Creates one of the Makefile's virtual environments: `python tools/environment.py dev|bench|vllm|sglang FOLDER`.

An engine is always its official wheel, of the tested release or of one named as in `vllm-0.35.0`. With a GPU it
is installed as published. Without one it gets its own requirements less those that need CUDA, and `tools/cpu` stands in
for its compiled kernels. Any other name, such as `python3.14`, gets what the unit tests need.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tomllib
import venv
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
TORCH = "torch==2.13.0"


@dataclass(frozen=True)
class Engine:
    version: str
    gpu_only: str
    """Matches the start of each requirement that is left out on a CPU."""
    torch: tuple[str, ...]
    """The torch that it runs on without a GPU, in place of its own pin."""
    also: str


ENGINES = {
    "vllm": Engine(
        "0.36.0",
        "torch|pynvvideo|flashinfer|tilelang|nvidia|nvtx|fastsafetensors|instanttensor|quack|tokenspeed|humming",
        (TORCH,),
        "triton==3.9.0",
    ),
    "sglang": Engine(
        "1.0.1",
        "cuda|flashinfer|humming|nvidia-cutlass|nvidia-mathdx|nvshmem|quack|sgl-|sglang-kernel"
        "|tilelang|tml-renderers|torch(?!ao)|triton",
        ("torch==2.14.1", "torchvision==0.29.1"),
        "dill",
    ),
}


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = str(folder / "bin" / "python")
        if not (folder / "bin" / "pip").exists():
            venv.create(folder, with_pip=True, symlinks=True)
        self.pip("uv")

    def run(self, module: str, *arguments: str) -> None:
        if subprocess.run([self.python, "-m", module, *arguments]).returncode:
            sys.exit(f"Could not set up {self.folder}: {module} failed, as it says above.")

    def pip(self, *arguments: str) -> None:
        self.run("pip", "install", "--quiet", "--quiet", "--disable-pip-version-check", *arguments)

    def uv(self, *arguments: str) -> None:
        self.run("uv", "pip", "install", "--quiet", *arguments)

    def torch(self, *pins: str) -> None:
        """Installs torch with pip, which follows the user's configuration and so may find a build without CUDA."""
        self.pip(*pins)
        for marker in self.folder.glob("lib/python*/site-packages/torch*.dist-info/REQUESTED"):
            marker.unlink()  # uv fails on pip's marker when it is asked for the same package

    def requirements_of(self, name: str) -> list[str]:
        site = [str(path) for path in self.folder.glob("lib/python*/site-packages")]
        (distribution,) = metadata.distributions(name=name, path=site)
        return [line for line in distribution.requires or () if "extra ==" not in line]


def has_gpu() -> bool:
    smi = shutil.which("nvidia-smi")
    return smi is not None and subprocess.run([smi, "-L"], capture_output=True).stdout.startswith(b"GPU")


def install_engine(environment: Environment, name: str, version: str) -> None:
    engine = ENGINES[name]
    release = f"{name}=={version or engine.version}"
    if has_gpu():
        environment.uv(release)
        return
    environment.torch(*engine.torch)
    environment.uv("--no-deps", release)
    wanted = [line for line in environment.requirements_of(name) if not re.match(engine.gpu_only, line, re.IGNORECASE)]
    environment.uv(*wanted, *engine.torch, engine.also)
    if name == "vllm":
        with TemporaryDirectory() as folder:  # Building would leave files in the checkout.
            environment.uv(
                "--reinstall-package",
                "oc-cpu-platform",
                str(shutil.copytree(ROOT / "tools" / "cpu" / name, Path(folder) / name)),
            )


def main(name: str, folder: str) -> None:
    print(f"Setting up {folder}. The first time, this takes a few minutes.", flush=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    environment = Environment(Path(folder).resolve())
    groups = project["dependency-groups"]
    engine, _, version = name.partition("-")
    if engine in ENGINES:
        install_engine(environment, engine, version)
        wanted += groups["test-servers"]
    elif name in ("dev", "bench"):
        environment.torch(TORCH)
        wanted += [*extras["transformers"], *(groups["bench"] if name == "bench" else groups["test"] + groups["lint"])]
    else:
        wanted += [TORCH, *extras["transformers"], *groups["test"]]
    environment.uv(*wanted)
    if name in ("bench", "vllm"):
        environment.uv("--no-deps", "llama-models")  # only for the Llama 3 vocabulary that it holds


if __name__ == "__main__":
    main(*sys.argv[1:])
