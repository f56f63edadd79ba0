"""In the API server: refuses a bad constraint with an HTTP 400, without holding up other requests."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from threading import Event
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from vllm.exceptions import VLLMValidationError
from vllm.logger import init_logger

from oc_backend import Compiler, ConstraintError, LimitError, isolation
from oc_backend.hosts.vllm.config import NAME, is_ours

if TYPE_CHECKING:
    from oc_backend.hosts.service import Service

logger = init_logger("vllm.oc_backend")
_services: WeakValueDictionary[int, Service] = WeakValueDictionary()  # by the id of their tokenizer
_newest: list[Service] = []  # that of the process's newest engine, if it is ours; a server has only one
_threads = isolation.compile_threads()
_validating_for_us: ContextVar[bool | None] = ContextVar("validating_for_us", default=None)
_validated: ContextVar[Any] = ContextVar("validated", default=None)
_noted: ContextVar[list[Any] | None] = ContextVar("noted", default=None)


class _Checked(Exception):
    """vLLM's own checks have passed, and it has come to choosing a backend's."""


def start(original: Callable[..., None], self: Any, vllm_config: Any, *arguments: Any, **keywords: Any) -> None:
    original(self, vllm_config, *arguments, **keywords)
    _newest.clear()
    if is_ours(vllm_config) and self.tokenizer is not None:
        from oc_backend.hosts import metrics
        from oc_backend.hosts.vllm.requests import start_service

        metrics.gather_from_children()
        self.oc_service = _services[id(self.tokenizer)] = start_service(vllm_config, self.tokenizer, validates=True)
        _newest.append(self.oc_service)
        logger.info("Structured outputs use the oc backend")


def _compile(service: Service, outputs: Any, is_wanted: Callable[[], bool] | None = None) -> None:
    from oc_backend.hosts.vllm.requests import read

    kind, spec, options = read(outputs)
    try:
        service.compile(kind, spec, is_wanted, **options)
    except ConstraintError as error:
        raise VLLMValidationError(str(error)) from None


def validate(original: Callable[..., None], self: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
    ours = config is not None and config.backend == NAME and self.structured_outputs is not None
    token = _validating_for_us.set(ours)
    try:
        original(self, model_config, config, tokenizer)
        if ours:
            raise RuntimeError("oc-backend cannot run on this release of vLLM, which validates constraints another way")
    except _Checked:
        if self.structured_outputs is not _validated.get():
            _compile(_services[id(tokenizer)], self.structured_outputs)
    finally:
        _validating_for_us.reset(token)


def ask_us(original: Callable[..., None], sampling_params: Any) -> None:
    """vLLM asks xgrammar wherever it wants to know if a constraint is supported.

    This runs on the event loop, so it gives only a quick answer. The request is validated in full later.
    """
    if _validating_for_us.get():
        raise _Checked
    if not _newest or _validating_for_us.get() is False:
        return original(sampling_params)
    from oc_backend.hosts.vllm.requests import read

    kind, spec, options = read(sampling_params.structured_outputs)
    if kind != "structural_tag":  # For a tag, vLLM would replace our message with its own.
        with suppress(LimitError):
            limits = isolation.quick_limits(_newest[0].compiler.limits)
            Compiler(limits=limits).compile(kind, spec, **options)


async def _validate_aside(service: Service, parameters: Any) -> None:
    outputs = getattr(parameters, "structured_outputs", None)
    if outputs is not None and not outputs.all_constraints_none():
        gone = Event()
        try:
            await asyncio.get_running_loop().run_in_executor(
                _threads, _compile, service, outputs, lambda: not gone.is_set()
            )
        finally:
            gone.set()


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
    if hasattr(self.input_processor, "oc_service"):
        await _validate_aside(self.input_processor.oc_service, params)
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
    if not _newest:
        return await original(self, *arguments, **keywords)
    noted: list[Any] = []
    token = _noted.set(noted)
    try:
        answer = await original(self, *arguments, **keywords)
    finally:
        _noted.reset(token)
    if noted and hasattr(answer, "__anext__"):
        await _validate_aside(_newest[0], noted[0])
    return answer
