"""Starts a real server with our backend on loopback: `python tools/serve.py vllm|sglang MODEL PORT [ARGUMENTS]`.

Run it with the Python of that engine's environment. The server tests start theirs through it too.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from environment import has_gpu

_LOOPBACK = {"VLLM_HOST_IP": "127.0.0.1", "SGLANG_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
_LOOPBACK |= {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
_CPU_VARIABLES = {
    "vllm": {"OC_CPU_PLATFORM": "1", "TRITON_INTERPRET": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"},
    "sglang": {"SGLANG_USE_CPU_ENGINE": "1", "PYTHONPATH": str(Path(__file__).resolve().parent / "cpu" / "sglang")},
}
_CPU_ARGUMENTS = {
    "vllm": "--enforce-eager --dtype float32 --max-model-len 1024 --max-num-seqs 8 --kv-cache-memory-bytes 400M "
    "--kernel-config.enable_jit_warmup false",
    "sglang": "--device cpu --attention-backend torch_native --max-total-tokens 8192 --context-length 2048",
}
_START_SECONDS = 1200
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "maxLength": 30},
        "days": {"type": "integer", "minimum": 1, "maximum": 7},
    },
    "required": ["city", "days"],
}


def variables(engine: str) -> dict[str, str]:
    cpu = {} if has_gpu() else {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", **_CPU_VARIABLES[engine]}
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return {**inherited, **_LOOPBACK, **cpu}


def device_arguments(engine: str) -> list[str]:
    return [] if has_gpu() else _CPU_ARGUMENTS[engine].split()


def command(engine: str, model: str, port: int, arguments: Sequence[str]) -> list[str]:
    words = [str(Path(sys.executable).with_name(engine)), "serve"]
    words += [model] if engine == "vllm" else ["--model-path", model]
    if not any("structured-outputs-config.backend" in word for word in arguments):
        words += ["--guided-decoding-backend" if engine == "vllm" else "--grammar-backend", "oc"]
    return [*words, "--host", "127.0.0.1", "--port", str(port), *device_arguments(engine), *arguments]


@contextmanager
def running(
    engine: str, words: Sequence[str], port: int, log: IO[bytes] | None = None, **more: str
) -> Iterator[subprocess.Popen[bytes]]:
    """The server, once it answers. It runs outside the checkout, whose `triton_kernels` it must not find."""
    with TemporaryDirectory() as folder:
        # SGLang's rendezvous would otherwise listen on every interface.
        environment = (
            variables(engine) | {"SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{folder}/rendezvous"} | more
        )
        server = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the {engine} server did not start; see its log")
                time.sleep(0.5)
            yield server
        finally:
            for ending in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(server.pid, ending)
                    server.wait(15)


def _answers(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=30):
        return True
    return False


def request_to_paste(model: str, port: int) -> str:
    body = {
        "model": model,
        "messages": [{"role": "user", "content": "Plan a short trip."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "trip", "schema": SCHEMA}},
    }
    url = f"http://127.0.0.1:{port}/v1/chat/completions"
    return f"curl -s {url} -H 'Content-Type: application/json' -d '{json.dumps(body)}'"


def main(engine: str, model: str, port: str, *arguments: str) -> int:
    model, *rest = (os.path.abspath(word) if os.path.exists(word) else word for word in (model, *arguments))
    if _answers(int(port)):
        sys.exit(f"Another server is using port {port}. Choose one with PORT=.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with running(engine, command(engine, model, int(port), rest), int(port)) as server:
            print(f"\nReady. Try this in another terminal:\n\n{request_to_paste(model, int(port))}\n", flush=True)
            return server.wait()
    except KeyboardInterrupt:
        return 0
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
