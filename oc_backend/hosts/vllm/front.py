"""In the API server: refuses a bad constraint with an HTTP 400, without holding up other requests."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from vllm.exceptions import VLLMValidationError

from oc_backend import Compiler, Constraint, ConstraintError, LimitError
from oc_backend.compiling import isolation
from oc_backend.hosts import metrics
from oc_backend.hosts.budgets import require
from oc_backend.hosts.calls import Calls
from oc_backend.hosts.seams import NAME
from oc_backend.hosts.service import aside
from oc_backend.hosts.vllm import budgets
from oc_backend.hosts.vllm.config import Process
from oc_backend.hosts.vllm.requests import logger, read, start_service

_fronts: WeakValueDictionary[int, Front] = WeakValueDictionary()  # by the id of their tokenizer
_validating_for_us: ContextVar[bool | None] = ContextVar("validating_for_us", default=None)
_validated: ContextVar[Any] = ContextVar("validated", default=None)
_noted: ContextVar[list[Any] | None] = ContextVar("noted", default=None)


class _Checked(Exception):
    """vLLM's own checks have passed, and it has come to choosing a backend's."""


class Front:
    """One for each engine that this process sends requests to."""

    def __init__(self, vllm_config: Any, tokenizer: Any) -> None:
        metrics.gather_from_children()
        self.service = start_service(vllm_config, tokenizer, validates=True)
        self.calls = Calls(self.service)
        self.vllm_config = vllm_config
        _fronts[id(tokenizer)] = self
        logger.info("Structured outputs use the oc backend")

    def check(self, parameters: Any) -> None:
        kind, spec, options = read(parameters.structured_outputs)
        try:
            self._check_budget(self.service.compile(kind, spec, **options), parameters)
        except isolation.Interrupted as error:  # The client is not at fault, and may try again.
            raise RuntimeError(str(error)) from None
        except ConstraintError as error:
            raise VLLMValidationError(str(error)) from None

    def _check_budget(self, constraint: Constraint, parameters: Any) -> None:
        """Leaves the least budget with the request, for `budgets.check_context`."""
        service, least = self.service, None
        try:
            if budgets.is_asked(service, constraint, parameters):
                guide = constraint.guide([*service.vocabulary.eos_ids, *service.stop_ids(parameters.stop_token_ids)])
                least = guide.least_budget() + budgets.markers(self.vllm_config)
                require(parameters.max_tokens or least, least)
        except ConstraintError as error:
            service.refused("budget", error)
            raise
        parameters.structured_outputs.oc_least_budget = least

    async def check_aside(self, parameters: Any) -> None:
        outputs = getattr(parameters, "structured_outputs", None)
        if outputs is not None and not outputs.all_constraints_none():
            await aside(partial(self.check, parameters))


def validate(original: Callable[..., None], self: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
    ours = config is not None and config.backend == NAME and self.structured_outputs is not None
    token = _validating_for_us.set(ours)
    try:
        original(self, model_config, config, tokenizer)
    except _Checked:
        if self.structured_outputs is not _validated.get():
            _fronts[id(tokenizer)].check(self)
    finally:
        _validating_for_us.reset(token)


def ask_us(original: Callable[..., None], sampling_params: Any) -> None:
    """vLLM asks xgrammar wherever it wants to know if a constraint is supported.

    This runs on the event loop, so it gives only a quick answer. The request is validated in full later.
    """
    if _validating_for_us.get():
        raise _Checked
    if not Process.front or _validating_for_us.get() is False:
        return original(sampling_params)
    kind, spec, options = read(sampling_params.structured_outputs)
    if kind != "structural_tag":  # For a tag, vLLM would replace our message with its own.
        with suppress(LimitError):
            limits = isolation.quick_limits(Process.front.service.compiler.limits)
            Compiler(limits=limits).compile(kind, spec, **options)


async def validate_first(
    original: Callable[..., Any],
    self: Any,
    request_id: str,
    prompt: Any,
    params: Any,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """vLLM validates on the event loop, or on the thread that tokenizes every prompt. Neither may wait for us."""
    if hasattr(self.input_processor, "oc_front"):
        await self.input_processor.oc_front.check_aside(params)
    token = _validated.set(getattr(params, "structured_outputs", None))
    try:
        return await original(self, request_id, prompt, params, *arguments, **keywords)
    finally:
        _validated.reset(token)


def note_parameters(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    parameters, noted = original(*arguments, **keywords), _noted.get()
    if noted is not None:
        noted.append(parameters)
    return parameters


async def validate_before_streaming(original: Callable[..., Any], self: Any, *arguments: Any, **keywords: Any) -> Any:
    """A stream reaches the engine only after its 200 has been sent."""
    if not Process.front:
        return await original(self, *arguments, **keywords)
    noted: list[Any] = []
    token = _noted.set(noted)
    try:
        answer = await original(self, *arguments, **keywords)
    finally:
        _noted.reset(token)
    if noted and hasattr(answer, "__anext__"):
        await Process.front.check_aside(noted[0])
    return answer
