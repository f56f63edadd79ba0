"""The speculative method `oc`, on one server that also reasons, calls tools and is short of memory."""

import json
import subprocess
import sys

import jsonschema_rs
import pytest
import serve
import torch
from clients import DRAFTS, FLAT, MODEL, STORY, closed, finishing, parsed, together
from transformers import AutoModelForCausalLM, AutoTokenizer

import oc_backend as oc

EOS, END_OF_REASONING = 2, 4
ACCEPTED, DRAFTED = (f"vllm:spec_decode_num_{name}_tokens_total" for name in ("accepted", "draft"))
PERSON = closed(full_name={"type": "string"}, home_city={"type": "string"}, is_retired={"type": "boolean"})
ANSWER_NOW = "</think>Tobias Lindqvist lives in San Francisco, and is retired. As JSON:\n"


@pytest.fixture(scope="module")
def server(start, thinking_model):
    parsers = ["--reasoning-parser", "deepseek_r1", "--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    small = ["--block-size", "32", "--num-gpu-blocks-override", "14", "--max-model-len", "384"]
    compact = ["--structured-outputs-config.disable_any_whitespace", "true"]
    with start(thinking_model, *DRAFTS, *parsers, *small, *compact) as client:
        yield client


def complete(server, prompt, schema=None, **settings):
    outputs = {} if schema is None else {"structured_outputs": {"json": schema}}
    body = {"model": MODEL, "prompt": prompt, "temperature": 0, "max_tokens": 120, "return_token_ids": True}
    return server.post("/v1/completions", body | outputs | settings)["choices"][0]


CONFIGURING = """
import sys
from oc_backend.hosts.vllm import register
register()
from vllm import EngineArgs
from vllm.config import StructuredOutputsConfig

other = {"structured_outputs_config": StructuredOutputsConfig(backend="xgrammar")}
for more in [{}, {"async_scheduling": True}, {"pipeline_parallel_size": 2}, other]:
    try:
        config = EngineArgs(sys.argv[1], speculative_config={"method": "oc"}, **more).create_engine_config()
        print(">", config.structured_outputs_config.backend, config.num_speculative_tokens)
    except ValueError as error:
        print(">", *str(error).split())
"""


def test_the_method_chooses_what_it_needs_and_refuses_the_rest(model_folder, tmp_path):
    command = [sys.executable, "-c", CONFIGURING, model_folder]
    done = subprocess.run(command, cwd=tmp_path, env=serve.variables("vllm"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "scheduling is synchronous" in done.stdout + done.stderr
    chosen, *refusals = [line for line in done.stdout.splitlines() if line.startswith(">")]
    assert chosen == "> oc 8"
    for refusal, cause in zip(refusals, ["--async-scheduling", "pipeline parallelism", "not xgrammar"], strict=True):
        assert cause in refusal


def test_greedy_answers_are_those_of_the_plain_model(server, thinking_model):
    """One request has a constraint and one has none. Each runs alone, and then both in one batch."""
    model = AutoModelForCausalLM.from_pretrained(thinking_model, dtype=torch.float32)
    runtime = oc.from_transformers(model, AutoTokenizer.from_pretrained(thinking_model), whitespace="compact")
    requests = [(ANSWER_NOW, PERSON, 60), ("Mix the flour and the sugar. " * 3 + "Mix", None, 14)]

    def plain(prompt, schema, most):
        inputs = runtime.tokenizer(prompt, return_tensors="pt")
        masks = [oc.LogitsProcessor(runtime.compiler.json_schema(schema))] if schema else []
        output = model.generate(**inputs, logits_processor=masks, max_new_tokens=most, do_sample=False)
        return output[0, inputs.input_ids.shape[1] :].tolist()

    def served(request):
        return complete(server, *request[:2], max_tokens=request[2])["token_ids"]

    expected = [plain(*request) for request in requests]
    for request, tokens in zip(requests, expected, strict=True):
        before = server.metric(ACCEPTED)
        assert served(request) == tokens
        assert server.metric(ACCEPTED) - before >= len(tokens) / 2
    assert together(served, requests) == expected


def test_preempted_requests_under_a_rule_resume(server):
    """Four prompts of three blocks each fit, and their answers do not."""
    items = {"enum": [f"a shade of colour that has the number {number}" for number in range(4)]}
    schema = {"type": "array", "items": items, "uniqueItems": True, "minItems": 4}
    prompts = [f"{index}</think>{'List them all. ' * 22}" for index in range(4)]
    for choice in together(lambda prompt: complete(server, prompt, schema, max_tokens=200), prompts):
        jsonschema_rs.validate(schema, json.loads(choice["text"]))
    assert server.metric("vllm:num_preemptions_total") > 0


def test_the_constraint_starts_where_reasoning_ends(server):
    """The prompt holds the marker and text after it, so drafts run across the boundary."""
    schema = closed(row={"type": "array", "items": FLAT, "minItems": 2, "maxItems": 2})
    settings = {"logit_bias": {END_OF_REASONING: 18, EOS: -100}, "temperature": 1, "max_tokens": 250}
    prompt = 'Say: hm</think>{"row": [{"zq7": "up"}]}<think>'
    choices = together(lambda seed: server.chat(prompt, schema, seed=seed, **settings).choices[0], range(3))
    for choice in choices:
        assert choice.message.content == json.dumps(parsed(schema, choice), separators=(",", ":"))
    assert any(choice.message.reasoning for choice in choices)
    assert server.metric(ACCEPTED) < server.metric(DRAFTED)


def test_a_tool_call(server):
    tool = {"type": "function", "function": {"name": "turn_the_handle", "parameters": FLAT}}
    before = server.metric(ACCEPTED)
    settings = {"tool_choice": "required", "parallel_tool_calls": False, "logit_bias": {END_OF_REASONING: 100}}
    (call,) = server.chat(tools=[tool], **settings).choices[0].message.tool_calls
    jsonschema_rs.validate(FLAT, json.loads(call.function.arguments))
    assert server.metric(ACCEPTED) - before >= 8


def test_reasoning_ends_in_time_for_an_answer_that_finishes(server):
    settings = {"logit_bias": {END_OF_REASONING: -100, EOS: -100}, "max_tokens": 32}
    prompt = 'Say: hm</think>{"a":"a story that is far too long for the tokens that are left"}<think>'
    choice = server.chat(prompt, finishing(STORY), **settings).choices[0]
    parsed(STORY, choice, "length")
    assert choice.message.reasoning
