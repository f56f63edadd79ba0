"""A .py with a .pxd beside it is compiled. The .pxd then decides the order of a dataclass's fields."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

import oc_backend

PACKAGE = Path(oc_backend.__file__).parent
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path.with_suffix(".pxd").exists())


def test_there_are_some():
    assert PACKAGE / "frontends" / "json_schema" / "algebra" / "shapes.py" in SOURCES


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(PACKAGE)))
def test_fields_are_in_the_order_that_the_source_shows(source):
    module = import_module(".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts))
    assert not module.__file__.endswith(".py")
    for node in ast.parse(source.read_text()).body:
        if isinstance(node, ast.ClassDef) and any("dataclass" in ast.unparse(each) for each in node.decorator_list):
            written = [line.target.id for line in node.body if isinstance(line, ast.AnnAssign)]
            assert list(getattr(module, node.name).__dataclass_fields__) == written
