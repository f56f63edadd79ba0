"""How many other processes compile, and which of their outcomes are remembered."""

import subprocess

import pytest

import oc_backend as oc
from oc_backend.compiling import isolation
from oc_backend.support import resources

PADDING = "so long that another process compiles it " * 4000


@pytest.fixture
def started(monkeypatch):
    """The processes that have been started."""
    processes, start = [], subprocess.Popen

    def record(*arguments, **keywords):
        processes.append(start(*arguments, **keywords))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    return processes


@pytest.mark.parametrize(("cores", "gib", "expected"), [(128, 1024, 4), (4, 32, 2), (128, 8, 2), (1, 1, 1)])
def test_processes_are_counted_by_the_containers_share(monkeypatch, cores, gib, expected):
    monkeypatch.setattr(resources, "cores", lambda: cores)
    monkeypatch.setattr(resources, "memory_bytes", lambda: gib << 30)
    assert isolation.most_processes() == expected


def test_a_refusal_is_remembered(started):
    compiler = oc.Compiler(isolate=True)
    for _ in range(3):
        with pytest.raises(oc.UnsupportedError, match="pattern at #/pattern"):
            compiler.json_schema({"title": PADDING, "pattern": r"(x)\1"})
    assert len(started) == 1


def test_a_process_that_was_killed_is_not(started):
    def kill():
        started[-1].kill()
        return True

    compiler, token = oc.Compiler(isolate=True), isolation.is_wanted.set(kill)
    with pytest.raises(isolation.Interrupted):
        compiler.json_schema({"title": PADDING})
    isolation.is_wanted.reset(token)
    assert compiler.json_schema({"title": PADDING}).recognizer().advance(b"1") == "accepting"
