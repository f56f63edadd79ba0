"""The docs' tables and links, and the deployment files, as far as they can be checked without running them."""

import os
import re
import subprocess

import pytest
import yaml
from doc_tables import refreshed
from manual import PAGES, ROOT, blocks

from oc_backend.compiling.settings import read_settings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_links_and_make_targets_are_current(page):
    text = page.read_text()
    assert refreshed(text) == text, "run tools/doc_tables.py"
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists(), link
    for command in re.findall(r"(?m)^make [^#\n]*", "".join(blocks(page, "bash"))):
        subprocess.run(f"{command} --dry-run", shell=True, cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_the_entry_point_needs_a_key_beyond_loopback(engine):
    variables = {"HOST": "0.0.0.0", "API_KEY": "", "PATH": os.devnull}
    done = subprocess.run(
        [ROOT / "deploy" / "serve.sh", engine, "model"], env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "Set API_KEY to listen on 0.0.0.0.\n")


def test_the_manifests_settings_are_valid(monkeypatch):
    manifest = yaml.safe_load((ROOT / "deploy" / "kubernetes" / "one-gpu" / "deployment.yaml").read_text())
    variables = {each["name"]: each for each in manifest["spec"]["template"]["spec"]["containers"][0]["env"]}
    monkeypatch.setenv("OC_SETTINGS", variables["OC_SETTINGS"]["value"])
    assert read_settings()[0].cache_bytes == 256 << 20
    assert "secretKeyRef" in variables["API_KEY"]["valueFrom"]
