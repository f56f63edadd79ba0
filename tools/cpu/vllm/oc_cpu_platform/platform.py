"""vLLM's CPU platform, less the compiled extension that the CUDA wheel lacks."""

from __future__ import annotations

import socket
from functools import cache
from typing import Any

from vllm.platforms.cpu import CpuPlatform


@cache
def _bind_stores_to_their_host() -> None:
    """Unless it is handed a socket, torch's store for data parallel listens on every interface."""
    from vllm.distributed import utils

    original = utils.create_tcp_store

    def create_tcp_store(host: str, port: int, listen_socket: socket.socket | None = None, **settings: Any) -> Any:
        if settings.get("is_master") and listen_socket is None:
            listen_socket = socket.create_server((host, port))
            port = listen_socket.getsockname()[1]
        return original(host, port, listen_socket, **settings)

    utils.create_tcp_store = create_tcp_store


class Platform(CpuPlatform):  # type: ignore[misc]
    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        """Keep two defaults of a GPU server that the CPU platform turns off: async scheduling, and one process."""
        _bind_stores_to_their_host()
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
