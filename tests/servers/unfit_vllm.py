"""A release of vLLM that we cannot run on. `make test-older-engines` runs this in such an environment."""

import subprocess

import pytest
import serve
from clients import FLAT, parsed


def test_a_stock_server_is_untouched(start, model_folder):
    with start(model_folder, "--structured-outputs-config.backend", "xgrammar") as server:
        parsed(FLAT, server.chat(schema=FLAT).choices[0])
        assert "oc backend" not in server.log.read_text() and "oc_refusals" not in server.metrics()


@pytest.mark.parametrize("words", [[], ["--structured-outputs-config.backend", "oc"]])
def test_asking_for_us_gets_one_message(words, tmp_path):
    command = serve.command("vllm", "model", 8000, words)
    done = subprocess.run(command, cwd=tmp_path, env=serve.variables("vllm"), capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("oc-backend cannot run on vLLM")
