"""One suite for both engines. vLLM runs it with n-gram speculation, and SGLang with overlap scheduling."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import hostile
import jsonschema_rs
import manual
import openai
import psutil
import pytest
import serve
from clients import FLAT, MODEL, NGRAM, STORY, closed, finishing, parsed, together
from transformers import AutoTokenizer

ARGUMENTS = {
    "vllm": [*NGRAM, "--enable-auto-tool-choice", "--tool-call-parser", "hermes"],
    "sglang": ["--tool-call-parser", "qwen", "--enable-metrics"],
}
WEATHER = closed(
    city={"enum": ["Oslo", "Lima"]}, days={"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True}
)
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": WEATHER, "strict": True}},
    {"type": "function", "function": {"name": "turn", "parameters": FLAT}},
]
NAMED = {"tool_choice": {"type": "function", "function": {"name": "turn"}}, "parallel_tool_calls": False}


@pytest.fixture(scope="module")
def server(start, engine, model_folder):
    with start(model_folder, *ARGUMENTS[engine], OC_SETTINGS='{"readings": 300}') as client:
        yield client


def eventually(check):
    for _ in range(40):
        if check():
            return True
        time.sleep(0.25)
    return False


def test_the_log_names_the_backend_and_counters_start_at_zero(server):
    assert "use the oc backend" in server.log.read_text()
    names = ['oc_refusals_total{cause="malformed"}', 'oc_failures_total{cause="limit"}', "oc_truncations_total"]
    names += ['oc_freed_tools_total{cause="unsupported"}', 'oc_constraints_total{tier="earley"}']
    assert eventually(lambda: {f"{name} 0.0" for name in names} <= set(server.metrics().splitlines()))


def test_an_answer_that_is_cut_off_is_counted(server):
    server.chat(max_tokens=2)
    assert server.constrained("regex", "q", max_tokens=2).choices[0].finish_reason == "stop"
    assert server.chat(schema=FLAT, max_tokens=2).choices[0].finish_reason == "length"
    assert eventually(lambda: server.metric("oc_truncations_total"))
    assert server.metric("oc_truncations_total") == 1


def test_a_stop_token_of_the_request_is_never_text_and_ends_the_answer(server, model_folder):
    (token,) = AutoTokenizer.from_pretrained(model_folder).encode("7")
    pattern = {"regex": "[78]{4}"}
    settings = {"stop_token_ids": [token], **({"structured_outputs": pattern} if server.engine == "vllm" else pattern)}
    choice = server.chat("Write 7777", logit_bias={token: 100}, extra_body=settings).choices[0]
    assert (choice.message.content[:4], choice.finish_reason) == ("8888", "stop")
    assert choice.model_extra["stop_reason" if server.engine == "vllm" else "matched_stop"] == token


def test_the_requests_that_make_serve_and_the_readme_give(server):
    (shown,) = [block for block in manual.blocks(manual.ROOT / "README.md", "bash") if block.startswith("curl")]
    for command in (serve.request_to_paste(MODEL, 8000), shown):
        command = command.replace("http://127.0.0.1:8000", server.url)
        answer = json.loads(subprocess.run(command, shell=True, capture_output=True, check=True).stdout)
        jsonschema_rs.validate(serve.SCHEMA, json.loads(answer["choices"][0]["message"]["content"]))


def test_the_examples_in_the_engines_page(server):
    code = "\n".join(manual.blocks(manual.ROOT / "docs" / f"{server.engine}.md", "python"))
    assert "127.0.0.1:8000" in code
    exec(code.replace("http://127.0.0.1:8000", server.url), {})


def test_a_flat_schema_and_the_same_prompt_without_it(server):
    parsed(FLAT, server.chat(schema=FLAT).choices[0])
    assert "zq7" not in server.chat(max_tokens=20).choices[0].message.content
    assert eventually(lambda: server.metric("oc_mask_seconds_count") > 5)
    assert eventually(lambda: server.metric("oc_mask_rows_total") > 5)
    row_bytes = server.metric("oc_mask_bytes_total") / server.metric("oc_mask_rows_total")
    is_whole = "runs without its kernel" in server.log.read_text() or "its compact masks" in server.log.read_text()
    assert row_bytes > 3000 if is_whole else 0 < row_bytes < 1500


def test_a_schema_is_narrowed_and_its_notes_are_counted(server):
    schema = {"properties": {"never": {"type": "integer", "minimum": 1, "maximum": 0}}}
    assert parsed(schema, server.chat("Say yes.", schema).choices[0]) == {}
    assert eventually(lambda: server.metric("oc_constraints_with_notes_total") == 1)


def test_a_recursive_schema(server, model_folder):
    node = closed(v={"type": "boolean"}, next={"anyOf": [{"type": "null"}, {"$ref": "#/$defs/node"}]})
    schema = {"$defs": {"node": node}, **closed(head=closed(v={"type": "boolean"}, next={"$ref": "#/$defs/node"}))}
    prompt = 'Repeat exactly: {"head": {"v": true, "next": {"v": false, "next": null}}}'
    prefer_null = dict.fromkeys(AutoTokenizer.from_pretrained(model_folder).encode(" null"), 10)
    assert parsed(schema, server.chat(prompt, schema, logit_bias=prefer_null).choices[0])["head"]["next"]


def test_any_object(server):
    answer = server.chat('Repeat exactly: {"a": 1}', response_format={"type": "json_object"})
    parsed({"type": "object"}, answer.choices[0])


def test_streaming(server):
    chunks = [chunk.choices[0] for chunk in server.chat(schema=FLAT, stream=True) if chunk.choices]
    jsonschema_rs.validate(FLAT, json.loads("".join(chunk.delta.content or "" for chunk in chunks)))
    assert chunks[-1].finish_reason == "stop"


def test_several_answers(server):
    assert len([parsed(FLAT, choice) for choice in server.chat(schema=FLAT, n=3, temperature=1).choices]) == 3


def test_a_batch_of_free_and_constrained_requests(server):
    schemas = [FLAT, None, WEATHER, None]
    answers = together(lambda schema: server.chat(schema=schema, max_tokens=200 if schema else 25), schemas)
    for schema, answer in zip(schemas, answers, strict=True):
        assert parsed(schema, answer.choices[0]) if schema else not answer.choices[0].message.content.startswith("{")


@pytest.mark.parametrize(
    ("kind", "spec", "pattern"),
    [
        ("regex", r"(?i:id)-\d{3}\p{Greek}", r"(?i:id)-\d{3}[^\0-\x7f]"),
        ("choice", ["qx", "qxz", "z\tq"], "qxz?|z\tq"),
        ("grammar", 'root ::= "<" x ">"\nx ::= [0-9] | "(" [a-c] ")"', r"<(\d|\([a-c]\))>"),
        ("grammar", 'start: "q" N "!"\nN: /[1-3]{2}/', "q[1-3]{2}!"),
    ],
)
def test_other_kinds(server, kind, spec, pattern):
    choice = server.constrained(kind, spec).choices[0]
    assert choice.finish_reason == "stop"
    assert re.fullmatch(pattern, choice.message.content)


def test_a_structural_tag(server):
    tag = {"type": "tag", "begin": "<f>", "content": {"type": "json_schema", "json_schema": FLAT}, "end": "</f>"}
    text = server.constrained("structural_tag", {"type": "structural_tag", "format": tag}).choices[0].message.content
    jsonschema_rs.validate(FLAT, json.loads(re.fullmatch("(?s)<f>(.*)</f>", text)[1]))


def test_a_legacy_structural_tag(server):
    tag = {"type": "structural_tag", "structures": [{"begin": "The:", "schema": FLAT, "end": "!"}], "triggers": ["The"]}
    answer = server.constrained("structural_tag", tag, prompt="What is the capital of France?", max_tokens=60)
    jsonschema_rs.validate(FLAT, json.loads(re.search("(?s)The:(.*?)!", answer.choices[0].message.content)[1]))


def check_calls(calls):
    for name, arguments in calls:
        jsonschema_rs.validate({"weather": WEATHER, "turn": FLAT}[name], json.loads(arguments))
    return [name for name, _ in calls]


def called(answer):
    return check_calls([(call.function.name, call.function.arguments) for call in answer.choices[0].message.tool_calls])


def test_required_and_named_tools(server):
    assert len(called(server.chat(tools=TOOLS, tool_choice="required", parallel_tool_calls=False))) == 1
    assert called(server.chat(tools=TOOLS[1:], **NAMED)) == ["turn"]


def test_a_tool_that_the_model_chooses_is_enforced(server):
    prompt = 'Repeat exactly: <tool_call>\n{"name": "turn", "arguments": {"way": "up"}}\n</tool_call>'
    opening = {"messages": [{"role": "user", "content": prompt}], "model": MODEL, "tools": TOOLS[1:], "temperature": 0}
    assert called(server.openai.chat.completions.create(max_tokens=100, **opening)) == ["turn"]


def test_tools_without_strict_in_the_responses_and_messages_apis(server):
    tool = {"type": "function", **TOOLS[1]["function"]}
    settings = {"tools": [tool], "tool_choice": "required", "parallel_tool_calls": False, "temperature": 0}
    answer = server.openai.responses.create(model=MODEL, input="Turn.", max_output_tokens=100, **settings)
    assert check_calls([(call.name, call.arguments) for call in answer.output]) == ["turn"]
    assert not answer.tools[0].strict
    body = {"model": MODEL, "max_tokens": 100, "temperature": 0, "messages": [{"role": "user", "content": "Turn."}]}
    choice = {"type": "tool", "name": "turn", "disable_parallel_tool_use": True}
    body |= {"tools": [{"name": "turn", "input_schema": FLAT}], "tool_choice": choice}
    calls = [block for block in server.post("/v1/messages", body)["content"] if block["type"] == "tool_use"]
    jsonschema_rs.validate(FLAT, calls[0]["input"])


def test_a_tool_that_we_would_refuse_is_left_free_unless_it_is_strict(server):
    function = {"name": "secret", "parameters": closed(a={"type": "string", "pattern": r"(x)\1"})}
    tools = [TOOLS[1], {"type": "function", "function": function}]
    assert server.chat(tools=tools, max_tokens=1).choices[0].finish_reason == "length"
    assert eventually(lambda: server.metric('oc_freed_tools_total{cause="unsupported"}') == 1)
    function["strict"] = True
    with pytest.raises(openai.BadRequestError, match="pattern at #/properties/a/pattern of tool .{1,2}secret"):
        server.chat(tools=tools, stream=True)
    lines = [line for line in server.log.read_text().splitlines() if "cause=unsupported" in line]
    assert [line.split(": ")[-1] for line in lines] == ["index=1 cause=unsupported", "kind=tool cause=unsupported"]
    assert "secret" not in server.log.read_text()


def plan(customers):
    actions = {"type": "array", "items": {"enum": ["search", "compare", "answer", "wait"]}, "uniqueItems": True}
    schema = closed(
        id={"type": "integer", "minimum": 10, "maximum": 999},
        customer={"type": "string"},
        actions={**actions, "minItems": 3, "maxItems": 3, "contains": {"const": "answer"}},
        confirmation={"type": "integer"},
    )
    relations = [
        {"targetProperty": "customer", "operator": "memberOf", "import": "live"},
        {"targetProperty": "confirmation", "operator": "equal", "capture": "id"},
    ]
    rules = {"schemaPath": "$", "captures": [{"name": "id", "sourceProperty": "id"}], "relations": relations}
    imports = {"identity": "crm", "version": "1", "data": {"live": customers}}
    return {
        **schema,
        "x-oc": {"extensions": {"version": 1, "objects": [rules]}, "imports": imports, "whitespace": "compact"},
    }


def test_stateful_rules_with_a_different_import_in_each_request(server):
    def ask(seed):
        customers = [f"c{seed}", f"d{seed}"]
        seeded = (
            {"seed": seed} if server.engine == "vllm" else {}
        )  # On a CPU, SGLang needs a compiled kernel for seeds.
        value = parsed(plan(customers), server.chat(schema=plan(customers), temperature=1, **seeded).choices[0])
        return value["customer"] in customers and value["confirmation"] == value["id"]

    assert together(ask, range(8)) == [True] * 8


@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_schema_is_a_400_and_the_server_goes_on(server, stream):
    before = server.log.read_text().count("Refused a constraint: kind=json_schema cause=unsupported")
    late = stream and server.engine == "sglang"  # SGLang has sent its 200 by then, and puts the 400 in the stream.
    with pytest.raises(openai.APIError if late else openai.BadRequestError, match="pattern at #/properties/a/pattern"):
        list(server.chat(schema=closed(a={"type": "string", "pattern": r"(x)\1"}), stream=stream))
    parsed(FLAT, server.chat(schema=FLAT).choices[0])
    assert server.log.read_text().count("Refused a constraint: kind=json_schema cause=unsupported") == before + 1
    assert eventually(lambda: server.metric('oc_refusals_total{cause="unsupported"}') > before)


def test_a_failure_at_run_time_ends_only_its_request(server):
    branches = " | ".join(f'"a" r{index}' for index in range(400))
    rules = "".join(f'\nr{index} ::= [a-z]+ "{index}" | "(" r{index} ")"' for index in range(400))

    with ThreadPoolExecutor() as threads:
        bad = threads.submit(server.constrained, "grammar", f'root ::= "z" ({branches}){rules}')
        parsed(FLAT, server.chat(schema=FLAT).choices[0])
    assert isinstance(bad.exception(), openai.InternalServerError)
    assert eventually(lambda: server.metric('oc_failures_total{cause="limit"}') >= 1)


def test_good_requests_among_costly_ones_and_disconnects(server):
    def ask(job):
        if job == "good":
            parsed(FLAT, server.chat(schema=FLAT).choices[0])
        elif job == "leave":
            with suppress(openai.APITimeoutError, openai.BadRequestError):
                server.constrained(*hostile.many_any_ofs(), timeout=0.3)
            with server.chat(schema=WEATHER, stream=True) as stream:
                next(stream)
        else:
            with suppress(openai.BadRequestError):
                server.constrained(*job(), max_tokens=3)

    together(ask, [job for make in hostile.ALL for job in (make, "good" if len(make.__name__) % 3 else "leave")])
    parsed(FLAT, server.chat(schema=FLAT).choices[0])


def compiling():
    with suppress(psutil.Error):
        children = psutil.Process().children(recursive=True)
        return next((child for child in children if "oc_backend.compiling.isolation" in child.cmdline()), None)


@pytest.mark.parametrize("stream", [False, True])
def test_a_good_request_does_not_wait_for_a_costly_compile(server, stream):
    def costly():
        with pytest.raises(openai.APIError, match="compile_work"):
            list(server.chat(schema=schema, stream=stream))

    schema = {**json.loads(hostile.overlapping_one_of()[1]), "title": f"{stream}"}  # Refusals are remembered.
    assert eventually(lambda: not compiling())
    with ThreadPoolExecutor() as threads:
        refusal = threads.submit(costly)
        while not (process := compiling()):
            assert not refusal.done()
        process.suspend()
        try:
            parsed(FLAT, server.chat(schema=FLAT, timeout=120).choices[0])
            assert not refusal.done()
        finally:
            process.resume()
        refusal.result()


def test_a_compile_that_was_killed_is_tried_again(server):
    schema = {"enum": ["left"], "title": "so long that another process compiles it " * 4000}
    assert eventually(lambda: not compiling())
    with ThreadPoolExecutor() as threads:
        first = threads.submit(server.chat, schema=schema)
        while not (process := compiling()):
            assert not first.done()
        process.kill()
    assert "kind=json_schema cause=failed" in server.log.read_text()
    assert first.exception().status_code == {"vllm": 500, "sglang": 400}[server.engine]
    parsed(schema, server.chat(schema=schema).choices[0])


class TestFinish:
    @pytest.fixture(autouse=True)
    def needs_budgets(self, server):
        if "runs without its budgets" in server.log.read_text():
            with pytest.raises(openai.BadRequestError, match="finish: not supported on"):
                server.chat(schema=finishing(FLAT))
            pytest.skip("this release of the engine has moved what budgets need")

    def test_fifty_answers_are_valid_where_most_would_be_cut_off(self, server):
        schemas = [
            STORY,
            closed(a={"type": "string", "minLength": 3}, b={"type": ["string", "null"]}),
            closed(a=closed(b={"type": "string"}), c={"type": "number"}),
            {"type": "array", "items": {"type": "string"}, "minItems": 3, "uniqueItems": True},
            {"type": "array", "items": closed(a={"type": "string"}), "minItems": 2},
        ]

        def ask(job):
            schema, age = job
            return server.chat(f"Tell a long story of someone aged {age}.", schema, max_tokens=13).choices[0]

        cut = together(ask, [(schema, 20) for schema in schemas])
        assert [choice.finish_reason for choice in cut].count("length") >= 3
        assert server.metric("oc_hurried_total") == 0
        jobs, reasons = [(finishing(schema), age) for schema in schemas for age in range(20, 70, 5)], []
        for (schema, _), choice in zip(jobs, together(ask, jobs), strict=True):
            jsonschema_rs.validate(schema, json.loads(choice.message.content))
            reasons.append(choice.finish_reason)
        assert len(reasons) == 50 and reasons.count("length") > 25
        assert eventually(lambda: server.metric("oc_hurried_total") == reasons.count("length"))

    def test_an_answer_with_room_is_unchanged(self, server):
        free, budgeted = together(lambda schema: server.chat(schema=schema).choices[0], [FLAT, finishing(FLAT)])
        assert parsed(FLAT, budgeted) == parsed(FLAT, free)

    def test_a_stream_says_length_and_leaves_out_the_stop_token(self, server):
        body = {"skip_special_tokens": False}
        stream = server.chat("Tell a long story.", finishing(STORY), max_tokens=12, stream=True, extra_body=body)
        chunks = [chunk.choices[0] for chunk in stream if chunk.choices]
        jsonschema_rs.validate(STORY, json.loads("".join(chunk.delta.content or "" for chunk in chunks)))
        assert chunks[-1].finish_reason == "length"

    def test_an_extra_argument_asks_for_a_regex_and_yields_to_a_schema(self, server):
        pattern = {"regex": "[a-z ]+!!"}
        body = {"structured_outputs": pattern} if server.engine == "vllm" else pattern
        answer = server.chat("Tell a long story.", max_tokens=5, extra_body=body | server.extra(oc_finish=True))
        assert re.fullmatch("[a-z ]+!!", answer.choices[0].message.content)
        declined = server.chat(schema=finishing(STORY, False), max_tokens=2, extra_body=server.extra(oc_finish=True))
        assert declined.choices[0].finish_reason == "length"
        with pytest.raises(openai.BadRequestError, match="oc_finish: expected true or false"):
            server.chat(schema=FLAT, extra_body=server.extra(oc_finish="no"))

    @pytest.mark.parametrize("in_schema", [False, True])
    def test_a_tool_call(self, server, in_schema):
        note = closed(a={"type": "string", "pattern": "^[a-z ]+[.]{2}$"})
        tool = {"type": "function", "function": {"name": "f", "parameters": finishing(note) if in_schema else note}}
        settings = {"tools": [tool], "tool_choice": "required", "parallel_tool_calls": False}
        settings["extra_body"] = {} if in_schema else server.extra(oc_finish=True)
        choice = server.chat(max_tokens=self.least(server, **settings), **settings).choices[0]
        assert choice.finish_reason == "length"
        jsonschema_rs.validate(note, json.loads(choice.message.tool_calls[0].function.arguments))

    @staticmethod
    def least(server, **settings):
        with pytest.raises(openai.BadRequestError, match="no output is known to fit a budget of 2 tokens") as refusal:
            server.chat(max_tokens=2, **settings)
        return int(re.search(r"Allow at least (\d+) tokens", str(refusal.value))[1])

    def test_a_refusal_names_a_budget_that_fits(self, server):
        least = self.least(server, schema=finishing(STORY), stream=server.engine == "vllm")
        parsed(STORY, server.chat(schema=finishing(STORY), max_tokens=least).choices[0], "length")
        with pytest.raises(openai.BadRequestError, match=f"Allow at least {least} tokens"):
            server.chat(schema=finishing(STORY), max_tokens=least - 1)


def test_metrics_hold_no_request_text(server):
    assert eventually(lambda: server.metric("oc_cache_hits_total") and server.metric("oc_constraints_total"))
    assert server.metric("oc_cache_bytes") > 0
    assert "zq7" not in server.metrics()


def test_the_examples_of_rules_on_a_field(server):
    code = "\n".join(manual.blocks(manual.ROOT / "docs" / "rules.md", "python client"))
    assert "127.0.0.1:8000" in code
    exec(code.replace("http://127.0.0.1:8000", server.url), {})


@pytest.mark.parametrize("choice", [{"type": "function", "function": {"name": "lease"}}, "required"])
def test_each_tool_quotes_its_own_import(server, choice):
    texts = {"lease": "Zq7 pays xk2 monthly.", "memo": "Vv9 keeps the jj4 key."}
    tools = []
    for name, text in texts.items():
        parameters = closed(quote={"type": "string", "minLength": 5, "x-oc": {"quoteOf": name}})
        parameters["x-oc"] = {"imports": {"data": {name: [text]}}}
        tools.append({"type": "function", "function": {"name": name, "parameters": parameters}})
    (call,) = server.chat(tools=tools, tool_choice=choice, parallel_tool_calls=False).choices[0].message.tool_calls
    quote = json.loads(call.function.arguments)["quote"]
    assert len(quote) >= 5 and quote in texts[call.function.name]
    assert choice == "required" or call.function.name == "lease"
