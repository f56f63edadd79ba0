"""What the adapters share and can be checked without an engine. The engines themselves are in tests/servers."""

import importlib
import logging
import sys
from importlib import metadata

import pytest

import oc_backend as oc
from oc_backend.compiling.settings import read_finish, read_settings
from oc_backend.hosts import patching, seams
from oc_backend.hosts.seams import Feature, Plugin, Seam

SOURCE = """
from . import plugins
[run() for run in plugins]
class A:
    @staticmethod
    def f(x, y): return x + y
    def g(self): return self.size
    size = 1
"""


def doubled(original, *arguments):
    return 2 * original(*arguments)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """A package that calls its plugins in the middle of its own import, as vLLM does."""
    name = tmp_path.name
    (tmp_path / name).mkdir()
    (tmp_path / name / "__init__.py").write_text("plugins = []")
    (tmp_path / name / "core.py").write_text(SOURCE)
    (tmp_path / f"{name}-1.2.dist-info").mkdir()
    (tmp_path / f"{name}-1.2.dist-info" / "METADATA").write_text(f"Name: {name}\nVersion: 1.2.0.dev3+g9")
    monkeypatch.syspath_prepend(tmp_path)
    return name


def test_a_release_that_is_too_old_or_lacks_a_required_seam_is_refused(engine):
    there = [Seam(f"{engine}.core", "A.f", "x y"), Seam(f"{engine}.core", "A", uses="size")]
    Plugin(engine, "1.2", "1.3", there, []).require()
    assert engine not in sys.modules
    with pytest.raises(seams.Unfit, match=r"1.2.0.dev3\+g9: it is older than 1.10. Use .* 1.10 to 2.0"):
        Plugin(engine, "1.10", "2.0", there, []).require()
    for seam, missing in [
        (Seam(f"{engine}.core", "A.f", "y"), r"core.A.f\(y\)"),
        (Seam(f"{engine}.core", "A.h"), "core.A.h"),
        (Seam(f"{engine}.core", "A.g", uses="size width"), "width in .*core.A.g"),
        (Seam(f"{engine}.gone"), "gone"),
    ]:
        with pytest.raises(seams.Unfit, match=f"it lacks .*{missing}. Use"):
            Plugin(engine, "1.0", "1.3", [*there, seam], []).activate()


def test_a_feature_with_a_moved_seam_is_left_to_the_engine(engine, caplog):
    f, g = (Seam(f"{engine}.core", name, wrapper=f"{__name__}:doubled") for name in ("A.f", "A.g"))
    sums = Feature("sums", "sums are slower", [f, Seam(f"{engine}.core", "A", uses="width")], instead=[g])
    plugin = Plugin(engine, "1.0", "1.3", [], [sums, Feature("sizes", "", [g])])
    plugin.activate()
    plugin.log_fallbacks(logging.getLogger())
    instance = importlib.import_module(f"{engine}.core").A()
    assert (instance.f(1, 2), instance.g()) == (3, 4)
    because = f"since this release lacks width in {engine}.core.A"
    assert caplog.messages == [f"oc-backend runs without its sums: sums are slower, {because}"]


def test_the_version_is_the_distributions():
    assert oc.__version__ == metadata.version("oc-backend")


@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_a_patch_lands_whenever_its_module_is_imported(engine, when):
    def patch():
        seams.patch([Seam(f"{engine}.core", "A.f", "x y", wrapper=f"{__name__}:doubled")])

    if when == "before":
        patch()
    importlib.import_module(engine).plugins += [patch] * (when == "during")
    core = importlib.import_module(f"{engine}.core")
    if when == "after":
        patch()
    patching.catch_up()
    assert core.A().f(1, 2) == 6


def test_the_operators_settings(monkeypatch):
    monkeypatch.setenv("OC_SETTINGS", '{"nesting": 9, "whitespace": "compact"}')
    assert read_settings() == (oc.Limits(nesting=9), {"whitespace": "compact"})
    assert not read_finish()
    monkeypatch.setenv("OC_SETTINGS", '{"finish": true}')
    assert (read_settings(), read_finish()) == ((oc.Limits(), {}), True)
    for text in ("nesting=9", '{"finish": "no"}', '{"nest": 9}', '{"nesting": -1}', "[]"):
        monkeypatch.setenv("OC_SETTINGS", text)
        with pytest.raises(oc.MalformedError, match="OC_SETTINGS"):
            read_settings()
