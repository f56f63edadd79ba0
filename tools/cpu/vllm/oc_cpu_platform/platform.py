"""vLLM's CPU platform, less the compiled extension that the CUDA wheel lacks."""

from __future__ import annotations

from typing import Any

from vllm.platforms.cpu import CpuPlatform


class Platform(CpuPlatform):  # type: ignore[misc]
    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        """Keep two defaults of a GPU server that the CPU platform turns off: async scheduling, and one process."""
        parallel, scheduler = vllm_config.parallel_config, vllm_config.scheduler_config
        executor, overlapped = parallel.distributed_executor_backend, scheduler.async_scheduling
        if parallel.worker_cls == "auto":
            parallel.worker_cls = "oc_cpu_platform.worker.Worker"
        super().check_and_update_config(vllm_config)
        scheduler.async_scheduling = overlapped
        if executor == "uni":
            parallel.distributed_executor_backend = executor
        vllm_config.compilation_config.custom_ops = ["none"]

    @classmethod
    def import_kernels(cls) -> None:
        """There are none to import."""

    @classmethod
    def register_triton_kernel_overrides(cls) -> None:
        """Triton's interpreter runs the GPU kernels as they are."""

    @classmethod
    def get_current_memory_usage(cls, device: Any = None) -> float:
        return 0.0
