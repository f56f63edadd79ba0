"""Batches give the rows of one guide at a time."""

import multiprocessing
import random
import subprocess
import sys
import threading

import numpy as np
import pytest
from reference import vocabulary_of

import oc_backend as oc
from oc_backend.core.api import pool
from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.compact.store import Store

EOS = 256
SCHEMAS = [{"type": "array", "uniqueItems": True}, {"type": "object"}, {"enum": ["a", "ab"]}, {"type": "integer"}]


@pytest.fixture(scope="module")
def wide():
    """A compiler with rows so wide that a few dozen go to the pool."""
    return oc.Compiler(oc.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_ids=[EOS], size=200_000))


def one_by_one(guide, drafts, start, rows):
    expected = oc.allocate_bitmask(rows, 200_000)
    fork = guide.fork() if guide and start <= len(drafts) else None
    for row in range(start, rows if fork else 0):
        fork.fill_bitmask(expected, row)
        if row == len(drafts) or drafts[row] in (-1, EOS) or not fork.advance(drafts[row]):
            break
    return expected


def random_drafts(guide, rng):
    fork, drafts = guide.fork(), []
    for _ in range(rng.randint(0, 3)):
        drafts.append(rng.choice([-1, EOS, 0]) if rng.random() < 0.2 else int(rng.choice(fork.allowed_tokens())))
        fork.advance(max(drafts[-1], 0))
    return drafts


@pytest.mark.parametrize("count", [1, 5, 60])
def test_rows_with_drafts(wide, count):
    rng = random.Random(count)
    guides = [wide.json_schema(rng.choice(SCHEMAS)).guide() for _ in range(count)]
    for _ in range(6):
        drafts, starts = [random_drafts(guide, rng) for guide in guides], rng.choices([0, 0, 0, 1, 4], k=count)
        given = [guide if rng.random() < 0.9 else None for guide in guides]
        rows = 1 + max(map(len, drafts))
        bitmask, before = np.zeros((count * rows + 1, 6250), np.int32), [guide.token_count for guide in guides]
        oc.fill_bitmasks(given, bitmask, drafts, starts=starts)
        expected = [one_by_one(*each, rows) for each in zip(given, drafts, starts, strict=True)]
        assert np.array_equal(bitmask[:-1], np.concatenate(expected)) and not bitmask[-1].any()
        assert [guide.token_count for guide in guides] == before
        tokens = [int(rng.choice(guide.allowed_tokens())) if rng.random() < 0.8 else 0 for guide in guides]
        assert oc.advance_guides(guides, tokens) == [token != 0 for token in tokens]


def test_a_failure_in_a_drafts_row_counts_only_once_committed():
    constraint = oc.Compiler(vocabulary_of([b"a", b"b"])).regex("az|b")
    taken, dropped, bitmask = constraint.guide(), constraint.guide(), oc.allocate_bitmask(4, 3)
    oc.fill_bitmasks([taken, dropped], bitmask, [[1], [1]])
    assert bitmask.flatten().tolist() == [0b110, 0b001] * 2
    assert taken.error is None
    assert [taken.advance(1), taken.advance(0), dropped.advance(2), dropped.advance(0)] == [True, False, True, True]
    assert taken.error is not None and dropped.error is None


def test_misuse_raises_and_moves_no_guide(compiler):
    guide, other = compiler.regex("a*").guide(), compiler.regex("a*").guide()
    bitmask = oc.allocate_bitmask(2, 257)
    for error, call in [
        (RuntimeError, lambda: oc.fill_bitmasks([guide, guide], bitmask)),
        (RuntimeError, lambda: oc.advance_guides([guide, guide], [97, 97])),
        (ValueError, lambda: oc.fill_bitmasks([guide, other], bitmask, [[97], []])),
        (ValueError, lambda: oc.fill_bitmasks([guide], bitmask, [[999]])),
        (ValueError, lambda: oc.fill_bitmasks([guide], bitmask, [[], []])),
        (ValueError, lambda: oc.fill_bitmasks([guide], oc.allocate_bitmask(1, 9))),
        (ValueError, lambda: oc.advance_guides([guide, other], [97, 999])),
        (TypeError, lambda: oc.fill_bitmasks([guide, "other"], bitmask)),
    ]:
        with pytest.raises(error):
            call()
    assert guide.token_count == 0 and oc.advance_guides([guide, other], [97, 98]) == [True, False]


def test_a_guide_in_a_batch_refuses_another_thread(compiler):
    guide, errors = compiler.regex("a*").guide(), []

    def intrude():
        with pytest.raises(RuntimeError) as caught:
            guide.advance(97)
        errors.append(caught.value)

    def drafts_read_while_the_first_guide_is_claimed():
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()
        yield 97

    oc.fill_bitmasks([guide, None], oc.allocate_bitmask(4, 257), [[], drafts_read_while_the_first_guide_is_claimed()])
    assert len(errors) == 1 and guide.token_count == 0


def fill_many(compiler):
    bitmask = oc.allocate_bitmask(300, 200_000)
    oc.fill_bitmasks([compiler.regex("a").guide() for _ in range(300)], bitmask)
    assert (bitmask[:, 3] == 2).all()


def test_the_pool_survives_a_fork(wide):
    fill_many(wide)
    child = multiprocessing.get_context("fork").Process(target=fill_many, args=(wide,))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_the_pool_survives_shutdown():
    code = """
import atexit, oc_backend as oc
constraint = oc.Compiler(oc.Vocabulary([b"a", b"e"], eos_ids=[1], size=200_000)).regex("a")
bitmask = oc.allocate_bitmask(300, 200_000)
def fill():
    oc.fill_bitmasks([constraint.guide() for _ in range(300)], bitmask)
    print(bitmask[-1, 0])
fill()
atexit.register(fill)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "1"]


@pytest.mark.parametrize("distinct", [1, 3, 400])
def test_a_compact_batch_has_at_most_one_thread_for_each_constraint(wide, monkeypatch, distinct):
    """The batch is milliseconds of work on any machine, so it always comes to the pool."""
    asked, run = [], pool.run
    monkeypatch.setattr(pool, "run", lambda work, threads: asked.append(threads) or run(work, threads))
    guides = [wide.regex(f"[ab]+{index % distinct}").guide() for index in range(400)]
    sender, store, drafts = Sender(200_000, 1 << 20), Store(), [[97, 98] * 100] * 400
    sender.begin(400, 2)
    sender.fill(guides, drafts)
    masks, bitmask = sender.finish(), oc.allocate_bitmask(800, 200_000)
    assert len(asked) == 1 and (asked[0] == 1) == (distinct == 1) and asked[0] <= distinct
    oc.fill_bitmasks(guides, bitmask, [[97]] * 400)
    store.receive(masks)
    assert np.array_equal(store.expand(masks), bitmask)
