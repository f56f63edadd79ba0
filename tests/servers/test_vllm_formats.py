"""Every constraint that vLLM makes for a model family, taken through our patches and compared with xgrammar."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import sweep

from oc_backend.hosts.vllm import register

register()

import vllm  # noqa: E402
from vllm.config import StructuredOutputsConfig  # noqa: E402
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest  # noqa: E402
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest  # noqa: E402
from vllm.exceptions import VLLMValidationError  # noqa: E402
from vllm.parser import ParserManager  # noqa: E402
from vllm.reasoning import ReasoningParserManager  # noqa: E402
from vllm.tool_parsers import ToolParserManager  # noqa: E402

import oc_backend as oc  # noqa: E402
from oc_backend.hosts.vllm.config import Process  # noqa: E402
from oc_backend.hosts.vllm.front import Front  # noqa: E402
from oc_backend.hosts.vllm.requests import read  # noqa: E402
from oc_backend.hosts.vllm.tools import render  # noqa: E402

MODEL = SimpleNamespace(
    architecture="Cohere2ForCausalLM",  # Only Cohere's parser asks.
    hf_config=SimpleNamespace(model_type="llama"),
    hf_text_config=SimpleNamespace(model_type="llama"),
    hf_overrides={},
    get_vocab_size=lambda: sweep.SIZE,
)


@pytest.fixture(scope="module")
def tokenizer():
    root = Path(vllm.__file__).parent
    sources = [path for name in ("parser", "tool_parsers", "reasoning") for path in (root / name).glob("*.py")]
    tokenizer = sweep.stand_in_tokenizer([*sources, *(root / "tokenizers").glob("*.py")])
    tokenizer.control_ids = tokenizer.get_vocab()
    return tokenizer


@pytest.fixture(scope="module")
def front(tokenizer):
    config = SimpleNamespace(model_config=MODEL, structured_outputs_config=StructuredOutputsConfig(backend="oc"))
    return Front(config, tokenizer)


@pytest.fixture
def parser_for(front, tokenizer, monkeypatch):
    """Gives a function from a request to its constraint, on our server or on a stock one."""
    monkeypatch.setattr(Process, "front", front)
    front.calls._rulings.clear()

    def make(tool_parser=None, reasoning_parser=None, level=None):
        is_harmony = tool_parser == "openai" or reasoning_parser == "openai_gptoss"
        parser = ParserManager.get_parser(tool_parser, reasoning_parser, True, "model", is_harmony, level)
        renderer = SimpleNamespace(parser=parser, model_config=MODEL)
        renderer.renderer = SimpleNamespace(get_tokenizer=lambda: tokenizer)

        async def adjust(renderer, request):
            adjusted = renderer.parser(tokenizer, request.tools, model_config=MODEL).adjust_request(request)
            outputs = adjusted.extract_structured_outputs()
            return outputs and read(outputs)[:2]

        def constraint(request, stock=False):
            return asyncio.run(adjust(renderer, request) if stock else render(adjust, renderer, request))

        return constraint

    return make


def chat(**fields):
    return ChatCompletionRequest(model="model", messages=[{"role": "user", "content": "Hi"}], **fields)


@pytest.mark.parametrize("name", ToolParserManager.list_registered())
def test_tool_parser(parser_for, name):
    constraint = parser_for(name)
    sweep.compare(lambda tools, choice, stock: constraint(chat(tools=tools, tool_choice=choice), stock))


@pytest.mark.parametrize("name", ReasoningParserManager.list_registered())
def test_reasoning_parser(parser_for, name):
    sweep.check(*parser_for(reasoning_parser=name)(chat(response_format=sweep.ANSWER)))


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_the_built_in_tools_of_gpt_oss(parser_for, front, tokenizer, choice):
    function = {"type": "function", **sweep.tools(True)[0]["function"]}
    request = ResponsesRequest(input="Hi", tools=[function, {"type": "web_search_preview"}], tool_choice=choice)
    constraint = front.service.compile(*parser_for("openai")(request))
    call = "<|channel|>commentary to=browser.search <|constrain|>json<|message|>{}"
    tokens = [*tokenizer.encode(f"<|channel|>analysis<|message|>So.<|end|><|start|>assistant{call}"), sweep.EOS]
    assert constraint.guide().validate(tokens) == len(tokens)


def test_no_constraint_is_imposed_that_would_hold_no_arguments(parser_for):
    function = {"type": "function", **sweep.tools(None)[0]["function"]}
    assert parser_for("openai")(ResponsesRequest(input="Hi", tools=[function, {"type": "web_search_preview"}])) is None


def test_only_the_tool_that_we_cannot_enforce_is_left_free(parser_for, front):
    bad = {"name": "bad", "parameters": {"properties": {"a": {"type": "string", "pattern": r"(x)\1"}}}}
    listed = [*sweep.tools(None), {"type": "function", "function": bad}]
    for name in ("hermes", "qwen3_coder", "xlam"):  # a tag of JSON, a tag of markup, and one schema for all tools
        front.calls._rulings.clear()
        request = chat(tools=listed, tool_choice="required")
        sent = request.model_dump()["tools"]
        kind, spec = parser_for(name)(request)
        assert "days" in json.dumps(spec) and "(x)" not in json.dumps(spec)
        assert request.model_dump()["tools"] == sent
        assert isinstance(front.service.compile(kind, spec), oc.Constraint)
    bad["strict"] = True
    with pytest.raises(VLLMValidationError, match="pattern at #/properties/a/pattern of tool 'bad'"):
        parser_for("hermes")(chat(tools=listed))


def test_a_tools_settings_hold_in_a_schema_for_a_list_of_calls(parser_for, front):
    listed = sweep.tools(True)
    listed[1]["function"]["parameters"]["x-oc"] = {"whitespace": "compact"}
    constraint = front.service.compile(*parser_for("xlam")(chat(tools=listed, tool_choice="required")))
    assert [constraint.recognizer().advance(text) for text in (b"[{", b"[ {")] == ["live", "rejected"]


def test_the_operators_level_and_an_answers_format_are_respected(parser_for):
    assert parser_for("hermes", level="auto")(chat(tools=sweep.tools(None))) is None
    assert "days" in parser_for("hermes", level="parameter")(chat(tools=sweep.tools(False)))[1]
    request = chat(tools=sweep.tools(None), response_format=sweep.ANSWER)
    assert parser_for("hermes")(request) == ("json_schema", sweep.PARAMETERS)


def test_a_model_may_think_aloud_before_a_call_that_stock_vllm_would_not_constrain(parser_for, front, tokenizer):
    constraint = front.service.compile(*parser_for("qwen3_coder")(chat(tools=sweep.tools(None))))
    tokens = [*tokenizer.encode("<think>So.</think>No call."), sweep.EOS]
    assert constraint.guide().validate(tokens) == len(tokens)
