"""Compact masks stand for exactly the rows of `fill_bitmasks`, whatever the budget and whatever is lost."""

import gc
import itertools
import pickle
import random

import numpy as np
import pytest
import torch
from devices import assert_same, random_logits, random_masks
from reference import vocabulary_of

import oc_backend as oc
from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.compact.store import StaleMasks, Store
from oc_backend.core.api.compact.trees import fill_tree

PAIRS = [bytes(pair) for pair in itertools.product(b'abcdefghijklmnopqrstuvwxyz0123456789 ",:[]{}\n', repeat=2)]
TOKENS = [*(bytes([byte]) for byte in range(256)), *PAIRS, b"<eos>"]
SIZE, EOS = len(TOKENS) + 7, len(TOKENS) - 1
ROW_BYTES = (SIZE + 31) // 32 * 4
ON_SIBLINGS = ["equal", "notEqual"]
VOCABULARY = oc.Vocabulary(TOKENS, eos_ids=[EOS], size=SIZE)


def new_guide(compiler, rng):
    """Most of these are new constraints, whose parts may get the addresses of those that have died."""
    letters = "".join(rng.sample("abcdefghijklmnopqrstuvwxyz", rng.randint(1, 20)))
    quoting = {"quoteOf": "text", "imports": {"data": {"text": [letters * 2]}}}
    pair = {"a": {"type": "string", "maxLength": 3}, "b": {"type": "string", "x-oc": {rng.choice(ON_SIBLINGS): "a"}}}
    kind, spec = rng.choice(
        [
            ("json_schema", {"type": "string", "x-oc": quoting}),
            ("json_schema", {"type": "object", "properties": pair, "required": ["a", "b"]}),
            ("regex", f"[{letters}]{{1,9}}[0-9]+"),
            ("choice", [letters, letters[::-1], *map(bytes.decode, rng.sample(PAIRS, 60))]),
            ("grammar", f'root ::= "[" root* "]" | [{letters}]+ ","'),
            ("grammar", f'start: part "!"\npart[max_tokens=3]: /[{letters}]+/'),
            ("json_schema", {"type": "array", "uniqueItems": True, "items": {"type": "string", "maxLength": 2}}),
            ("json_schema", {"type": "array", "uniqueItems": True, "items": {"enum": list(letters)}}),
            ("json_schema", {"properties": {letters: {"type": "integer"}}, "required": [letters], "type": "object"}),
        ]
    )
    guide = compiler.compile(kind, spec).guide()
    if rng.random() < 0.25:
        guide.set_budget(guide.least_budget() + rng.randint(0, 5))
    return guide


def pick(guide, rng):
    allowed = guide.allowed_tokens()
    return int(rng.choice(allowed[:100] if rng.random() < 0.5 else allowed))


def drafts_for(guide, most, rng):
    fork, drafts = guide.fork(), []
    for _ in range(rng.randint(0, most)):
        drafts.append(rng.choice([-1, EOS, 0]) if rng.random() < 0.1 else pick(fork, rng))
        fork.advance(max(drafts[-1], 0))
    return drafts


def put(sender, bitmask):
    sender.begin(len(bitmask))
    sender.put(0, bitmask)
    return sender.finish()


def sent(masks):
    return pickle.loads(pickle.dumps(masks))


def expand(store, masks):
    store.receive(masks)
    return store.expand(masks)


@pytest.mark.parametrize("slots", [0, 3, 5, 1000])
@pytest.mark.parametrize("count", [4, 48])
def test_masked_logits_are_those_of_the_dense_path(slots, count, seeds):
    rng, limits = random.Random(slots), oc.Limits(cache_bytes=0, table_bytes=300_000)
    compiler, sender, stores = (
        oc.Compiler(VOCABULARY, limits=limits),
        Sender(SIZE, slots * ROW_BYTES),
        [Store(), Store()],
    )
    guides = [new_guide(compiler, rng) for _ in range(count)]
    for _ in seeds(480 // count):
        drafts, starts = [drafts_for(guide, 3, rng) for guide in guides], rng.choices([0, 0, 0, 1, 4], k=count)
        given = [guide if rng.random() < 0.9 else None for guide in guides]
        stride = 1 + max(map(len, drafts))
        sender.begin(count, stride)
        sender.fill(given, drafts, starts)
        masks, bitmask = sender.finish(), oc.allocate_bitmask(count * stride, SIZE)
        oc.fill_bitmasks(given, bitmask, drafts, starts=starts)
        if rng.random() < 0.8:  # The engine drops the others before they leave.
            for store in stores:
                assert np.array_equal(expand(store, sent(masks)), bitmask)
                assert store.rows.nbytes <= max(slots, 2) * ROW_BYTES
            ours = random_logits(len(bitmask), SIZE, torch.bfloat16)
            dense = ours.clone()
            stores[0].mask(ours, masks)
            oc.apply_bitmask(dense, bitmask)
            assert_same(ours, dense)
        for index, guide in enumerate(guides):
            assert guide.advance(pick(guide, rng))
            if guide.is_finished() or rng.random() < 0.1:
                guides[index] = new_guide(compiler, rng)
    assert compiler.stats()["table_renewals"] > 0


def test_a_dead_programs_plans_are_not_taken_for_a_new_ones():
    sender, store, bitmask = Sender(SIZE, 100 * ROW_BYTES), Store(), oc.allocate_bitmask(1, SIZE)
    compiler = oc.Compiler(VOCABULARY, limits=oc.Limits(cache_bytes=0, table_bytes=0))
    for letter in "abcdefghijklmnopqrstuvwxyz":
        guide = compiler.regex(f"{letter}[a-z]").guide()
        sender.begin(1)
        sender.fill([guide])
        guide.fill_bitmask(bitmask, 0)
        assert np.array_equal(expand(store, sender.finish()), bitmask)
        del guide
        gc.collect(0)


def test_known_rows_take_a_few_bytes_and_free_rows_none():
    sender, bitmask = Sender(128_256, 1 << 20), random_masks(4008)
    first, second = sent(put(sender, bitmask)), put(sender, np.tile(bitmask, (10, 1)))
    assert first.nbytes > 16_032 and second.nbytes < 700
    assert abs(len(pickle.dumps(second)) - second.nbytes) < 32
    assert put(sender, oc.allocate_bitmask(500, 128_256)).nbytes == put(sender, bitmask[:0]).nbytes


def test_a_step_that_left_and_was_lost_is_an_error_and_changes_nothing():
    sender, store, bitmask = Sender(4096, 3 * 512), Store(), random_masks(128)
    first, lost = sent(put(sender, bitmask[4:5])), sent(put(sender, bitmask[5:]))
    later = sent(put(sender, bitmask[5:]))
    store.receive(first)
    for worker in (store, Store()):  # The second has restarted.
        with pytest.raises(StaleMasks, match="a step was lost"):
            worker.receive(later)
        with pytest.raises(StaleMasks):
            worker.expand(later)
    assert np.array_equal(expand(store, first), bitmask[4:5])
    assert np.array_equal(expand(store, lost), bitmask[5:]) and np.array_equal(expand(store, later), bitmask[5:])
    with pytest.raises(StaleMasks, match="out of order"):
        store.receive(first)


def test_steps_may_wait_in_a_queue_before_they_leave():
    sender, store, bitmask = Sender(4096, 3 * 512), Store(), random_masks(128)
    queue = [(put(sender, bitmask[row : row + 1]), row) for row in (4, 5, 4, 4, 5)]
    for masks, row in queue:
        assert np.array_equal(expand(store, sent(masks)), bitmask[row : row + 1])


def test_changes_that_nobody_takes_do_not_pile_up():
    sender, store, bitmask = Sender(4096, 3 * 512), Store(), random_masks(128)
    store.receive(put(sender, bitmask))
    sizes = [put(sender, bitmask[4 + step % 2][None]).nbytes for step in range(2000)]
    assert max(sizes[1000:]) < 1.1 * max(sizes[:1000])
    assert np.array_equal(expand(store, sent(put(sender, bitmask))), bitmask)


def test_bans_and_later_rows_win(compiler):
    sender = Sender(257, 1000)
    sender.begin(3, 2)
    sender.fill([compiler.regex("a+").guide()] + [None] * 2, [[97, 97, 97], [], []])
    sender.ban([2, 3], [0, 33])
    sender.put(3, np.full((1, 9), 5, np.int32))
    a, free = [0, 0, 0, 2, 0, 0, 0, 0], [-1] * 9
    assert expand(Store(), sender.finish()).tolist() == [[*a, 0], [*a, 1], [-2, -3, *free[2:]], [5] * 9, free, free]


def test_a_guide_that_fails_gets_the_stop_tokens():
    guide, sender = oc.Compiler(vocabulary_of([b"a", b"b"])).regex("az|b").guide(), Sender(3, 0)
    for rows, drafts in (([0b110, 0b001], [[1]]), ([0b001, -1], None)):
        sender.begin(1, 2)
        sender.fill([guide], drafts)
        masks = sender.finish()
        assert expand(Store(), masks).flatten().tolist() == rows
        assert guide.advance(1) if drafts else guide.error is not None


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda sender, guide: sender.fill([guide, None, None]), IndexError),
        (lambda sender, guide: sender.fill([guide, guide]), RuntimeError),
        (lambda sender, guide: sender.put(3, np.zeros((2, 9), np.int32)), IndexError),
        (lambda sender, guide: sender.put(-1, np.zeros((1, 9), np.int32)), IndexError),
        (lambda sender, guide: sender.put(0, np.zeros((1, 8), np.int32)), ValueError),
        (lambda sender, guide: sender.ban([4], [0]), IndexError),
        (lambda sender, guide: sender.ban([0], [288]), ValueError),
        (lambda sender, guide: sender.begin(1, 0), ValueError),
        (lambda sender, guide: [sender.finish(), sender.finish()], RuntimeError),
        (lambda sender, guide: fill_tree(sender, 2, guide, [0, 97], [1, -1], [-1, -1]), IndexError),
        (lambda sender, guide: fill_tree(sender, 0, guide, [0], [-1], [-1]), ValueError),
        (lambda sender, guide: fill_tree(sender, 0, guide, [0, 97], [1, 1], [-1, -1]), ValueError),
        (lambda sender, guide: fill_tree(sender, 0, guide, [0, 97], [2, -1], [-1, -1]), ValueError),
    ],
)
def test_misuse_raises_and_harms_no_later_step(compiler, call, error):
    sender, guide, bitmask = Sender(257, 1000), compiler.regex("[a-z0-9]+").guide(), oc.allocate_bitmask(1, 257)
    sender.begin(2, 2)
    with pytest.raises(error):
        call(sender, guide)
    sender.begin(1)
    sender.fill([guide])
    guide.fill_bitmask(bitmask, 0)
    assert np.array_equal(expand(Store(), sender.finish()), bitmask) and guide.token_count == 0


@pytest.mark.parametrize(("places", "bounds"), [(None, None), ([0, 2], [0, 1, 2]), ([0, 1], [0, 1, 2])])
def test_masks_for_rows_that_the_logits_lack_raise_before_any_is_written(places, bounds):
    store, masks, logits = Store(), put(Sender(32, 0), np.zeros((2, 1), np.int32)), np.ones((1, 32), np.float32)
    store.receive(masks)
    with pytest.raises(IndexError):
        store.mask(logits, masks, places, bounds)
    assert (logits == 1).all()


def test_a_tree_has_each_nodes_mask(seeds):
    compiler, sender, store, nodes = oc.Compiler(VOCABULARY), Sender(SIZE, 5 * ROW_BYTES), Store(), 9
    for seed in seeds(60):
        rng = random.Random(seed)
        guide, wanted = new_guide(compiler, rng), oc.allocate_bitmask(2 * nodes, SIZE)
        forks, tokens, children, siblings = [guide], [0], [-1] * nodes, [-1] * nodes
        for node in range(1, nodes):
            parent = rng.randrange(node)
            fork = forks[parent] and forks[parent].fork()
            tokens.append(pick(fork, rng) if fork and rng.random() < 0.8 else rng.choice([-1, 0, EOS, SIZE]))
            forks.append(fork if fork and 0 <= tokens[-1] < EOS and fork.advance(tokens[-1]) else None)
            siblings[node], children[parent] = children[parent], node
        oc.fill_bitmasks(forks, wanted[nodes:])
        sender.begin(2, nodes)
        assert fill_tree(sender, 1, guide, tokens, children, siblings) and guide.token_count == 0
        assert np.array_equal(expand(store, sender.finish()), wanted)


def test_a_tree_in_which_the_guide_fails_is_left_to_the_caller():
    guide, sender = oc.Compiler(vocabulary_of([b"a", b"b"])).regex("az|b").guide(), Sender(3, 0)
    sender.begin(1, 2)
    assert not fill_tree(sender, 0, guide, [0, 1], [1, -1], [-1, -1])
    assert expand(Store(), sender.finish()).tolist() == [[-1], [-1]]
    assert (guide.error, guide.token_count) == (None, 0)
