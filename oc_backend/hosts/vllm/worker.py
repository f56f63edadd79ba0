"""In each worker: receives the compact masks, and applies them with our kernel.

They are received where a step enters the worker, since some ranks, and some steps, never come to apply them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from vllm.logger import init_logger

from oc_backend.core.api.compact.masks import Masks
from oc_backend.core.api.compact.receiver import Receiver

logger = init_logger("vllm.oc_backend")


class Received(NamedTuple):
    """It stands in for the bitmask between a step's entry into the worker and its sampling."""

    receiver: Receiver
    masks: Masks


def start(wrapper: Any) -> None:
    """The executors call a worker through this wrapper, whatever its class."""
    receiver, model = Receiver(logger), wrapper.vllm_config.model_config
    dtypes = [model.dtype, getattr(model, "head_dtype", model.dtype)]
    receiver.check(getattr(wrapper.worker, "device", None), dtypes, model.get_vocab_size())
    wrapper.sample_tokens = partial(_sample_tokens, wrapper.worker, receiver)


def _sample_tokens(worker: Any, receiver: Receiver, grammar_output: Any, *arguments: Any, **keywords: Any) -> Any:
    if grammar_output is not None:
        receive(receiver, grammar_output, _takes_compact(getattr(worker, "model_runner", None)))
    return worker.sample_tokens(grammar_output, *arguments, **keywords)


def _takes_compact(runner: Any) -> bool:
    """A platform's plugin may bring a model runner that applies masks in its own way. It gets whole rows."""
    if not getattr(runner, "is_last_pp_rank", True):
        return True
    applier = getattr(runner, "structured_outputs_worker", None)
    return getattr(getattr(applier, "apply_grammar_bitmask", None), "oc_wrapper", None) == f"{__name__}:apply"


def receive(receiver: Receiver, grammar_output: Any, takes_compact: bool) -> None:
    masks = grammar_output.grammar_bitmask
    if isinstance(masks, Masks):
        receiver.store.receive(masks)
        grammar_output.grammar_bitmask = Received(receiver, masks) if takes_compact else receiver.store.expand(masks)


def shard(original: Callable[..., Any], grammar_output: Any, local_req_ids: list[str]) -> Any:
    """With batch-sharded sampling, `apply` passes over the requests of other ranks."""
    is_compact = isinstance(grammar_output.grammar_bitmask, Received)
    return grammar_output if is_compact else original(grammar_output, local_req_ids)


def apply(
    original: Callable[..., None],
    self: Any,
    logits: Any,
    input_batch: Any,
    grammar_req_ids: list[str],
    grammar_bitmask: Any,
) -> None:
    """A request's logits start at `cu_num_logits`, which only the device knows once drafts have been trimmed."""
    if not isinstance(grammar_bitmask, Received):
        return original(self, logits, input_batch, grammar_req_ids, grammar_bitmask)
    logger.info_once("This worker applies masks with the oc kernel", scope="process")
    receiver, masks = grammar_bitmask
    places = list(range(len(input_batch.req_ids)))
    if grammar_req_ids != input_batch.req_ids:
        known = dict(zip(input_batch.req_ids, places, strict=True))
        places = [known.get(name, -1) for name in grammar_req_ids]
    receiver.apply(logits, masks, places, input_batch.cu_num_logits)
