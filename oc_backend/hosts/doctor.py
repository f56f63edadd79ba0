"""Examines this environment without starting an engine."""

from __future__ import annotations

import os
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from oc_backend.core.api.bitmask import kernel_for
from oc_backend.hosts import seams, sglang, vllm

_ENGINES = {
    "vllm": (vllm.TESTED, vllm.SEAMS, "vllm.general_plugins", "VLLM_PLUGINS"),
    "sglang": (sglang.TESTED, sglang.SEAMS, "sglang.srt.plugins", "SGLANG_PLUGINS"),
}


def _version(name: str) -> str | None:
    return next((distribution.version for distribution in metadata.distributions(name=name)), None)


def _engine(name: str) -> dict[str, Any]:
    tested, expected, group, allow_list = _ENGINES[name]
    version = _version(name)
    problems = [f"it lacks {seam}" for seam in seams.moved(expected)] if version else []
    if version and not metadata.entry_points(group=group, name="oc"):
        problems.append("our plugin is not registered, so install oc-backend with pip")
    if version and "oc" not in os.environ.get(allow_list, "oc").split(","):
        problems.append(f"{allow_list} does not list oc")
    return {"name": name, "version": version, "tested": tested, "problems": problems}


def examine() -> dict[str, Any]:
    kind, device = "cpu", "no GPU is visible"
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            kind, device = "cuda", torch.cuda.get_device_name()
    engines = [_engine(name) for name in _ENGINES]
    return {"oc_backend": _version("oc-backend"), "engines": engines, "kernel": kernel_for(kind), "device": device}
