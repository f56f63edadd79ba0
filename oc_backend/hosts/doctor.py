"""Examines this environment without starting an engine."""

from __future__ import annotations

import os
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from oc_backend import __version__
from oc_backend.hosts.seams import NAME
from oc_backend.hosts.sglang.features import PLUGIN as SGLANG
from oc_backend.hosts.vllm.features import PLUGIN as VLLM

_ENGINES = {
    "vllm": (VLLM, "vllm.general_plugins", "VLLM_PLUGINS"),
    "sglang": (SGLANG, "sglang.srt.plugins", "SGLANG_PLUGINS"),
}


def _engine(name: str) -> dict[str, Any]:
    plugin, group, allow_list = _ENGINES[name]
    version = plugin.version
    problems = [plugin.problem] if version and plugin.problem else []
    fallbacks = plugin.fallbacks if version and not problems else {}
    if version and not metadata.entry_points(group=group, name=NAME):
        problems.append("our plugin is not registered, so install oc-backend with pip")
    if version and NAME not in os.environ.get(allow_list, NAME).split(","):
        problems.append(f"{allow_list} does not list {NAME}")
    return {"name": name, "version": version, "tested": plugin.tested, "problems": problems, "fallbacks": fallbacks}


def examine() -> dict[str, Any]:
    kernel, device = "cpu", "no GPU is visible"
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            from oc_backend.core.api import kernels, torch_masks

            chosen = kernels.choose(torch.device("cuda", torch.cuda.current_device()), torch.float32, 32_000, "compact")
            kernel, device = "torch" if chosen is torch_masks else "triton", torch.cuda.get_device_name()
    engines = [_engine(name) for name in _ENGINES]
    return {"oc_backend": __version__, "engines": engines, "kernel": kernel, "device": device}
