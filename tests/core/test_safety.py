"""Callers that misbehave, long histories, other threads and forks harm nothing."""

import ctypes
import os
import signal
import threading

import numpy as np
import pytest
from reference import vocabulary_of, words_over

import oc_backend as oc


def test_a_ctypes_array_serves_as_a_bitmask(compiler):
    guide = compiler.regex("a").guide()
    bitmask = ((ctypes.c_int32 * 9) * 2)()
    guide.fill_bitmask(bitmask, 1)
    oc.fill_bitmasks([guide], bitmask)
    logits = np.zeros((2, 257), np.float32)
    oc.apply_bitmask(logits, bitmask)
    assert np.argwhere(logits == 0).tolist() == [[0, ord("a")], [1, ord("a")]]


def test_lists_that_shrink_during_a_batch(compiler):
    class Shrinking:
        def __index__(self):
            guides.clear()
            drafts.clear()
            return ord("a")

    guides = [compiler.regex("ab").guide() for _ in range(50)]
    drafts = [[Shrinking()] for _ in guides]
    bitmask = oc.allocate_bitmask(100, 257)
    oc.fill_bitmasks(guides, bitmask, drafts)
    assert bitmask[:, ord("a") // 32].tolist() == [1 << ord("a") % 32, 1 << ord("b") % 32] * 50


def test_rollback_past_forgotten_history(compiler):
    branches = [{"type": "string", "maxLength": 2000 + i} for i in range(300)]
    schema = {"anyOf": [{"type": "array", "prefixItems": [text, {"const": i}]} for i, text in enumerate(branches)]}
    guide = compiler.json_schema(schema).guide()
    assert all(map(guide.advance, b'["' + b"a" * 1500 + b'",12'))
    twin = guide.fork()
    for each, count in ((guide, 1000), (twin, 1506)):
        each.rollback(count)
        assert each.token_count == 1506 - count
    assert guide.validate(b'a",7]') == 5
    assert twin.allowed_tokens().tolist() == [ord("[")]


def busy_compiler():
    """A compiler whose masks each build a table, and a thread that keeps asking for them until told to stop."""
    vocabulary = vocabulary_of(words_over(b"abcdef", 5))
    compiler = oc.Compiler(vocabulary)
    constraint = compiler.regex("[a-f]*a[a-f]{9}")
    stop = threading.Event()

    def work():
        rng = np.random.default_rng(0)
        guide = constraint.guide()
        while not stop.is_set():
            assert guide.advance(rng.choice(guide.allowed_tokens()[1:]))

    thread = threading.Thread(target=work)
    thread.start()
    return constraint, vocabulary, stop, thread


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_during_a_mask():
    constraint, vocabulary, stop, thread = busy_compiler()
    guide = constraint.guide()
    try:
        for _ in range(8):
            if not (child := os.fork()):
                signal.alarm(60)
                counts = [len(each.allowed_tokens()) for each in (guide, constraint.guide())]
                taken = guide.validate(range(1, 2000, 7))
                os._exit(counts != [vocabulary.size - 1] * 2 or taken != 286)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        thread.join()


def test_an_array_is_checked_anew_at_each_call(compiler):
    guide, bitmask = compiler.regex("a").guide(), oc.allocate_bitmask(4, compiler.vocabulary.size)
    guide.fill_bitmask(bitmask, 0)
    guide.fill_bitmask(bitmask[::2], 1)
    guide.fill_bitmask(bitmask, 3)
    assert [row.tolist() == bitmask[0].tolist() for row in bitmask] == [True, False, True, True]
    for row in (-1, 4):
        with pytest.raises(IndexError):
            guide.fill_bitmask(bitmask, row)
    for other in (bitmask.view("float32"), bitmask.view(">i4")):
        with pytest.raises(TypeError, match="int32"):
            guide.fill_bitmask(other, 0)
    for other in (bitmask.reshape(2, -1), bitmask[0], bitmask.copy(order="F")):
        with pytest.raises(ValueError, match=r"shape|contiguous"):
            guide.fill_bitmask(other, 0)
    bitmask.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        guide.fill_bitmask(bitmask, 0)
