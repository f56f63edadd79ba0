"""Real servers, started on loopback by the module that needs them. Run these with `make test-servers`."""

import json
import os
import shutil
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import openai
import psutil
import pytest
import serve
from clients import KEY, MODEL, Client
from manual import ROOT


def pytest_ignore_collect(collection_path, config):
    """A file named for an engine needs that engine's environment."""
    other = {"vllm": "sglang", "sglang": "vllm"}[config.getoption("--engine")]
    return collection_path.name.startswith(f"test_{other}") or None


@pytest.fixture(scope="session")
def engine(request):
    return request.config.getoption("--engine")


@pytest.fixture(scope="session")
def model_folder():
    from huggingface_hub import snapshot_download

    return snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])


@pytest.fixture(scope="session")
def thinking_model(model_folder, tmp_path_factory):
    """The same model, with some of its unused special tokens renamed to the usual markers."""
    folder = tmp_path_factory.mktemp("thinking")
    for path in Path(model_folder).iterdir():
        if path.suffix != ".json":
            shutil.copy(path, folder)
            continue
        text = path.read_text().replace("<repo_name>", "<think>").replace("<reponame>", "</think>")
        text = text.replace("<file_sep>", "<tool_call>").replace("<filename>", "</tool_call>")
        document = json.loads(text)
        for token in [*document.get("added_tokens", ()), *document.get("added_tokens_decoder", {}).values()]:
            token["special"] &= not token["content"].endswith(("think>", "call>"))  # Parsers look for them in text.
        (folder / path.name).write_text(json.dumps(document))
    assert json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]["</think>"] == 4
    return str(folder)


def listening(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    pids = {process.pid for process in family}
    return {each.laddr.ip for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"}


@pytest.fixture(scope="session")
def start(engine, tmp_path_factory):
    @contextmanager
    def started(model, *arguments, deployed=False, **variables):
        """A `deployed` server is started by the images' entry point, with an API key."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        path = tmp_path_factory.mktemp(engine) / "server.log"
        arguments = ["--served-model-name", MODEL, *arguments]
        words = serve.command(engine, model, port, arguments)
        if deployed:
            words = [str(ROOT / "deploy" / "serve.sh"), engine, model, *serve.device_arguments(engine), *arguments]
            variables |= {
                "PORT": str(port),
                "API_KEY": KEY,
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            }
        with path.open("wb") as log:
            try:
                with serve.running(engine, words, port, log, **variables) as server:
                    assert listening(server.pid) == {"127.0.0.1"} or serve.has_gpu()
                    client = Client(engine, port, path)
                    if deployed:
                        with pytest.raises(openai.AuthenticationError):
                            client.openai.with_options(api_key="wrong").models.list()
                    yield client
            except RuntimeError as error:
                raise RuntimeError(f"{error}\n{path.read_text()[-6000:]}") from None

    return started
