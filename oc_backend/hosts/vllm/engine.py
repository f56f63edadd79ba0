"""In the engine core: guides as vLLM's grammars, and one call for each batch of masks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from vllm.logger import init_logger
from vllm.v1.structured_output.backend_types import StructuredOutputBackend, StructuredOutputGrammar
from vllm.v1.structured_output.utils import allocate_token_bitmask, strip_speculative_padding

from oc_backend import Guide, allocate_bitmask, isolation
from oc_backend.hosts.vllm.config import NAME, is_ours

if TYPE_CHECKING:
    from oc_backend.hosts.service import Service

logger = init_logger("vllm.oc_backend")


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    """A request that ignores EOS `runs_on`: it never counts as ended, so nothing but stop tokens follows its output."""

    def __init__(self, service: Service, guide: Guide, runs_on: bool = False) -> None:
        self.service = service
        self.guide = guide
        self.runs_on = runs_on

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        guide = self.guide
        for count, token in enumerate(tokens):
            if not guide.advance(token) and not self.is_terminated():
                if guide.error:
                    logger.error("Request %s failed: %s", request_id, self.service.why_refused(guide))
                guide.rollback(count)
                return False
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.guide.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self.guide.rollback(num_tokens)

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self.guide.fill_bitmask(bitmask, batch_index)

    def is_terminated(self) -> bool:
        return self.guide.is_finished() and not self.runs_on

    def reset(self) -> None:
        self.guide.reset()


@dataclass
class Backend(StructuredOutputBackend):  # type: ignore[misc]
    service: Service
    bitmask: Any = None

    def start(self, outputs: Any, stop_ids: Any, runs_on: bool = False, is_wanted: Any = None) -> Grammar:
        from oc_backend.hosts.vllm.requests import read

        kind, spec, options = read(outputs)
        stops = [token for token in stop_ids or () if 0 <= token < self.vocab_size]
        return Grammar(
            self.service, self.service.compile(kind, spec, is_wanted, **options).guide(stops or None), runs_on
        )

    def compile_grammar(self, request_type: Any, grammar_spec: Any, stop_token_ids: set[int] | None = None) -> Grammar:
        """Only beam search calls this, with the parameters that `start_beam_search` gave it in place of a text."""
        return self.start(grammar_spec, stop_token_ids)

    def destroy(self) -> None:
        self.bitmask = None


def _backend(vllm_config: Any, tokenizer: Any, service: Service) -> Backend:
    return Backend(vllm_config, tokenizer, vllm_config.model_config.get_vocab_size(), service)


def start(original: Callable[..., None], self: Any, vllm_config: Any) -> None:
    original(self, vllm_config)
    if is_ours(vllm_config) and not vllm_config.model_config.skip_tokenizer_init:
        from oc_backend.hosts.vllm.requests import start_service

        self.backends[NAME] = _backend(vllm_config, self.tokenizer, start_service(vllm_config, self.tokenizer))
        self.executor.shutdown()
        self.executor = isolation.compile_threads()
        logger.info("The engine makes its masks with the oc backend")


def get_backend(original: Callable[..., Any], self: Any, backend_name: str) -> Any:
    """The server's configuration decides, since another front end may label requests otherwise."""
    return self.backends.get(NAME) or original(self, backend_name)


def create_grammar(original: Callable[..., Any], request: Any, backend: Any) -> Any:
    if not isinstance(backend, Backend):
        return original(request, backend)
    given = request.sampling_params
    return backend.start(
        given.structured_outputs, given.all_stop_token_ids, given.ignore_eos, lambda: not request.is_finished()
    )


def start_beam_search(original: Callable[..., Any], self: Any, structured_outputs: Any, tokenizer: Any) -> Any:
    vllm_config = self.llm_engine.vllm_config
    if not is_ours(vllm_config):
        return original(self, structured_outputs, tokenizer)
    backend = _backend(vllm_config, tokenizer, self.llm_engine.input_processor.oc_service)
    return backend, (None, structured_outputs), allocate_token_bitmask(1, backend.vocab_size)


def grammar_bitmask(
    original: Callable[..., Any],
    self: Any,
    requests: dict[str, Any],
    structured_output_request_ids: list[str],
    scheduled_spec_decode_tokens: dict[str, list[int]],
) -> Any:
    """Requests whose rows are more than a guide's masks are rare, and are left to vLLM's own loop."""
    backend, ids = self.backends.get(NAME), structured_output_request_ids
    if backend is None or not ids:
        return original(self, requests, ids, scheduled_spec_decode_tokens)
    most_drafts = self.vllm_config.num_spec_tokens_for_verification
    stride = most_drafts + 1
    if backend.bitmask is None:
        backend.bitmask = allocate_bitmask(self.vllm_config.scheduler_config.max_num_seqs * stride, backend.vocab_size)
    guides, starts, unusual = [], [0] * len(ids), []
    drafts = [scheduled_spec_decode_tokens.get(each, ()) for each in ids] if most_drafts else None
    for index, each in enumerate(ids):
        request = requests[each]
        grammar = request.structured_output_request.grammar
        usual = not (grammar.runs_on and most_drafts)
        if self.reasoner_cls is not None:
            tokens = strip_speculative_padding(drafts[index]) if drafts else ()
            starts[index], masked_from = self._get_constraint_bounds(request, tokens)
            if starts[index] > len(tokens):  # Reasoning goes on past the drafts, and so past their padding.
                starts[index] = masked_from = stride
            usual = (
                usual and masked_from == starts[index] and not (masked_from and self._masked_reasoning_ends(request))
            )
        guides.append(grammar.guide if usual and not grammar.is_terminated() else None)
        if not usual:
            unusual.append(index)
    if drafts:
        drafts[0] = [*drafts[0], *[-1] * (most_drafts - len(drafts[0]))]  # The longest list sets the stride.
    bitmask = backend.bitmask[: len(ids) * stride]
    backend.service.fill(guides, bitmask, drafts, starts)
    if unusual:
        rows = original(self, requests, [ids[index] for index in unusual], scheduled_spec_decode_tokens)
        bitmask.reshape(len(ids), stride, -1)[unusual] = rows.reshape(len(unusual), stride, -1)
    return bitmask
