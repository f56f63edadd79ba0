"""What the adapters share and can be checked without an engine. The engines themselves are in tests/servers."""

import importlib
import sys

import pytest

import oc_backend as oc
from oc_backend.compiling.settings import read_settings
from oc_backend.hosts import seams
from oc_backend.hosts.seams import Seam


def doubled(original, *arguments):
    return 2 * original(*arguments)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """A package that calls its plugins in the middle of its own import, as vLLM does."""
    name = tmp_path.name
    (tmp_path / name).mkdir()
    (tmp_path / name / "__init__.py").write_text("plugins = []")
    source = (
        "from . import plugins\n[run() for run in plugins]\nclass A:\n    @staticmethod\n    def f(x, y): return x + y"
    )
    (tmp_path / name / "core.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    return name


def test_a_moved_seam_stops_the_start(engine):
    seams.require("It", "1.0", [Seam(f"{engine}.core", "A.f", "x y")])
    assert engine not in sys.modules
    for seam in (
        Seam(f"{engine}.core", "A.f", "y"),
        Seam(f"{engine}.core", "A.g", ""),
        Seam(f"{engine}.gone", "f", ""),
    ):
        with pytest.raises(RuntimeError, match=f"lacks {seam.module}.{seam.name}.*tested with It 1.0"):
            seams.require("It", "1.0", [seam])


@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_a_patch_lands_whenever_its_module_is_imported(engine, when):
    def patch():
        seams.patch([Seam(f"{engine}.core", "A.f", "x y", f"{__name__}:doubled")])

    if when == "before":
        patch()
    importlib.import_module(engine).plugins += [patch] * (when == "during")
    core = importlib.import_module(f"{engine}.core")
    if when == "after":
        patch()
    seams.catch_up()
    assert core.A().f(1, 2) == 6


def test_the_operators_settings(monkeypatch):
    monkeypatch.setenv("OC_SETTINGS", '{"nesting": 9, "whitespace": "compact"}')
    assert read_settings() == (oc.Limits(nesting=9), {"whitespace": "compact"})
    for text in ("nesting=9", '{"nest": 9}', '{"nesting": -1}', "[]"):
        monkeypatch.setenv("OC_SETTINGS", text)
        with pytest.raises(oc.MalformedError, match="OC_SETTINGS"):
            read_settings()
