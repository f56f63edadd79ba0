"""Runs vLLM's official wheel on a CPU, with its real scheduler and GPU model runner. Slow, and not for production."""

from __future__ import annotations

import os


def detect() -> str | None:
    return "oc_cpu_platform.platform.Platform" if os.environ.get("OC_CPU_PLATFORM") else None
