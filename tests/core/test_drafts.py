"""Drafts: what they guess, that they are cut as tokenizers cut, and that they are allowed and change nothing."""

import json
import random
from importlib.resources import files

import pytest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from transformers import AutoTokenizer

import oc_backend as oc
from oc_backend.core.api.drafts import Lookup


class Model:
    """A tokenizer, and a compiler for it."""

    def __init__(self, tokenizer, encode):
        self.compiler = oc.Compiler(oc.Vocabulary.from_tokenizer(tokenizer), additional_properties=False)
        self.encode = encode

    def text(self, tokens):
        return b"".join(self.compiler.vocabulary.tokens[token] for token in tokens).decode()

    def draft(self, constraint, written, prompt="", count=32):
        guide = constraint.guide(context=self.encode(prompt))
        assert all(map(guide.advance, self.encode(written)))
        return self.text(guide.draft(count))


def hugging_face(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    return Model(tokenizer, lambda text: tokenizer.encode(text, add_special_tokens=False))


def mistral(name):
    tokenizer = MistralTokenizer.from_file(str(files("mistral_common") / "data" / name))
    inner = tokenizer.instruct_tokenizer.tokenizer
    if name.startswith("tekken"):
        return Model(tokenizer, lambda text: inner.encode(text, False, False))
    return Model(tokenizer, lambda text: inner.encode("\n" + text, False, False)[2:])  # It would add a space.


@pytest.fixture(scope="module")
def model():
    return hugging_face("HuggingFaceTB/SmolLM2-135M-Instruct")


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


STRING = {"type": "string"}
PERSON = closed(full_name=STRING, homeTown=STRING, age={"type": "integer"}, is_member={"type": "boolean"})
FIXED = {"userName": "Zoë Müller-Lüdenscheidt", "max_retry_count": 1234567, "$ref": ["a.b/c", {"x": None}], "ok": True}
STYLES = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}]


@pytest.mark.parametrize(
    "load",
    [
        lambda: hugging_face("openai-community/gpt2"),
        lambda: hugging_face("HuggingFaceTB/SmolLM2-135M-Instruct"),
        lambda: mistral("tekken_240718.json"),
        lambda: mistral("tokenizer.model.v1"),
    ],
)
def test_known_text_is_cut_as_the_tokenizer_cuts_it(load):
    model = load()
    for style in STYLES[:4]:
        text = json.dumps(FIXED, ensure_ascii=False, **style)
        assert model.compiler.choice([text]).guide().draft(200) == model.encode(text)


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_it_follows_the_answers_spacing(model, style):
    schema = closed(first={"const": "a"}, inner=closed(left={"const": "b"}, right={"const": "c"}), last={"const": "d"})
    text = json.dumps({"first": "a", "inner": {"left": "b", "right": "c"}, "last": "d"}, **style)
    cut = text.index("inner") + len("inner")
    assert model.draft(model.compiler.json_schema(schema), text[:cut], count=64) == text[cut:]


def test_before_that_it_follows_the_prompts_spacing(model):
    constraint = model.compiler.json_schema(closed(colour=STRING))
    assert model.draft(constraint, '{"') == 'colour": "'
    assert model.draft(constraint, "{") == '\n  "colour": "'
    assert model.draft(constraint, '{"', 'Write it like {"size":"large"}.') == 'colour":"'


@pytest.mark.parametrize("order", ["declared", "flexible", "any"])
def test_it_guesses_the_next_declared_key(model, order):
    schema = {"type": "object", "properties": dict.fromkeys(["mango", "zebra", "kiwi", "apple"], {"const": "x"})}
    constraint = model.compiler.json_schema(schema, property_order=order)
    assert model.draft(constraint, '{"zebra": "x') == '", "kiwi": "x", "apple": "x"}'


def test_it_completes_a_listed_value_and_stops_at_an_open_choice(model):
    colours = ["red", "green", "blue", "cyan", "black", "white", "grey", "pink", "brown", "ultramarine violet"]
    constraint = model.compiler.json_schema(closed(colour={"enum": colours}, note=STRING))
    assert model.draft(constraint, '{"colour": "ult') == 'ramarine violet", "note": "'
    assert model.draft(constraint, '{"colour":') == ' "'
    assert model.draft(model.compiler.choice(colours), "ult") == "ramarine violet"


def test_it_copies_from_its_own_prompt_only(model):
    constraint, prompt = model.compiler.json_schema(PERSON), "Maria Gonzalez, aged 34, lives in Vancouver."
    assert model.draft(constraint, '{"full_name": "Maria', prompt) == ' Gonzalez", "homeTown": "'
    assert "Gonzalez" not in model.draft(constraint, '{"full_name": "Maria')
    assert "Gonzalez" not in model.draft(constraint, '{"full_name": "Maria', "Maria Smith is here.")


def test_it_copies_from_the_output(model):
    constraint = model.compiler.json_schema({"type": "array", "items": closed(step=STRING, tool=STRING)})
    written = '[{"step": "Step 1", "tool": "torque wrench"}, {"step": "Step'
    assert model.draft(constraint, written).startswith(' 2", "tool": "torque wrench"')


def test_idioms_give_way_to_the_prompt(model):
    constraint = model.compiler.json_schema(closed(sent_at=STRING))
    assert model.draft(constraint, '{"sent_at": "2031-07-09T18').startswith(":00:00")
    assert model.draft(constraint, '{"sent_at": "2031-07-09T18', "At 2031-07-09T18:45:10Z.") == ':45:10Z"}'


def test_it_prefers_the_tool_that_the_prompt_names(model):
    constraint = model.compiler.json_schema({"anyOf": [closed(name={"const": name}) for name in ("add", "multiply")]})
    assert model.draft(constraint, '{"name": "', "Please multiply them.") == 'multiply"}'


def test_a_tool_call_and_a_grammar(model):
    call = {"type": "json_schema", "json_schema": closed(city=STRING)}
    tag = {"type": "tag", "begin": "<function=get_weather>", "content": call, "end": "</function>"}
    document = {"type": "triggered_tags", "triggers": ["<function="], "tags": [tag]}
    constraint = model.compiler.structural_tag({"type": "structural_tag", "format": document})
    assert model.draft(constraint, "Let me look. <function=") == 'get_weather>{"city": "'
    assert model.draft(constraint, "Let me look.") == ""
    query = model.compiler.grammar('root ::= "SELECT " [a-z]+ " FROM customers WHERE id = " [0-9]+')
    assert model.draft(query, "SELECT name FROM") == " customers WHERE id = "


def test_a_special_token_that_the_grammar_spells(model):
    guide = model.compiler.grammar('root ::= "go<|im_start|>home"').guide()
    assert guide.draft(8) == [*model.encode("go"), 1, *model.encode("home")]


def test_drafts_keep_within_a_budget(compiler):
    constraint = compiler.choice(["a long answer", "a lot"])
    assert bytes(constraint.guide().draft(20)) == b"a long answer"
    assert bytes(constraint.guide(budget=8).draft(20)) == b"a lo"


def test_lookup_needs_no_constraint(model):
    lookup = Lookup(model.compiler._generations.tokens)
    lookup.extend([-5, 1 << 30, *model.encode("The quick brown fox jumps over the lazy dog. Again: The quick brown")])
    assert model.text(lookup.draft(3)) == " fox jumps over"
    lookup.extend(model.encode(" zebu"))
    assert lookup.draft(4) == []


def test_a_batch_and_bad_arguments(model):
    constraint = model.compiler.json_schema(PERSON)
    guide = constraint.guide()
    assert oc.draft_guides([guide, None], 3) == [guide.draft(8)[:3], []]
    assert len(guide.draft(3)) == 3 and guide.draft(0) == []
    with pytest.raises(ValueError, match="cannot draft -1"):
        guide.draft(-1)
    with pytest.raises(ValueError, match="there is no token 99999999"):
        constraint.guide(context=[99999999])
    with pytest.raises(TypeError):
        oc.draft_guides(["guide"], 3)


TAGS = {"type": "array", "items": {"enum": ["ab", "abc", "b", 1, 1.5]}, "uniqueItems": True}
WALKED = [
    ("json_schema", {"type": "array", "items": closed(tags=TAGS, at={"type": "string", "format": "date-time"})}),
    ("json_schema", {"type": "object", "additionalProperties": {"type": ["integer", "null", "array"]}}),
    ("json_schema", PERSON | {"x-oc": {"whitespace": "[ \t]"}}),
    ("grammar", 'root ::= item+\nitem ::= "[" item* "]" | "{\\"" [a-c]* | "\\"" | "]]" | "}" | ": " | ","'),
    ("regex", r'(\{"a": ?[0-9.]{1,3}\}?|\[,)+'),
]


@pytest.mark.parametrize(("kind", "spec"), WALKED)
def test_drafts_are_allowed_and_depend_only_on_the_tokens(compiler, seeds, kind, spec):
    """The walk drafts, rolls back and forks. A new guide that is only advanced must then draft and mask the same."""
    constraint, drafted = compiler.compile(kind, spec), 0
    for seed in seeds(6):
        rng, tokens = random.Random(seed), []
        context = rng.choices(b'ab {}[]",:\n1', k=rng.choice([0, 40, 4080]))
        guide = constraint.guide(context=context)
        for _ in range(60):
            count = rng.randrange(1, 12)
            draft, fresh = guide.draft(count), constraint.guide(context=context)
            assert all(map(fresh.advance, tokens))
            assert guide.allowed_tokens().tolist() == fresh.allowed_tokens().tolist()
            assert draft == fresh.draft(count) and fresh.validate(draft) == len(draft) <= count
            drafted += len(draft)
            if guide.is_finished() or rng.random() < 0.1:
                back = rng.randint(0, len(tokens))
                guide.rollback(back)
                del tokens[len(tokens) - back :]
                continue
            guide = guide.fork() if rng.random() < 0.1 else guide
            for token in draft[: rng.randint(0, count)] or [rng.choice(guide.allowed_tokens().tolist())]:
                assert guide.advance(token)
                tokens.append(token)
    assert drafted > 50
