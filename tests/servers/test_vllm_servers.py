"""What only vLLM has: its request settings, its other APIs, and several processes."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

import jsonschema_rs
import psutil
import pytest
import serve
from clients import DRAFTS, FLAT, MODEL, STORY, closed, finishing, parsed, together
from manual import ROOT

import oc_backend as oc
from oc_backend.frontends.json_schema.options import SERVED

ANSWER_TOKENS, ROW_BYTES = 30, 49152 // 8
MIXED = [FLAT, closed(a={"type": "string", "maxLength": 12}, b={"type": "integer"}), None, STORY]
MIXED += [{"type": "string", "pattern": f"^[{letters}]{{40}}$"} for letters in ("a-m", "n-z ", "A-Z")]
TOOL = {"type": "function", "function": {"name": "turn", "parameters": FLAT, "strict": True}}


class TestAsyncScheduling:
    @pytest.fixture(scope="class")
    def server(self, start, model_folder):
        arguments = ["--structured-outputs-config.backend", "oc", "--async-scheduling", "--enable-auto-tool-choice"]
        small = ["--block-size", "32", "--num-gpu-blocks-override", "14", "--max-model-len", "384"]
        with start(model_folder, *arguments, *small, "--tool-call-parser", "hermes") as client:
            yield client

    def test_our_kernel_runs(self, server):
        parsed(FLAT, server.chat(schema=FLAT).choices[0])
        assert "applies masks with the oc kernel" in server.log.read_text()

    def test_the_engine_takes_a_costly_compile_from_the_api_server(self, server):
        """A long text is always lowered in a process of its own, which lives long enough to be seen."""
        seen, done = set(), Event()

        def watch():
            while not done.wait(0.01):
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        if "oc_backend.compiling.isolation" in process.cmdline():
                            seen.add(process.pid)

        with ThreadPoolExecutor() as threads:
            threads.submit(watch)
            try:
                parsed(FLAT, server.chat(schema={**FLAT, "description": "long " * 30_000}).choices[0])
            finally:
                done.set()
        assert len(seen) == 1

    def test_preempted_requests_resume(self, server):
        schema = {
            "type": "array",
            "items": {"enum": list(range(10, 40))},
            "uniqueItems": True,
            "minItems": 20,
            "maxItems": 20,
        }
        schema["x-oc"] = {"whitespace": "compact"}
        for answer in together(lambda index: server.chat(f"List {index}.", schema), range(8)):
            parsed(schema, answer.choices[0])
        assert server.metric("vllm:num_preemptions_total") > 0

    def test_the_context_is_a_budget_too_across_preemption(self, server):
        def ask(index):
            prompt = f"{index} " + "Tell a long story. " * 11
            return server.chat(prompt, finishing(STORY), max_tokens=16)

        before = server.metric("vllm:num_preemptions_total")
        for answer in together(ask, range(4)):
            parsed(STORY, answer.choices[0], "length")
        assert server.metric("vllm:num_preemptions_total") > before
        answer = server.chat("Tell a long story. " * 68, finishing(STORY), max_tokens=None)
        parsed(STORY, answer.choices[0], "length")
        assert answer.usage.total_tokens <= 384 and answer.choices[0].model_extra["stop_reason"] == "hurried"

    def test_min_tokens_delays_the_end_while_it_can(self, server):
        def ask(pattern):
            return server.chat(extra_body={"structured_outputs": {"regex": pattern}, "min_tokens": 6}).choices[0]

        assert len(ask("[0-9]{1,9}").message.content) >= 6
        assert (ask("ok").message.content, ask("ok").finish_reason) == ("ok", "stop")

    def test_ignore_eos_adds_nothing_to_the_output(self, server):
        answer = server.chat(schema=FLAT, max_tokens=50, extra_body={"ignore_eos": True})
        assert answer.usage.completion_tokens == 50
        jsonschema_rs.validate(FLAT, json.loads(answer.choices[0].message.content))

    def test_whitespace_settings(self, server):
        def ask(**options):
            return server.chat(extra_body={"structured_outputs": {"json": FLAT, **options}}).choices[0].message.content

        assert ask(disable_any_whitespace=True).startswith('{"zq7":"')
        assert ask(whitespace_pattern=r"\t").startswith('{\t"zq7"\t:\t"')

    def test_objects_are_closed_unless_the_request_opens_them(self, server):
        schema = {"type": "object", "properties": {"zq7": {"type": "null"}}}
        prompt = 'Repeat exactly: {"name": "Al"}'
        assert parsed(schema, server.chat(prompt, schema).choices[0]).keys() <= {"zq7"}
        opened = {**schema, "x-oc": {"additional_properties": True}}
        assert "name" in parsed(schema, server.chat(prompt, opened).choices[0])
        settings = {"structured_outputs": {"json": schema, "disable_additional_properties": True}}
        assert "name" not in parsed(schema, server.chat(prompt, extra_body=settings).choices[0])

    def test_parallel_tool_calls(self, server):
        answer = server.chat(tools=[TOOL], tool_choice="required", max_tokens=300, extra_body={"min_tokens": 110})
        calls = answer.choices[0].message.tool_calls
        assert len(calls) > 1
        for call in calls:
            jsonschema_rs.validate(FLAT, json.loads(call.function.arguments))


def flags_of(overlay):
    flags = re.findall(
        r"value: (--[^}]+)", (ROOT / "deploy" / "kubernetes" / overlay / "kustomization.yaml").read_text()
    )
    assert flags
    return flags


@pytest.fixture(scope="module")
def small_model(model_folder, tmp_path_factory):
    """A random Llama that two workers can share, and its greedy answers under whole rows."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    folder, tokenizer = tmp_path_factory.mktemp("small"), AutoTokenizer.from_pretrained(model_folder)
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.1, **sizes))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    compiler, answers = oc.Compiler(oc.Vocabulary.from_tokenizer(tokenizer), **SERVED), []
    bitmask = oc.allocate_bitmask(1, len(tokenizer))
    for index, schema in enumerate(MIXED):
        guide, tokens = schema and compiler.json_schema(schema).guide(), [100 + index]
        while len(tokens) <= ANSWER_TOKENS and tokens[-1] != tokenizer.eos_token_id:
            logits = model(torch.tensor([tokens]), logits_to_keep=1).logits[0].detach()
            if guide:
                guide.fill_bitmask(bitmask, 0)
                oc.apply_bitmask(logits, bitmask)
            tokens.append(int(logits.argmax()))
            assert not guide or guide.advance(tokens[-1])
        answers.append(tokens[1:])
    return str(folder), answers


@pytest.mark.parametrize("kind", ["tensor", "pipeline"])
def test_two_workers_give_the_answers_of_whole_rows(start, small_model, kind):
    """Only two base rows fit on a worker besides the fixed ones, so they are replaced all the time."""
    folder, answers = small_model
    flags = ["--pipeline-parallel-size", "2", "--async-scheduling"]
    if kind == "tensor":
        flags = [*flags_of("tensor-parallel"), "--enable-batch-sharded-sampling", *DRAFTS]
    settings = json.dumps({"device_bytes": 4 * ROW_BYTES})
    with start(folder, *flags, deployed=True, OC_SETTINGS=settings) as server:

        def ask(index):
            body = {"return_token_ids": True, "structured_outputs": MIXED[index] and {"json": MIXED[index]}}
            given = {"prompt": [100 + index], "max_tokens": ANSWER_TOKENS, "temperature": 0, "extra_body": body}
            return server.openai.completions.create(model=MODEL, **given).choices[0].model_extra["token_ids"]

        assert together(ask, range(len(MIXED))) == answers
        assert server.log.read_text().count("applies masks with the oc kernel") == (2 if kind == "tensor" else 1)
        assert kind == "pipeline" or server.metric("vllm:spec_decode_num_accepted_tokens_total") > 0


def test_data_parallel(start, model_folder):
    with start(model_folder, *flags_of("data-parallel"), deployed=True) as server:
        for answer in together(lambda seed: server.chat(schema=FLAT, temperature=1, seed=seed), range(8)):
            parsed(FLAT, answer.choices[0])
        assert server.log.read_text().count("applies masks with the oc kernel") == 2
        assert server.metric("oc_constraints_total") == 8


@pytest.mark.parametrize("backend", ["oc", "auto"])
def test_offline(backend, model_folder, tmp_path):
    script = Path(__file__).with_name("offline.py")
    command = [sys.executable, str(script), model_folder, backend]
    done = subprocess.run(command, cwd=tmp_path, env=serve.variables("vllm"), capture_output=True, text=True)
    log = done.stdout + done.stderr
    assert done.returncode == 0, log[-4000:]
    assert ("oc backend" in log, "oc kernel" in log) == (backend == "oc",) * 2
    for text in json.loads((tmp_path / "answers.json").read_text()):
        jsonschema_rs.validate(FLAT, json.loads(text))
