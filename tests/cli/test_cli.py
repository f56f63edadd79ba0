"""The command line, run as a process."""

import base64
import json
import subprocess
import sys

import jsonschema_rs
import pytest

import oc_backend

SCHEMA = {"type": "array", "items": {"enum": ["é", "b"]}, "uniqueItems": True}
GRAMMAR = 'root ::= "é" x\nx ::= "(" x ")" | "1"\n'


@pytest.fixture
def run(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(SCHEMA))

    def running(*words, given=b"", status=0):
        done = subprocess.run(
            [sys.executable, "-m", "oc_backend", *words], input=given, capture_output=True, cwd=tmp_path
        )
        assert (done.returncode, b"Traceback" in done.stderr) == (status, False), done
        return json.loads(done.stdout) if "json" in words else (done.stdout + done.stderr).decode()

    return running


def test_compile_sums_up_many_files(run, tmp_path):
    (tmp_path / "bad.json").write_text('{"minLength": "few"}')
    assert "1 compiled (1 dfa), 2 refused" in run("compile", "s.json", "bad.json", "missing.json", status=1)
    answer = run("compile", "bad.json", "--format", "json", status=1)
    assert (answer["version"], answer["ok"], answer["files"][0]["error"]["where"]) == (1, False, "#/minLength")


TYPELESS = {"properties": {"n": {"type": "int"}}}
BROKEN = {"type": "object", "properties": {"a": {"$ref": "other.json"}}}
JUNK_ONLY = {"oneOf": [{"properties": {key: {"type": "string"}}} for key in "ab"]}  # refused only as a server would


def test_compile_finds_the_schema_in_what_clients_send(run, tmp_path):
    named = {"name": "x", "schema": JUNK_ONLY}
    formatted = {"type": "json_schema", "json_schema": named}
    documents = [
        named,
        formatted,
        {"model": "m", "messages": [], "response_format": formatted},
        {"custom_id": "1", "body": {"input": "", "text": {"format": {"type": "json_schema", **named}}}},
        {"prompt": "", "structured_outputs": {"json": json.dumps(JUNK_ONLY)}},
        {"text": "", "sampling_params": {"json_schema": json.dumps(JUNK_ONLY)}},
        [{"type": "function", "function": {"name": "x", "parameters": JUNK_ONLY, "strict": True}}],
        {"tools": [{"name": "x", "input_schema": JUNK_ONLY, "strict": True}]},
    ]
    for index, document in enumerate([*documents, JUNK_ONLY]):
        (tmp_path / f"{index}.json").write_text(json.dumps(document, indent=1))
    files = run("compile", *(f"{index}.json" for index in range(9)), "--format", "json", status=1)["files"]
    assert [each["error"]["cause"] for each in files[:8]] == ["unsatisfiable"] * 8 and files[8]["ok"]
    assert "not a constraint" in run("check", "2.json", "--text", "1", status=1)


def test_compile_reads_a_log(run, tmp_path):
    tools = [{"name": "a", "inputSchema": TYPELESS}, {"name": "b\x1b", "inputSchema": BROKEN}]
    lines = [{"messages": []}, {"result": {"tools": tools}}, {"regex": "a+"}, {"tools": tools, "tool_choice": "none"}]
    (tmp_path / "log").write_text("\r\n".join([*map(json.dumps, lines), "", '{"messages": [']), "utf-8-sig")
    printed = run("compile", "log", status=1).splitlines()
    assert printed[:2] == ["log:2: tool 'a': ok, dfa", '  #/properties/n/type: "int" was read as "integer"']
    assert printed[2].startswith("log:2: tool 'b\\x1b': left free: $ref at #/properties/a/$ref")
    assert printed[3].startswith("log:6: refused") and "invalid JSON" in printed[3]
    assert printed[4:] == ["2 compiled (2 dfa), 1 refused, 1 left free, 1 with notes, 2 with no constraint"]


def test_invalid_json_is_reported_with_its_file(run, tmp_path):
    (tmp_path / "bad.json").write_text('{"type"}')
    for more in ([], ["--kind", "json_schema"]):
        assert "bad.json: invalid JSON" in run("tier-report", "bad.json", *more, status=1)


def test_version(run):
    assert run("--version") == f"oc-backend {oc_backend.__version__}\n"


def test_tier_report_from_standard_input(run):
    assert "line 2" in run("tier-report", "-", given=GRAMMAR.encode())
    assert run("tier-report", "s.json", "--format", "json")["report"]["tier"] == "dfa"
    assert "Give --kind" in run("tier-report", "-", given=b"a+", status=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "output"),
    [
        ("a.json", json.dumps(SCHEMA, indent=1, ensure_ascii=False), '["é"]'),
        ("a.txt", GRAMMAR, "é(1)"),
        ("a.regex", "é+\n", "éé"),
    ],
)
def test_files_as_people_save_them(run, tmp_path, encoding, name, text, output):
    for saved in (text.replace("\n", "\r\n"), text.rstrip()):
        (tmp_path / name).write_bytes(saved.encode(encoding))
        assert "valid and complete" in run("check", name, "--text", output, "--finish")


def test_another_encoding_is_named(run, tmp_path):
    (tmp_path / "a.gbnf").write_bytes(GRAMMAR.encode("cp1252"))
    assert "Save the file as UTF-8" in run("compile", "a.gbnf", status=1)


def test_check_points_at_the_byte(run):
    lines = run("check", "s.json", "--text", '["b", "b"]\x1b', status=1).splitlines()
    assert lines[0].startswith("refused at byte 7: uniqueItems")
    assert lines[1:] == ['  ["b", "b"]\\x1b', "         ^"]
    assert "not complete" in run("check", "s.json", "--text", "[")
    assert run("check", "s.json", "--text", "[", "--finish", "--format", "json", status=1)["status"] == "incomplete"


def test_check_tokens(run, tmp_path):
    tokens = [base64.b64encode(token).decode() for token in (b"<eos>", b'["b"', b',"b', b"]")]
    (tmp_path / "v.json").write_text(json.dumps({"tokens": tokens, "eos_ids": [0]}))
    assert "complete" in run("check", "s.json", "--vocabulary", "v.json", "--tokens", "[1, 3, 0]", "--finish")
    answer = run("check", "s.json", "--vocabulary", "v.json", "--tokens", "1,2", "--format", "json", status=1)
    assert (answer["token_index"], answer["offset"], answer["rule"]) == (1, 6, "uniqueItems")
    assert "not an id" in run("check", "s.json", "--vocabulary", "v.json", "--tokens", "9", status=1)
    assert "needs --tokenizer" in run("check", "s.json", "--tokens", "1", status=1)


def test_check_with_a_models_tokenizer(run):
    assert "complete" in run("check", "s.json", "--tokenizer", "openai-community/gpt2", "--tokens", "58,60", "--finish")


def test_sample(run):
    schema = {
        "type": "object",
        "properties": {"d": {"format": "date", "type": "string"}, "k": {"$ref": "#"}},
        "required": ["d"],
    }
    samples = run("sample", "-", "--count", "8", "--seed", "1", "--format", "json", given=json.dumps(schema).encode())[
        "samples"
    ]
    assert len(set(samples)) == 8
    for text in samples:
        jsonschema_rs.validate(schema, json.loads(text), validate_formats=True)


def test_sample_within_a_budget(run):
    def sample(budget, **more):
        words = ("sample", "-", "--kind", "regex", "--seed", "1", "--budget", budget, "--format", "json")
        return run(*words, given=b"a{3,9}b", **more)

    tight, loose = sample("5"), sample("11")
    assert (tight["samples"], tight["hurried"]) == (["aaab"] * 5, [True] * 5)
    assert max(map(len, loose["samples"])) > 4 and loose["hurried"] == [False] * 5
    assert sample("4", status=1)["error"]["cause"] == "limit"


def test_sample_counts_the_tokens_of_a_vocabulary(run, tmp_path):
    tokens = [base64.b64encode(token).decode() for token in (b"<eos>", b"aaa", b"a", b"b")]
    (tmp_path / "v.json").write_text(json.dumps({"tokens": tokens, "eos_ids": [0]}))
    words = ("sample", "-", "--kind", "regex", "--vocabulary", "v.json", "--count", "1")
    assert run(*words, "--budget", "3", given=b"a{3,9}b") == "aaab\noc-backend: the budget hurried 1 of 1\n"
    assert "need --budget" in run(*words, given=b"a", status=1)


def test_capabilities_and_doctor(run):
    assert "unevaluatedItems" in run("capabilities")
    assert [engine["name"] for engine in run("doctor", "--format", "json")["engines"]] == ["vllm", "sglang"]


def test_a_wrong_command_line(run):
    assert "usage" in run("check", "s.json", status=2)
