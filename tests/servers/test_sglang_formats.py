"""Every constraint that SGLang makes for a model family, taken through our patches and compared with xgrammar."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import serve
import sweep

from oc_backend.hosts.sglang import register

sys.path.append(serve.variables("sglang").get("PYTHONPATH", ""))
register()

import sglang.srt  # noqa: E402
from sglang.srt.constrained.base_grammar_backend import create_grammar_backend  # noqa: E402
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest  # noqa: E402
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat  # noqa: E402
from sglang.srt.function_call.function_call_parser import FunctionCallParser  # noqa: E402
from sglang.srt.managers.tokenizer_manager import TokenizerManager  # noqa: E402
from sglang.srt.parser.reasoning_parser import ReasoningParser  # noqa: E402
from sglang.srt.parser.template_manager import TemplateManager  # noqa: E402
from sglang.srt.runtime_context import get_context  # noqa: E402
from sglang.srt.tokenizer.ergo_tokenizer import ErgoControlProtocol  # noqa: E402

from oc_backend.hosts.calls import Calls  # noqa: E402
from oc_backend.hosts.service import Service  # noqa: E402
from oc_backend.hosts.sglang.features import PLUGIN  # noqa: E402
from oc_backend.hosts.sglang.requests import KINDS  # noqa: E402


def test_the_tested_release_has_every_seam():
    assert (PLUGIN.version, PLUGIN.problem, PLUGIN.fallbacks) == (PLUGIN.tested, None, {})


@pytest.fixture(scope="module")
def tokenizer():
    root = Path(next(iter(sglang.srt.__path__)))
    tokenizer = sweep.stand_in_tokenizer([*(root / "function_call").glob("*.py"), *(root / "parser").glob("*.py")])
    fields = ErgoControlProtocol.__struct_fields__
    tokenizer.control_protocol = ErgoControlProtocol(**{name: 300 + index for index, name in enumerate(fields)})
    return tokenizer


@pytest.fixture(scope="module")
def service(tokenizer):
    return Service(tokenizer, sweep.SIZE, [sweep.EOS])


@pytest.fixture
def parser_for(tokenizer, service, tmp_path, monkeypatch):
    """Gives a function from a request to its constraint, on a server with the named backend."""
    monkeypatch.setattr(OpenAIServingChat, "_build_chat_encoding_adapter", lambda _: None)  # It only makes prompts.
    calls = Calls(service)

    @contextmanager
    def serving(name, **settings):
        with get_context().override_server_args(grammar_backend=name, **settings):
            manager = object.__new__(TokenizerManager)
            manager.tokenizer, manager.server_args, manager.oc_calls = tokenizer, get_context().server_args, calls
            manager.model_config = SimpleNamespace(
                get_default_sampling_params=dict, hf_config=SimpleNamespace(model_type="llama", architectures=["Llama"])
            )
            manager.model_path = str(tmp_path)
            yield OpenAIServingChat(manager, TemplateManager())

    def make(tool_parser, reasoning_parser=None):
        def constraint(request, name="oc"):
            with serving(name, tool_call_parser=tool_parser, reasoning_parser=reasoning_parser) as server:
                kind, value = server._process_messages(request, False).tool_call_constraint or (None, None)
            return kind and (KINDS[kind], value.model_dump(by_alias=True) if kind == "structural_tag" else value)

        return constraint

    return make


def chat(**fields):
    return ChatCompletionRequest(model="model", messages=[{"role": "user", "content": "Hi"}], input_ids=[1], **fields)


@pytest.mark.parametrize("name", FunctionCallParser.ToolCallParserEnum)
def test_tool_parser(parser_for, name):
    def constraint(tools, choice, stock):
        return parser_for(name)(chat(tools=tools, tool_choice=choice), "xgrammar" if stock else "oc")

    sweep.compare(constraint)


@pytest.mark.parametrize("name", ["inkling", "ergo"])
def test_a_format_with_an_automatic_tag_keeps_it(parser_for, name):
    request = chat(tools=sweep.tools(False))
    assert parser_for(name)(request) == parser_for(name)(request, "xgrammar") != parser_for(name)(request, "none")


def test_a_turn_without_tools_gets_its_models_grammar(parser_for):
    constraint = parser_for("beam", "beam")
    assert constraint(chat(), "llguidance") is None
    assert constraint(chat()) == constraint(chat(), "xgrammar") is not None
    sweep.check(*constraint(chat()))


def test_a_named_call_in_a_list_is_an_object_with_its_tools_settings(parser_for, service):
    listed = sweep.tools(None)
    listed[0]["function"]["parameters"]["x-oc"] = {"whitespace": "compact"}
    constraint = service.compile(*parser_for("pythonic")(chat(tools=listed, tool_choice=sweep.CHOICES[2])))
    assert [constraint.recognizer().advance(text) for text in (b"[{", b"[ {", b"[1")] == ["live", *["rejected"] * 2]


def test_the_operators_level_is_respected(parser_for, monkeypatch):
    monkeypatch.setenv("SGLANG_TOOL_STRICT_LEVEL", "0")
    assert parser_for("qwen")(chat(tools=sweep.tools(None))) is None
    monkeypatch.setenv("SGLANG_TOOL_STRICT_LEVEL", "2")
    assert "days" in json.dumps(parser_for("qwen")(chat(tools=sweep.tools(False))))


def test_gpt_oss_keeps_its_own_turn_around_its_calls(parser_for, service, tokenizer):
    constraint = service.compile(*parser_for("gpt-oss")(chat(tools=sweep.tools(None))))
    thought = "<|channel|>analysis<|message|>So.<|end|><|start|>assistant<|channel|>"
    call = 'commentary to=functions.turn <|constrain|>json<|message|>{"on":null}<|call|>'
    for rest, is_valid in [("final<|message|>No call.", True), (call, True), (call.replace("null", "1"), False)]:
        tokens = [*tokenizer.encode(thought + rest), sweep.EOS]
        assert (constraint.guide().validate(tokens) == len(tokens)) == is_valid


@pytest.fixture
def backend_for(tokenizer, service, monkeypatch):
    monkeypatch.setattr("oc_backend.hosts.sglang.requests.start_service", lambda *_: service)

    def make(reasoning_parser):
        with get_context().override_server_args(grammar_backend="oc", reasoning_parser=reasoning_parser):
            return create_grammar_backend(None, tokenizer, sweep.SIZE, {sweep.EOS})

    return make


@pytest.mark.parametrize("name", ReasoningParser.DetectorMap)
def test_reasoning_parser(backend_for, tokenizer, name):
    frame = ReasoningParser(model_type=name, tokenizer=tokenizer).detector.get_answer_frame()
    outermost = backend_for(name)
    for key in [("json", json.dumps(sweep.PARAMETERS)), ("regex", "q[1-3]{2}"), ("ebnf", 'root ::= "x" [1-3]')]:
        grammar = outermost._init_value_dispatch(key, True)
        if frame is None:
            assert grammar.grammar.source == (KINDS[key[0]], key[1])
        else:
            assert grammar.source[0] == "structural_tag"
            assert grammar.service.vocabulary.special_ids >= set(frame.framing_token_ids())
            sweep.check(*grammar.source)


def test_strict_thinking_bans_tokens_and_ends_reasoning_at_its_budget(tokenizer, monkeypatch):
    monkeypatch.setenv("SGLANG_MAX_THINK_TOKENS", "1")
    end, call = tokenizer.encode("</think><tool_call>")
    with get_context().override_server_args(
        grammar_backend="oc", reasoning_parser="qwen3", enable_strict_thinking=True
    ):
        grammar = create_grammar_backend(None, tokenizer, 1024, {sweep.EOS}).init_strict_reasoning_grammar(True)

    def allowed():
        mask = grammar.allocate_vocab_mask(1024, 1, "cpu")
        grammar.fill_vocab_mask(mask, 0)
        return np.flatnonzero(np.unpackbits(mask.numpy().view(np.uint8), bitorder="little")).tolist()

    grammar.continue_open_reasoning()
    assert {end, 65} <= set(allowed()) and call not in allowed()
    grammar.accept_token(65)
    assert allowed() == [end]


def test_a_turn_may_end_at_any_token_that_ends_a_request(tokenizer, monkeypatch):
    monkeypatch.setattr(tokenizer, "additional_stop_token_ids", {300})
    with get_context().override_server_args(grammar_backend="oc"):
        grammar = create_grammar_backend(None, tokenizer, 1000, {301}).dispatch_regex("")
    assert grammar.guide.allowed_tokens().tolist() == [sweep.EOS, 300, 301]


def test_ergo_thinks_strictly_as_under_xgrammar(tokenizer, monkeypatch):
    from sglang.srt.arg_groups.model_overrides import ergo
    from sglang.srt.server_args import ServerArgs

    monkeypatch.setattr(ergo, "get_tokenizer", lambda *_, **__: tokenizer)

    def overrides(name):
        return ergo._ergo_overrides(ServerArgs(model_path="dummy", grammar_backend=name), SimpleNamespace())

    assert overrides("oc") == overrides("xgrammar") != overrides("llguidance")
    assert overrides("oc")["enable_strict_thinking"]
