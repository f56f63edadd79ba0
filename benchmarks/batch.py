"""Batches of sequences: the time to fill one with four drafts each, and the bytes of its compact masks."""

from __future__ import annotations

import pickle
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import mean
from typing import Any, NamedTuple

import torch
from llguidance import LLExecutor
from llguidance.numpy import fill_next_token_bitmask_par_with_draft_tokens as llguidance_fill
from xgrammar import BatchGrammarMatcher, GrammarMatcher

import oc_backend as oc
from benchmarks import cases, peers, tokens
from benchmarks.measuring import in_turns, ratio, table
from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.compact.store import Store
from oc_backend.frontends.json_schema.options import SERVED

_DRAFTS, _STEPS, _MOST = 4, 8, 256
_STRIDE = _DRAFTS + 1


class Sequence(NamedTuple):
    constraint: oc.Constraint
    llguidance: Any
    xgrammar: Any
    ids: list[int]


def _accepted(
    settings: Namespace, least: int, size: int = tokens.LLAMA
) -> Iterator[tuple[str, oc.Constraint, list[int]]]:
    """Distinct schemas on a new compiler, each with a valid output of at least so many tokens."""
    compiler = oc.Compiler(tokens.vocabulary(size), **SERVED)
    for case in cases.distinct_schemas(settings, 4 * _MOST):
        ids = tokens.encoding(size).encode_ordinary("".join(case.texts[:1]))
        with suppress(oc.ConstraintError):
            if len(ids) >= least and (constraint := compiler.json_schema(case.spec)).guide().validate(ids) == len(ids):
                yield case.spec, constraint, ids


def _sequences(settings: Namespace) -> list[Sequence]:
    tokenizer, compiler = peers.llguidance_tokenizer(tokens.LLAMA), peers.xgrammar_compiler(tokens.LLAMA)
    found: list[Sequence] = []
    for spec, constraint, ids in _accepted(settings, _DRAFTS * _STEPS + 1):
        with suppress(ValueError, RuntimeError):
            matcher, compiled = (
                peers.llguidance_matcher(tokenizer, "json_schema", spec),
                compiler.compile_json_schema(spec),
            )
            if matcher.validate_tokens(ids) == len(ids) and all(map(GrammarMatcher(compiled).accept_token, ids)):
                found.append(Sequence(constraint, matcher, compiled, ids))
        if len(found) == _MOST:
            break
    return found


def _xgrammar_fills(
    matchers: list[Any], drafts: list[list[int]], bitmask: Any, threads: int
) -> list[Callable[[], Any]]:
    """Its batch calls, a position at a time, and its walk of each sequence's drafts."""
    batch, tensor = BatchGrammarMatcher(threads), torch.from_numpy(bitmask)
    columns, rows = (
        list(map(list, zip(*drafts, strict=True))),
        [list(range(at, len(tensor), _STRIDE)) for at in range(_STRIDE)],
    )
    children, siblings = torch.tensor([*range(1, _STRIDE), -1]), torch.full((_STRIDE,), -1)
    trees = list(zip(matchers, torch.tensor([[0, *each] for each in drafts]), tensor.split(_STRIDE), strict=True))

    def in_batches() -> None:
        for at in range(_STRIDE):
            batch.batch_fill_next_token_bitmask(matchers, tensor, rows[at])
            if at < _DRAFTS:
                batch.batch_accept_token(matchers, columns[at])
        batch.batch_rollback(matchers, _DRAFTS)

    return [in_batches, lambda: [matcher.traverse_draft_tree(children, siblings, *rest) for matcher, *rest in trees]]


def _compact(sender: Sender, guides: list[oc.Guide], drafts: list[list[int]] | None, threads: int | None = None) -> Any:
    sender.begin(len(guides), _STRIDE if drafts else 1)
    sender.fill(guides, drafts, threads=threads)
    return sender.finish()


def _pass(sequences: list[Sequence], threads: int, sender: Sender) -> dict[str, float]:
    """The mean microseconds of each, over steps that accept all of their drafts."""
    guides, matchers = (
        [each.constraint.guide() for each in sequences],
        [each.llguidance.deep_copy() for each in sequences],
    )
    others = [GrammarMatcher(each.xgrammar) for each in sequences]
    bitmask, executor = oc.allocate_bitmask(len(guides) * _STRIDE, tokens.LLAMA), LLExecutor(threads)
    steps = []
    for first in range(0, _DRAFTS * _STEPS, _DRAFTS):
        drafts = [each.ids[first : first + _DRAFTS] for each in sequences]
        entries = [(matcher, index * _STRIDE, drafts[index]) for index, matcher in enumerate(matchers)]
        in_batches, in_trees = _xgrammar_fills(others, drafts, bitmask, threads)
        jobs: dict[str, Callable[[], Any]] = {
            "oc": partial(oc.fill_bitmasks, guides, bitmask, drafts, threads=threads),
            "llguidance": partial(llguidance_fill, executor, entries, bitmask),
            "batches": in_batches,
            "trees": in_trees,
            "compact": partial(_compact, sender, guides, drafts, threads),
        }
        steps.append(in_turns(jobs, rounds=1))
        for guide, matcher, other, taken in zip(guides, matchers, others, drafts, strict=True):
            assert (
                all(map(guide.advance, taken)) and matcher.consume_tokens(taken) and all(map(other.accept_token, taken))
            )
    return {name: mean(step[name] for step in steps) for name in steps[0]}


def run(settings: Namespace) -> str:
    """A backend with two calls has only its first timed cold, since the second finds the batch warm."""
    sequences, sender, rows = _sequences(settings), Sender(tokens.LLAMA, oc.Limits().device_bytes), []
    cold = _pass(sequences, 2, sender)
    theirs = [cold["llguidance"], cold["batches"]]
    rows.append([f"{len(sequences)}, cold", 2, cold["oc"], None, *theirs, ratio(cold["oc"], theirs)])
    batches = {f"{len(sequences)}": sequences, f"{_MOST}, one schema": sequences[:1] * _MOST}
    for label, batch in (batches | {"8": sequences[:8], "1": sequences[:1]}).items():
        for threads in (1, 2) if len(batch) > 8 else (2,):
            passes = [_pass(batch, threads, sender) for _ in range(3 if len(batch) > 8 else 9)]
            times = {name: sorted(each[name] for each in passes)[len(passes) // 2] for name in cold}
            theirs = [times["llguidance"], min(times["batches"], times["trees"])]
            rows.append([label, threads, times["oc"], times["compact"], *theirs, ratio(times["oc"], theirs)])
    return table(["sequences", "threads", "oc, µs", "oc compact, µs", "llguidance, µs", "xgrammar, µs", "ratio"], rows)


def sent(settings: Namespace) -> str:
    """From a cold start, until every output has ended. The bytes are those of the pickled masks, with all new bases."""
    rows = []
    for size, most_drafts in ((tokens.LLAMA, 0), (tokens.LLAMA, _DRAFTS), (32_000, 0)):
        sender, store = Sender(size, oc.Limits().device_bytes), Store()
        running = [(each.guide(), ids) for _, each, ids in islice(_accepted(settings, 1, size), _MOST)]
        count, mask_rows, nbytes = len(running), 0, 0
        while running:
            rests = [ids[guide.token_count :][: most_drafts + 1] for guide, ids in running]
            drafts = [rest[:most_drafts] for rest in rests] if most_drafts else None
            masks = _compact(sender, [guide for guide, _ in running], drafts)
            mask_rows, nbytes = mask_rows + masks.rows, nbytes + len(pickle.dumps(masks))
            store.receive(masks)
            assert all(guide.advance(each) for (guide, _), rest in zip(running, rests, strict=True) for each in rest)
            running = [(guide, ids) for guide, ids in running if guide.token_count < len(ids)]
        share = f"1/{mask_rows * 4 * sender.words / nbytes:.0f}"
        rows.append([size, count, most_drafts, mask_rows, len(store.changed), nbytes / mask_rows, share])
    return table(["token ids", "sequences", "drafts", "rows", "bases", "bytes a row", "of the dense bytes"], rows)
