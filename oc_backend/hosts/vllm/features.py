"""Every place where we lean on vLLM."""

from __future__ import annotations

from oc_backend.hosts.seams import BUDGETS, Feature, Plugin, Seam

_CONFIG, _STARTS, _FRONT, _TOOLS, _ENGINE, _ROWS, _WORKER = (
    f"oc_backend.hosts.vllm.{name}:" for name in ("config", "starts", "front", "tools", "engine", "rows", "worker")
)
_BUDGETS = "oc_backend.hosts.vllm.budgets:"
_OUTPUTS = "vllm.v1.structured_output"
_OPENAI = "vllm.entrypoints.openai"
_RENDERER = "vllm.renderers.online_renderer"
_DRAFTING, _SPECULATOR = "oc_backend.hosts.vllm.drafting:", "oc_backend.hosts.vllm.speculator:"
SPECULATORS = "vllm.v1.worker.gpu.spec_decode.speculator_config"
KERNEL = "kernel"
_BEAMS = "vllm.entrypoints.generate.beam_search.offline"

_ENGINE_START = Seam(_OUTPUTS, "StructuredOutputManager.__init__", "self", "vllm_config tokenizer")
_FRONT_START = Seam("vllm.v1.engine.input_processor", "InputProcessor.__init__", "self", "vllm_config")
_WORKER_START = Seam("vllm.v1.worker.worker_base", "WorkerWrapperBase.init_device", "self", "vllm_config")

# These are the only patches in a server that does not ask for us. They must be harmless on any release.
LISTENERS = [
    Seam("vllm.engine.arg_utils", "EngineArgs.add_cli_args", wrapper=_CONFIG + "add_flag"),
    _ENGINE_START._replace(wrapper=_STARTS + "engine"),
    _FRONT_START._replace(wrapper=_STARTS + "front"),
    _WORKER_START._replace(wrapper=_STARTS + "worker"),
]

_REQUIRED = [
    Seam("vllm.config.structured_outputs", "StructuredOutputsConfig._validate_structured_output_config", "self"),
    Seam("vllm.exceptions", "VLLMValidationError"),
    _ENGINE_START,
    Seam(_OUTPUTS, "StructuredOutputManager._get_backend", "self", wrapper=_ENGINE + "get_backend"),
    Seam(f"{_OUTPUTS}.backend_types", "StructuredOutputBackend", uses="compile_grammar vllm_config vocab_size"),
    Seam(f"{_OUTPUTS}.backend_types", "StructuredOutputGrammar", uses="accept_tokens validate_tokens fill_bitmask"),
]


def _applying(module: str, worker: str, uses: str = "") -> Seam:
    parameters = "self logits input_batch grammar_req_ids grammar_bitmask"
    uses += " mask_stride req_ids cu_num_logits"
    return Seam(f"vllm.v1.worker.{module}", f"{worker}.apply_grammar_bitmask", parameters, uses, _WORKER + "apply")


def _streaming(api: str, request: str, serving: str) -> list[Seam]:
    return [
        Seam(f"{_OPENAI}.{api}.protocol", f"{request}.to_sampling_params", wrapper=_FRONT + "note_parameters"),
        Seam(f"{_OPENAI}.{api}.serving", serving, wrapper=_FRONT + "validate_before_streaming"),
    ]


DRAFTS = Feature(
    "drafts",
    "the speculative method oc is refused",
    [
        Seam(SPECULATORS, "register_speculative_method", "name config_cls"),
        Seam("vllm.config.vllm", "VllmConfig.__post_init__", "self", "async_scheduling", _DRAFTING + "settle_config"),
        Seam("vllm.v1.engine.core", "EngineCore.post_step", "self", "update_draft_token_ids", _DRAFTING + "draft"),
        Seam("vllm.v1.core.sched.scheduler", "Scheduler", uses="running num_spec_tokens dynamic_sd_lookup"),
        Seam(_OUTPUTS, "StructuredOutputManager._get_constraint_bounds", "self request spec_tokens"),
        Seam("vllm.utils.torch_utils", "async_tensor_h2d", "data device dtype"),
        Seam("vllm.v1.worker.gpu.states", "RequestState", uses="draft_tokens req_id_to_index"),
        Seam(
            "vllm.v1.worker.gpu.model_runner",
            "GPUModelRunner.update_requests",
            "self scheduler_output",
            "req_states",
            _SPECULATOR + "load_drafts",
        ),
    ],
)

_FEATURES = [
    DRAFTS,
    Feature(
        "validation",
        "vLLM also refuses what its own backends cannot compile",
        [
            _FRONT_START,
            Seam(
                "vllm.sampling_params",
                "SamplingParams._validate_structured_outputs",
                "self model_config structured_outputs_config tokenizer",
                "validate_xgrammar_grammar",
                _FRONT + "validate",
            ),
            Seam(f"{_OUTPUTS}.backend_xgrammar", "validate_xgrammar_grammar", "sampling_params", "", _FRONT + "ask_us"),
        ],
    ),
    Feature(
        "validation on another thread",
        "a costly constraint holds up the API server while it compiles",
        [
            _FRONT_START,
            Seam(
                "vllm.v1.engine.async_llm",
                "AsyncLLM.add_request",
                "self request_id prompt params",
                "input_processor",
                _FRONT + "validate_first",
            ),
        ],
    ),
    Feature(
        "validation before a stream",
        "a stream's refusal is its first event, and not an HTTP 400",
        [
            _FRONT_START,
            *_streaming("chat_completion", "ChatCompletionRequest", "OpenAIServingChat.create_chat_completion"),
            *_streaming("completion", "CompletionRequest", "OpenAIServingCompletion.create_completion"),
            *_streaming("responses", "ResponsesRequest", "OpenAIServingResponses.create_responses"),
        ],
    ),
    Feature(
        "enforcement of tools",
        "tools are enforced only as vLLM decides, by strict: true",
        [
            _FRONT_START,
            Seam(_RENDERER, "OnlineRenderer.__init__", uses="parser renderer model_config"),
            Seam(_RENDERER, "OnlineRenderer.preprocess_chat", uses="adjust_request get_tokenizer"),
            Seam(_RENDERER, "OnlineRenderer.render_chat", "self request", "parser", _TOOLS + "render"),
            Seam(_RENDERER, "OnlineRenderer.render_responses", "self request", "parser", _TOOLS + "render"),
            Seam("vllm.parser.abstract_parser", "Parser", uses="tool_strict_level tool_parser_cls adjust_request"),
            Seam("vllm.parser.abstract_parser", "DelegatingParser", uses="extract_structured_outputs"),
            Seam("vllm.envs", uses="VLLM_ENFORCE_STRICT_TOOL_CALLING"),
        ],
    ),
    Feature(
        "request settings",
        "a request's whitespace settings and ignore_eos are read as by vLLM's own backends",
        [
            Seam(
                _OUTPUTS,
                "StructuredOutputManager._create_grammar",
                "request backend",
                "sampling_params all_stop_token_ids",
                _ENGINE + "create_grammar",
            ),
            Seam("vllm.v1.request", "Request.is_finished", "self"),
        ],
    ),
    Feature(
        "batch fill",
        "vLLM asks for masks one request at a time",
        [
            Seam(
                _OUTPUTS,
                "StructuredOutputManager.grammar_bitmask",
                "self requests structured_output_request_ids scheduled_spec_decode_tokens",
                "mask_stride structured_output_request grammar grammar_start constraint_start max_num_seqs",
                _ROWS + "grammar_bitmask",
            ),
            Seam(
                _OUTPUTS,
                "StructuredOutputManager._get_constraint_bounds",
                "self request spec_tokens",
                "enable_in_reasoning reasoning_ended",
            ),
            Seam(
                _OUTPUTS, "StructuredOutputManager._masked_reasoning_ends", "self request", "masked_reasoning_end_ids"
            ),
            Seam(_OUTPUTS, "StructuredOutputManager.__init__", uses="reasoner_cls"),
            Seam(f"{_OUTPUTS}.request", "StructuredOutputRequest", uses="_grammar"),
            Seam(f"{_OUTPUTS}.utils", "strip_speculative_padding"),
        ],
    ),
    Feature(
        KERNEL,
        "whole masks go to the workers, and vLLM's own kernel applies them",
        [
            _WORKER_START,
            Seam("vllm.v1.worker.worker_base", "WorkerWrapperBase.__getattr__", "self attr", "worker"),
            Seam("vllm.v1.worker.worker_base", "WorkerBase.sample_tokens", "self grammar_output"),
            Seam("vllm.v1.core.sched.output", "GrammarOutput", uses="structured_output_request_ids grammar_bitmask"),
            _applying("gpu.structured_outputs", "StructuredOutputsWorker", "copy_to_uva"),
            _applying("cpu.structured_outputs", "CPUStructuredOutputsWorker"),
            Seam(
                "vllm.v1.worker.gpu.sample.batch_shard",
                "_shard_grammar_output",
                "grammar_output local_req_ids",
                wrapper=_WORKER + "shard",
            ),
        ],
    ),
    Feature(
        "count of cut-off answers",
        "oc_truncations_total and oc_hurried_total stay at zero",
        [
            Seam("vllm.v1.core.sched.scheduler", "Scheduler._free_request", "self request", "", _ENGINE + "finish"),
            Seam("vllm.v1.request", uses="FINISHED_LENGTH_CAPPED status structured_output_request"),
        ],
    ),
    Feature(
        BUDGETS,
        "a request for finish is refused",
        [
            _FRONT_START,
            Seam(_OUTPUTS, "StructuredOutputManager.__init__", uses="reasoner_cls"),
            Seam(_OUTPUTS, "StructuredOutputManager._create_grammar", "request backend"),
            Seam(
                _OUTPUTS,
                "StructuredOutputManager._get_constraint_bounds",
                "self request spec_tokens spec_tokens_committed",
                "reasoning_ended ConstraintBounds",
            ),
            Seam("vllm.sampling_params", "SamplingParams", uses="extra_args thinking_token_budget"),
            Seam("vllm.config.reasoning", uses="enabled reasoning_start_token_ids reasoning_end_token_ids"),
            Seam(
                "vllm.v1.engine.input_processor",
                "InputProcessor.process_inputs",
                "self",
                "prompt_token_ids prompt_embeds clone",
                _BUDGETS + "check_context",
            ),
            Seam("vllm.v1.request", "Request.get_finished_reason", "self", "status", _BUDGETS + "finished_reason"),
            Seam("vllm.v1.core.sched.scheduler", "Scheduler.update_from_output", uses="get_finished_reason"),
            Seam(
                "vllm.v1.engine.output_processor",
                "OutputProcessor.process_outputs",
                "self engine_core_outputs",
                "request_states detokenizer update stop_reason",
                _BUDGETS + "hide_stop_tokens",
            ),
        ],
    ),
    Feature(
        "support for the Rust front end",
        "only vLLM's Python front end can start with this backend",
        [Seam("vllm.entrypoints.common.startup", "jsonify_non_default_args", "args", "", _CONFIG + "hide_from_rust")],
    ),
    Feature(
        "beam search",
        "offline beam search uses xgrammar",
        [
            _FRONT_START,
            Seam(_BEAMS, "BeamSearchOfflineMixin", uses="llm_engine compile_grammar fill_bitmask"),
            Seam(
                _BEAMS,
                "BeamSearchOfflineMixin._init_beam_search_structured_output",
                "self structured_outputs tokenizer",
                wrapper=_ENGINE + "start_beam_search",
            ),
        ],
        instead=[Seam(_BEAMS, "BeamSearchOfflineMixin.beam_search", wrapper=_CONFIG + "hide_from_beam_search")],
    ),
]

PLUGIN = Plugin("vLLM", oldest="0.35", tested="0.36.0", required=_REQUIRED, features=_FEATURES)
