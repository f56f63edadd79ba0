"""The vLLM plugin. vLLM has no registry of backends, so this is a list of patches.

Each passes straight through unless the server's backend is `oc`.
"""

from __future__ import annotations

from functools import cache

from oc_backend.hosts import seams
from oc_backend.hosts.seams import Seam
from oc_backend.hosts.vllm import config

TESTED = "0.36.0"

_CONFIG, _FRONT, _ENGINE, _WORKER = (f"{__name__}.{name}:" for name in ("config", "front", "engine", "worker"))
_MANAGER = "vllm.v1.structured_output"
_OPENAI = "vllm.entrypoints.openai"
_APPLY = "self logits input_batch grammar_req_ids grammar_bitmask"
SEAMS = [
    Seam("vllm.engine.arg_utils", "EngineArgs.add_cli_args", "parser", _CONFIG + "add_flag"),
    Seam("vllm.engine.arg_utils", "EngineArgs.from_cli_args", "cls args", _CONFIG + "read_flag"),
    Seam("vllm.v1.utils", "rust_frontend_args", "args", _CONFIG + "hide_from_rust"),
    Seam("vllm.config.structured_outputs", "StructuredOutputsConfig._validate_structured_output_config", "self"),
    Seam("vllm.v1.engine.input_processor", "InputProcessor.__init__", "self vllm_config", _FRONT + "start"),
    Seam(
        "vllm.v1.engine.async_llm", "AsyncLLM.add_request", "self request_id prompt params", _FRONT + "validate_first"
    ),
    Seam(
        "vllm.sampling_params",
        "SamplingParams._validate_structured_outputs",
        "self model_config structured_outputs_config tokenizer",
        _FRONT + "validate",
    ),
    Seam(f"{_MANAGER}.backend_xgrammar", "validate_xgrammar_grammar", "sampling_params", _FRONT + "ask_us"),
    *(
        seam
        for api, request, serving in (
            ("chat_completion", "ChatCompletionRequest", "OpenAIServingChat.create_chat_completion"),
            ("completion", "CompletionRequest", "OpenAIServingCompletion.create_completion"),
            ("responses", "ResponsesRequest", "OpenAIServingResponses.create_responses"),
        )
        for seam in (
            Seam(f"{_OPENAI}.{api}.protocol", f"{request}.to_sampling_params", "self", _FRONT + "note_parameters"),
            Seam(f"{_OPENAI}.{api}.serving", serving, "self request", _FRONT + "validate_before_streaming"),
        )
    ),
    Seam(_MANAGER, "StructuredOutputManager.__init__", "self vllm_config", _ENGINE + "start"),
    Seam(_MANAGER, "StructuredOutputManager._get_backend", "self backend_name", _ENGINE + "get_backend"),
    Seam(_MANAGER, "StructuredOutputManager._create_grammar", "request backend", _ENGINE + "create_grammar"),
    Seam(
        _MANAGER,
        "StructuredOutputManager.grammar_bitmask",
        "self requests structured_output_request_ids scheduled_spec_decode_tokens",
        _ENGINE + "grammar_bitmask",
    ),
    Seam(_MANAGER, "StructuredOutputManager._get_constraint_bounds", "self request spec_tokens"),
    Seam(_MANAGER, "StructuredOutputManager._masked_reasoning_ends", "self request"),
    Seam(
        "vllm.entrypoints.generate.beam_search.offline",
        "BeamSearchOfflineMixin._init_beam_search_structured_output",
        "self structured_outputs tokenizer",
        _ENGINE + "start_beam_search",
    ),
    Seam("vllm.v1.worker.worker_base", "WorkerWrapperBase.init_device", "self", _WORKER + "start"),
    Seam(
        "vllm.v1.worker.gpu.structured_outputs",
        "StructuredOutputsWorker.apply_grammar_bitmask",
        _APPLY,
        _WORKER + "apply",
    ),
    Seam(
        "vllm.v1.worker.cpu.structured_outputs",
        "CPUStructuredOutputsWorker.apply_grammar_bitmask",
        _APPLY,
        _WORKER + "apply",
    ),
]


def register() -> None:
    """The entry point. It is also a platform plugin that finds no platform, since only those run before `LLM(...)`."""
    _patch()
    seams.catch_up()


@cache
def _patch() -> None:
    seams.when_imported("vllm.config.structured_outputs", lambda module: config.widen(module, _require))
    seams.patch(SEAMS)


@cache
def _require() -> None:
    seams.require("vLLM", TESTED, SEAMS)
