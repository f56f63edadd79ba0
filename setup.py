"""Builds the Cython modules. OC_SANITIZE names sanitizers, such as address,undefined, and turns assertions on.

Each .pyx is compiled, and each .py that has a .pxd beside it. Such a .pxd gives the types that Cython works with.
Such a .py has no `match` statement, as Cython 3 turns some into code that crashes.
"""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CORES = os.cpu_count()
SANITIZERS = os.environ.get("OC_SANITIZE")
SANITIZE = [f"-fsanitize={SANITIZERS}", "-fno-sanitize-recover=all"] if SANITIZERS else []
OPTIMISE = ["-O1", "-g1", "-D_GLIBCXX_SANITIZE_VECTOR"] if SANITIZE else ["-O3", "-g0", "-DCYTHON_WITHOUT_ASSERTIONS"]
# Row loops get an AVX2 clone that the loader picks at run time, so the wheel stays portable.
CAN_CLONE = platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"
SIMD = '__attribute__((target_clones("avx2","default")))' if CAN_CLONE else ""
# A compile runs through many modules with cold caches, so each call is spared its stub.
DIRECT_CALLS = ["-fno-plt"] if platform.system() == "Linux" else []
DIRECTIVES = {
    ".pyx": {"boundscheck": False, "wraparound": False, "cdivision": True},
    # A .py keeps Python's checks, and its annotations are for mypy alone.
    ".py": {"annotation_typing": False, "nonecheck": True, "overflowcheck": True, "binding": False},
}
COMMON_DIRECTIVES = {"language_level": 3, "auto_pickle": False, "autotestdict": False}


def extension(source: Path) -> Extension:
    # Code that mostly calls Python's API gains nothing from -O3, which is slower to build.
    level = ["-O2"] if source.suffix == ".py" and not SANITIZE else []
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        language="c++",
        define_macros=[("OC_SIMD", SIMD)],
        extra_compile_args=["-std=c++17", "-Wno-unused", *OPTIMISE, *level, *DIRECT_CALLS, *SANITIZE],
        extra_link_args=SANITIZE,
    )


def compiled(suffix: str) -> list[Extension]:
    sources = sorted(Path("oc_backend").rglob(f"*{suffix}"))
    extensions = [extension(source) for source in sources if suffix == ".pyx" or source.with_suffix(".pxd").exists()]
    directives = COMMON_DIRECTIVES | DIRECTIVES[suffix]
    return list(cythonize(extensions, build_dir="build/cython", compiler_directives=directives, nthreads=CORES))


if __name__ == "__main__":  # Cython's workers may import this file.
    setup(
        packages=[*find_packages(include=["oc_backend*"]), "oc_backend.triton_kernels"],
        package_dir={"oc_backend.triton_kernels": "triton_kernels"},
        options={"build_ext": {"parallel": CORES}},
        ext_modules=compiled(".pyx") + compiled(".py"),
    )
