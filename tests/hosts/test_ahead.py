"""Work that a server does ahead of a request: scouting for tables, and leaving compiles for its other processes."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import vocabulary_of

import oc_backend as oc
from oc_backend.compiling import isolation
from oc_backend.compiling.sources import Source
from oc_backend.core.api import pool
from oc_backend.core.api.scouting import Scout
from oc_backend.frontends.json_schema.options import SERVED, Options
from oc_backend.hosts.scouts import Scouts
from oc_backend.hosts.shelf import Shelf

FIELDS = {
    "first": {"type": "string", "pattern": "^[a-m]+$"},
    "list": {"type": "array", "items": {"type": "string", "pattern": "^[A-Z]+$"}},
    "last": {"type": "string", "pattern": "^[n-z]+$"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["first"]}
CONSTRAINTS = [
    ("json_schema", SCHEMA),
    ("json_schema", {"type": "array", "uniqueItems": True, "items": {"enum": [1, 2, "a"]}, "minItems": 3}),
    ("json_schema", True),
    ("regex", "(a|b+)*é[0-9]{3}"),
    ("grammar", 'root ::= "(" root* ")" | [a-z]+'),
    ("grammar", 'start: part "!"\npart[max_tokens=3]: /[a-z]+/'),
    ("choice", [""]),
]


@pytest.fixture(scope="module")
def wide():
    """Each dense table of this vocabulary takes more than all else that a small schema builds."""
    letters = [bytes([byte]) for byte in range(256)]
    runs = [letter * length for letter in letters[65:123] for length in range(2, 400)]
    return oc.Vocabulary([*letters, *runs, b"<eos>"], eos_ids=[256 + len(runs)], size=1_000_000)


@pytest.mark.parametrize("scouts", [False, True])
def test_an_output_finds_its_tables_built(wide, scouts):
    compiler = oc.Compiler(wide, **SERVED)
    constraint = compiler.json_schema(SCHEMA)
    if scouts:
        Scout(wide).explore(constraint.guide(), 60)
    guide, bitmask, before = constraint.guide(), oc.allocate_bitmask(1, wide.size), compiler.stats()["table_bytes"]
    for token in b'{"first":"abc","list":["AB"],"last":"xyz"}':
        guide.fill_bitmask(bitmask, 0)
        assert guide.advance(token)
    assert (compiler.stats()["table_bytes"] - before < bitmask.nbytes) == scouts


@pytest.mark.parametrize(("kind", "spec"), CONSTRAINTS)
def test_a_scout_beside_a_guide_changes_no_mask(byte_vocabulary, kind, spec):
    scouted, plain = (oc.Compiler(byte_vocabulary).compile(kind, spec) for _ in range(2))
    rng, own, guides = random.Random(0), scouted.guide(), [scouted.guide(), plain.guide()]
    with ThreadPoolExecutor() as threads:
        scouting = threads.submit(Scout(byte_vocabulary).explore, own, 60)
        for _ in range(40):
            allowed = [guide.allowed_tokens() for guide in guides]
            assert np.array_equal(*allowed)
            assert oc.advance_guides(guides, [rng.choice(allowed[0])] * 2) == [True, True]
        scouting.result()
    assert own.token_count == 0 and np.array_equal(own.allowed_tokens(), plain.guide().allowed_tokens())


def test_work_without_the_gil_never_waits_for_it(byte_vocabulary):
    """The tables are there already, as a build that had the GIL takes it back. Only a program's own part grows."""
    compiler, scout = oc.Compiler(byte_vocabulary), Scout(byte_vocabulary)
    schema = {"properties": {f"k{number}": FIELDS["list"] for number in range(50)}, "additionalProperties": False}
    for title in "abc":
        guide, before = compiler.json_schema({"title": title, **schema}).guide(), compiler.stats()["table_bytes"]
        if title != "c":
            scout.explore(guide, 60)
            growth = compiler.stats()["table_bytes"] - before
    interval, deadline = sys.getswitchinterval(), time.monotonic() + 20
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor() as threads:
            threads.submit(scout.explore, guide, 60)  # This thread gets the GIL back when the scout lets go of it.
            while compiler.stats()["table_bytes"] - before < growth and time.monotonic() < deadline:
                pass
            assert compiler.stats()["table_bytes"] - before == growth > 0
    finally:
        sys.setswitchinterval(interval)


def test_a_scout_that_fails_leaves_its_guide_sound():
    vocabulary = vocabulary_of([b"a", b"b"])
    guide = oc.Compiler(vocabulary).regex("z").guide()
    Scout(vocabulary).explore(guide, 60)
    assert guide.error is None


def test_each_constraint_gets_one_scout_while_there_is_room(compiler, monkeypatch):
    waiting = []
    monkeypatch.setattr(pool, "run_later", lambda work: waiting.append(work) or True)
    scouts, constraints = Scouts(compiler.vocabulary, compiler.limits), [compiler.regex(str(n)) for n in range(100)]
    scouts.send(constraints[0], compiler.limits.table_bytes // 2)
    assert not waiting
    for count in (64, 36, 0):
        for constraint in constraints:
            scouts.send(constraint, 0)
        assert len(waiting) == count
        while waiting:
            waiting.pop()()


@pytest.fixture
def folder(tmp_path):
    tmp_path.chmod(0o700)
    return tmp_path


def test_a_second_compiler_starts_no_process(folder, monkeypatch):
    monkeypatch.setattr(isolation, "shelf", Shelf(str(folder)))
    schema = {"enum": ["a", "b"], "description": "long " * 30_000}
    oc.Compiler(isolate=True).json_schema(schema)
    monkeypatch.setattr(subprocess, "Popen", None)
    assert oc.Compiler(isolate=True).json_schema(schema).recognizer().advance(b'"b"') == "accepting"
    for other in ({"whitespace": "compact"}, {"limits": oc.Limits(nesting=9)}):
        with pytest.raises(TypeError, match="not callable"):
            oc.Compiler(isolate=True, **other).json_schema(schema)


def test_the_shelf_keeps_the_newest_within_its_budget(folder):
    shelf, limits = Shelf(str(folder)), oc.Limits(cache_bytes=25)
    sources = [Source("regex", str(number), Options()) for number in range(5)]
    for number, source in enumerate(sources):
        shelf.put(source, limits, bytes([number]) * (10 if number < 4 else 26))
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert [shelf.get(source, limits) for source in sources] == [None, None, b"\2" * 10, b"\3" * 10, None]


@pytest.mark.parametrize("fault", ["open to others", "a link", "gone"])
def test_a_folder_that_is_not_private_is_not_used(folder, fault):
    place, source, limits = folder / "shelf", Source("regex", "a", Options()), oc.Limits()
    place.mkdir(0o700)
    shelf = Shelf(str(place))
    shelf.put(source, limits, b"kept")
    assert shelf.get(source, limits) == b"kept"
    if fault == "open to others":
        place.chmod(0o777)
    else:
        place.rename(folder / "moved")
    if fault == "a link":
        place.symlink_to("moved")
    shelf.put(source._replace(text="b"), limits, b"new")
    assert shelf.get(source, limits) is None and len(list(folder.rglob("?" * 64))) == 1
