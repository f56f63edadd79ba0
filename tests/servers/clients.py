"""The `openai` client, with each kind of request as either engine spells it."""

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import jsonschema_rs
import openai

KEY = "for-tests"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DRAFTS = ["--speculative-config", '{"method": "oc", "num_speculative_tokens": 8}']
NGRAM = [
    "--speculative-config",
    '{"method":"ngram","num_speculative_tokens":3,"prompt_lookup_min":1,"prompt_lookup_max":3}',
]


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


# No model writes these keys unprompted, so a valid answer shows that the masks made it.
FLAT = closed(zq7={"enum": ["left", "right"]}, xk2={"type": "integer", "minimum": 40, "maximum": 49})


# A model takes far more tokens for this than it has to.
STORY = closed(a={"type": "string"}, b={"type": "array", "items": {"type": "string"}})


def finishing(schema, finish=True):
    return {**schema, "x-oc": {"finish": finish}}


def parsed(schema, choice, reason="stop"):
    assert choice.finish_reason == reason, choice
    value = json.loads(choice.message.content)
    jsonschema_rs.validate(schema, value, validate_formats=True)
    return value


def together(function, inputs):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(function, inputs))


class Client:
    def __init__(self, engine, port, log):
        self.engine, self.url, self.log = engine, f"http://127.0.0.1:{port}", log
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, max_retries=0, timeout=600)

    def chat(self, prompt="Answer briefly.", schema=None, **settings):
        if schema is not None:
            settings["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        settings = {"max_tokens": 200, "temperature": 0, **settings}
        return self.openai.chat.completions.create(
            model=MODEL, messages=[{"role": "user", "content": prompt}], **settings
        )

    def constrained(self, kind, spec, **settings):
        """`kind` is a method of the compiler. SGLang has no choice, and asks for a regex in its place."""
        if kind == "json_schema":
            return self.chat(schema=json.loads(spec), **settings)
        if kind == "structural_tag":
            return self.chat(response_format=spec, **settings)
        if self.engine == "vllm":
            return self.chat(extra_body={"structured_outputs": {kind: spec}}, **settings)
        spec = "|".join(map(re.escape, spec)) if kind == "choice" else spec
        return self.chat(extra_body={"ebnf" if kind == "grammar" else "regex": spec}, **settings)

    def extra(self, **arguments):
        """The body's field for arguments that the engine passes on."""
        return {"vllm_xargs" if self.engine == "vllm" else "custom_params": arguments}

    def post(self, path, body):
        request = urllib.request.Request(
            self.url + path, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def metrics(self):
        with urllib.request.urlopen(f"{self.url}/metrics") as answer:
            return answer.read().decode()

    def metric(self, start):
        return sum(float(line.split()[-1]) for line in self.metrics().splitlines() if line.startswith(start))
