"""Every place where we lean on SGLang."""

from __future__ import annotations

from oc_backend.hosts.seams import BUDGETS, Feature, Plugin, Seam

_STARTS, _BACKEND, _MASKS, _TOOLS = (
    f"oc_backend.hosts.sglang.{name}:" for name in ("starts", "backend", "masks", "tools")
)
COMPACT = "compact masks"
_GRAMMAR_MASK = "sglang.srt.sampling.grammar_mask"
BASE = "sglang.srt.constrained.base_grammar_backend"
CHOICES = "sglang.srt.arg_groups.choices"
_MANAGER = "sglang.srt.constrained.grammar_manager"
_CHAT = "sglang.srt.entrypoints.openai.serving_chat"
_TOKENIZER_MANAGER = "sglang.srt.managers.tokenizer_manager"

_FRONT_START = Seam(_CHAT, "OpenAIServingChat.__init__", "self", "tokenizer_manager")
_CONFIG_VALUE = Seam(_TOKENIZER_MANAGER, "TokenizerManager.config_value", "self name")

# These are the only patches in a server that does not ask for us. They must be harmless on any release.
LISTENERS = [
    _FRONT_START._replace(wrapper=_STARTS + "front"),
    Seam("sglang.srt.arg_groups.model_overrides.ergo", "resolving_view", wrapper=_STARTS + "view_as_xgrammar"),
]

_REQUIRED = [
    Seam(CHOICES, uses="add_grammar_backend_choices"),
    Seam(BASE, "register_grammar_backend", "name init_func"),
    Seam(BASE, "BaseGrammarObject", uses="accept_token fill_vocab_mask allocate_vocab_mask finished current_token"),
    Seam(BASE, uses="BaseGrammarBackend InvalidGrammarObject GrammarStats dispatch_type is_cache_hit"),
    Seam("sglang.srt.runtime_context", "get_serving"),
    # Without these, a reasoning model's answer would be constrained from the first token of its reasoning.
    Seam(BASE, "create_grammar_backend", uses="reasoning_parser enable_strict_thinking"),
    Seam(
        "sglang.srt.constrained.reasoner_grammar_backend",
        "ReasonerGrammarBackend.__init__",
        "self grammar_backend reasoning_parser tokenizer enable_strict_thinking",
        "get_think_end_token_ids",
    ),
]

_FEATURES = [
    Feature(
        COMPACT,
        "whole masks go to the device, and SGLang asks for those of draft trees and reasoning one at a time",
        [
            Seam(_GRAMMAR_MASK, "build_grammar_mask", "grammars", "vocab_size device GrammarMask", _MASKS + "build"),
            Seam(
                _GRAMMAR_MASK,
                "_generate_token_bitmask",
                "grammars retrieve_next_token_cpu retrieve_next_sibling_cpu draft_tokens_cpu vocab_size",
                wrapper=_MASKS + "build_for_trees",
            ),
            Seam(_GRAMMAR_MASK, "build_verify_grammar_mask", uses="_generate_token_bitmask to GrammarMask"),
            Seam(
                _GRAMMAR_MASK,
                "traverse_tree",
                "retrieve_next_token retrieve_next_sibling draft_tokens grammar allocate_token_bitmask vocab_size",
            ),
            Seam(BASE, "GrammarMask", uses="apply_vocab_mask logits vocab_mask"),
            Seam(BASE, "BaseGrammarObject", uses="_finished"),
            Seam(
                "sglang.srt.constrained.reasoner_grammar_backend",
                "ReasonerGrammarObject",
                uses="tokens_after_end _is_thinking enable_token_filter reasoning_in_grammar tool_start_ids "
                "_can_complete_rejected_tool_start",
            ),
            Seam("sglang.srt.runtime_context", "get_device"),
        ],
    ),
    Feature(
        "request settings",
        "a request's stop_token_ids do not end a constraint, and oc_truncations_total stays at zero",
        [
            Seam(
                _MANAGER,
                "GrammarManager._apply_request_reasoning_config",
                "self req",
                "grammar sampling_params",
                _BACKEND + "admit",
            ),
            Seam(_MANAGER, "GrammarManager", uses="grammar_backend grammar_key pp_size is_grammar_sync_entry"),
            Seam("sglang.srt.sampling.sampling_params", "SamplingParams", uses="stop_token_ids"),
        ],
    ),
    Feature(
        BUDGETS,
        "a request for finish is refused",
        [
            Seam(_MANAGER, "GrammarManager._apply_request_reasoning_config", "self req"),
            Seam("sglang.srt.managers.req_types", "FINISH_LENGTH.__init__", "self length"),
            Seam("sglang.srt.managers.req", "Req.set_finish_with_abort", "self error_msg"),
            Seam(
                "sglang.srt.managers.req",
                "Req.update_finish_state",
                "self",
                "finished_reason finished_len output_ids max_new_tokens",
                "oc_backend.hosts.sglang.budgets:update_finish_state",
            ),
            Seam("sglang.srt.managers.scheduler", "Scheduler.init_req_max_new_tokens", uses="disaggregation_mode"),
            Seam(
                "sglang.srt.constrained.reasoner_grammar_backend",
                "ReasonerGrammarObject",
                uses="max_think_tokens enable_token_filter tokens_in_think tokens_after_end reasoning_in_grammar",
            ),
        ],
    ),
    Feature(
        "share in xgrammar's tags",
        "SGLang builds no automatic tool tags, and no grammars for whole turns",
        [_FRONT_START, _CONFIG_VALUE._replace(wrapper=_STARTS + "pass_for_xgrammar")],
    ),
    Feature(
        "enforcement of tools",
        "tools are enforced only as SGLang decides, by strict: true",
        [
            _FRONT_START,
            _CONFIG_VALUE,
            Seam(
                _CHAT,
                "OpenAIServingChat._process_messages",
                "self request is_multimodal",
                "input_ids prompt_ids tool_call_constraint tool_call_parser _effective_tools output_constrained",
                _TOOLS + "process_messages",
            ),
            Seam(
                "sglang.srt.entrypoints.openai.serving_responses",
                "OpenAIServingResponses._make_request",
                "self request",
                "_process_messages",
                _TOOLS + "translate",
            ),
            Seam(
                "sglang.srt.entrypoints.anthropic.serving",
                "AnthropicServing.handle_messages",
                "self request",
                wrapper=_TOOLS + "translate",
            ),
            Seam(
                "sglang.srt.entrypoints.openai.protocol",
                "MessageProcessingResult",
                uses="template_tool_call_grammar message_start_tool_call_constraint",
            ),
            Seam("sglang.srt.environ", uses="SGLANG_TOOL_STRICT_LEVEL ToolStrictLevel PARAMETER is_set"),
            Seam(_TOKENIZER_MANAGER, "TokenizerManager", uses="tokenizer model_config vocab_size"),
        ],
    ),
]

PLUGIN = Plugin("SGLang", oldest="0.5.23", tested="1.0.1", required=_REQUIRED, features=_FEATURES)
