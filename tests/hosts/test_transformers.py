"""The generator and its logits processor, on a real small model."""

import json
import re
from typing import Literal

import jsonschema_rs
import pydantic
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import oc_backend as oc

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ACTIVITIES = {"type": "array", "items": {"enum": ["museum", "hike", "beach", "market"]}, "uniqueItems": True}
ITINERARY = {"type": "object", "properties": {"do": {**ACTIVITIES, "minItems": 3, "maxItems": 3}}, "required": ["do"]}


@pytest.fixture(scope="module")
def runtime():
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    return oc.from_transformers(model, AutoTokenizer.from_pretrained(MODEL), whitespace="compact")


def chat(text):
    return [{"role": "user", "content": text}]


def test_a_batch_of_four_each_with_its_own_memory(runtime):
    prompts = [chat("Plan a day: museum, museum, museum."), "Things to do:", chat("Hi"), "A"]
    values = oc.Generator(runtime, ITINERARY)(prompts, max_new_tokens=60, do_sample=True)
    assert len(values) == 4
    for value in values:
        jsonschema_rs.validate(ITINERARY, value)


def test_an_import_and_an_equal(runtime):
    properties = {"id": {"type": "integer", "minimum": 10, "maximum": 99}, "customer": {"type": "string"}, "again": {}}
    relations = [
        {"targetProperty": "customer", "operator": "memberOf", "import": "live"},
        {"targetProperty": "again", "operator": "equal", "capture": "id"},
    ]
    extensions = {
        "version": 1,
        "objects": [{"schemaPath": "$", "captures": [{"name": "id", "sourceProperty": "id"}], "relations": relations}],
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    value = oc.Generator(runtime, schema, extensions=extensions, imports={"data": {"live": ["c7", "c9"]}})(
        chat("Plan.")
    )
    assert value["customer"] in ("c7", "c9") and value["again"] == value["id"]


def test_a_pydantic_instance_by_beam_search(runtime):
    class Pet(pydantic.BaseModel):
        kind: Literal["cat", "dog"]
        tame: bool

    assert isinstance(oc.Generator(runtime, Pet)(chat("A pet."), num_beams=3, max_new_tokens=40), Pet)


def test_running_out_of_tokens(runtime):
    with pytest.raises(oc.TruncatedError) as caught:
        oc.Generator(runtime, ITINERARY)("Plan:", max_new_tokens=3)
    assert caught.value.text.startswith('{"')


def generate(runtime, constraint, prompt, **settings):
    inputs = runtime.tokenizer(prompt, return_tensors="pt")
    output = runtime.model.generate(
        **inputs, logits_processor=[oc.LogitsProcessor(constraint)], max_new_tokens=40, **settings
    )
    return runtime.tokenizer.batch_decode(output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)


def test_assisted_decoding_gives_the_greedy_text(runtime):
    constraint, prompt = runtime.compiler.json_schema(ITINERARY), '{"do":["hike","hike","hike"]} Again: '
    (greedy,) = generate(runtime, constraint, prompt)
    jsonschema_rs.validate(ITINERARY, json.loads(greedy))
    assert generate(runtime, constraint, prompt, prompt_lookup_num_tokens=4) == [greedy]
    assert generate(runtime, constraint, prompt, assistant_model=runtime.model) == [greedy]


def test_every_beam_is_valid(runtime):
    texts = generate(runtime, runtime.compiler.regex(r"[a-c]{2}-\d"), "Code:", num_beams=4, num_return_sequences=4)
    assert len(texts) == 4 and all(re.fullmatch(r"[a-c]{2}-\d", text) for text in texts)


def test_the_end_wins_over_min_new_tokens(runtime):
    assert generate(runtime, runtime.compiler.choice(["yes"]), "Say:", min_new_tokens=10) == ["yes"]
