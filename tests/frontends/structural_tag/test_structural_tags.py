"""Structural tags: each model family's calls, each format, and differential walks against xgrammar."""

import json
import random
import re

import pytest
import xgrammar
from reference import ByBytes, check_texts, compare, on_every_machine, slices_of, verdict, vocabulary_of
from xgrammar import builtin_structural_tag

import oc_backend as oc

FAMILIES = sorted(builtin_structural_tag._structural_tag_registry)
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"enum": ["Oslo"], "type": "string"},
        "days": {"type": "integer", "minimum": 77, "maximum": 77},
        "note": {"type": "string"},
        "rows": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
    },
    "required": ["city", "days"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
BYTES = [bytes([byte]) for byte in range(256)]
THEIR_COMPILER = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([*BYTES, b"<eos>"], stop_token_ids=[256]))


def tag(format):
    return {"type": "structural_tag", "format": format}


def their_allowed(matcher):
    bitmask = xgrammar.allocate_token_bitmask(1, 257)
    matcher.fill_next_token_bitmask(bitmask)
    return [token for token in range(257) if bitmask[0, token >> 5].item() >> (token & 31) & 1]


def without_spaces(tokens):
    return [token for token in tokens if token > 32] or tokens


def walk(allowed, advance, rng):
    """A random output that prefers visible ASCII, and closes markers and brackets."""
    text = b""
    while len(text) < 3000:
        options = allowed()
        if 256 in options and (len(options) == 1 or rng.random() < 0.3):
            return text
        plain = [token for token in options if 32 < token < 127] or [token for token in options if token < 256]
        text += bytes([rng.choice(plain if rng.random() < 0.9 else options[:1])])
        assert advance(text[-1])
        if len(options) > 100 and rng.random() < 0.3:
            text += leave(advance, rng)
    return None


def leave(advance, rng):
    """Free text ends only by a marker, which a walk would never guess."""
    marker, taken = rng.choice(leave.markers), b""
    for byte in marker:
        if not advance(byte):
            break
        taken += bytes([byte])
    return taken


def family_tag(family, choice="required", reasoning=False):
    document = builtin_structural_tag.get_model_structural_tag(family, TOOLS, choice, reasoning).model_dump_json()
    texts = re.findall(r'"((?:[^"\\]|\\.)*)"', document)
    markers = [json.loads(f'"{text}"') for text in texts if "<" in text]
    markers += [
        "</parameter>",
        "</arg_value>",
        "</cofl:value>",
        '<|"|>',
        "]<]minimax[>[",
        "<|close|>argument<|sep|>",
        '"',
    ]
    leave.markers = [marker.encode() for marker in [*markers, "</｜DSML｜parameter>", "</｜DSML｜ parameter>"]]
    return document


@pytest.mark.parametrize("family", FAMILIES)
def test_a_right_call_passes_and_wrong_ones_do_not(compiler, family):
    document, rng = family_tag(family), random.Random(0)
    constraint, theirs = compiler.structural_tag(document), THEIR_COMPILER.compile_structural_tag(document)
    matcher = xgrammar.GrammarMatcher(theirs)
    texts = []
    while len(texts) < 3:  # Calls come from xgrammar, with spacing that both of us take.
        matcher.reset()
        text = walk(lambda: without_spaces(their_allowed(matcher)), matcher.accept_token, rng)
        texts += [text] if text and b"Oslo" in text and b"weather" in text else []
    for text in texts:
        wrong = [text.replace(b"weather", b"whether"), text.replace(b"Oslo", b"Rome"), text.replace(b"77", b"78")]
        without_days = compiler.structural_tag(
            document.replace('"required":["city","days"]', '"required":["city"],"maxProperties":1')
        )
        guide = without_days.guide()
        missing = walk(lambda: guide.allowed_tokens().tolist(), guide.advance, rng)  # noqa: B023
        check_texts(constraint, [text], [*wrong, *([missing] if missing and b"Oslo" in missing else [])])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("choice", "reasoning"), [("required", False), ("auto", True)])
def test_what_we_let_out_xgrammar_accepts(compiler, family, choice, reasoning):
    document, rng = family_tag(family, choice, reasoning), random.Random(1)
    constraint, theirs = (
        compiler.structural_tag(document, property_order="declared"),
        THEIR_COMPILER.compile_structural_tag(document),
    )
    texts = []
    for _ in range(8):
        guide = constraint.guide()
        texts.append(walk(lambda: guide.allowed_tokens().tolist(), guide.advance, rng))  # noqa: B023
    assert any(text is not None for text in texts)
    for text in filter(None, texts):
        matcher = xgrammar.GrammarMatcher(theirs)
        assert matcher.accept_string(text) and matcher.accept_token(256), text
    vocabulary = vocabulary_of(slices_of(filter(None, texts), rng, 150, 20) or [b"a"])
    spanning = oc.Compiler(vocabulary).structural_tag(document, property_order="declared")
    compare([spanning], ByBytes(spanning), vocabulary, rng, steps=12)


def random_format(rng, depth):
    def inner():
        return random_format(rng, depth - 1)

    def tags():
        return [
            {"type": "tag", "begin": begin, "content": inner(), "end": rng.choice(["c", "cb"])}
            for begin in ("ab", "aa")
        ]

    flags = {name: rng.random() < 0.3 for name in ("at_least_one", "stop_after_first")}
    leaves = [
        lambda: {"type": "const_string", "value": rng.choice(["a", "bc"])},
        lambda: {"type": "regex", "pattern": "b+a?"},
    ]
    branches = [
        lambda: {"type": rng.choice(["sequence", "or"]), "elements": [inner(), inner()]},
        lambda: {"type": rng.choice(["optional", "star", "plus"]), "content": inner()},
        lambda: {"type": "repeat", "min": rng.randint(0, 2), "max": rng.choice([2, 20, -1]), "content": inner()},
        lambda: {"type": "tag", "begin": "b", "content": {"type": "any_text"}, "end": rng.choice(["c", "ca"])},
        lambda: {"type": "tags_with_separator", "tags": tags(), "separator": "b", **flags},
        lambda: {"type": "triggered_tags", "triggers": ["a"], "tags": tags(), **flags},
        lambda: {"type": "grammar", "grammar": 'root ::= "a" root "b" | "c"'},
    ]
    return rng.choice(branches if depth and rng.random() < 0.8 else leaves)()


def test_random_formats_give_xgrammars_masks(compiler, seeds):
    for seed in seeds(150):
        rng = random.Random(seed)
        document = json.dumps(tag(random_format(rng, 2)))
        matcher = xgrammar.GrammarMatcher(THEIR_COMPILER.compile_structural_tag(document))
        guide, text = compiler.structural_tag(document, property_order="declared").guide(), b""
        for _ in range(12):
            ours = [token for token in guide.allowed_tokens().tolist() if token in (*b"abcd", 256)]
            assert ours == [token for token in their_allowed(matcher) if token in (*b"abcd", 256)], (document, text)
            if ours != [256]:
                text += bytes([rng.choice([token for token in ours if token != 256])])
                assert guide.advance(text[-1]) and matcher.accept_token(text[-1])


def arguments(schema, **fields):
    return tag({"type": "json_schema", "json_schema": schema, **fields})


@pytest.mark.parametrize(
    ("document", "text", "why"),
    [
        (
            arguments({"type": "array", "items": {"type": "integer"}, "uniqueItems": True}),
            "[1,1]",
            "it drops uniqueItems",
        ),
        (arguments(PARAMETERS, any_order=True), '{"days":77,"days":77}', "in any order, it repeats and skips keys"),
        (arguments({"type": "array", "items": {"type": "integer"}}), "[    1]", "our whitespace is narrower"),
    ],
)
def test_where_xgrammar_lets_out_more(compiler, document, text, why):
    assert xgrammar.GrammarMatcher(THEIR_COMPILER.compile_structural_tag(json.dumps(document))).accept_string(text), why
    assert verdict(compiler.structural_tag(document), text) == "rejected"


def test_markup_with_side_memory_and_constrained_text(compiler):
    schema = {"properties": {"l": {"type": "array", "uniqueItems": True}, "s": {"type": "string", "minLength": 2}}}
    constraint = compiler.structural_tag(arguments(schema, style="qwen_xml"))
    good = "<parameter=l>\n[1, 2]\n</parameter>\n<parameter=s>\nab\n</parameter><parameter=other>x</parameter>"
    for forced in on_every_machine(constraint):
        check_texts(forced, [good, ""], [good.replace("2]", "1]"), good.replace("ab", "a"), good.replace("other", "l")])
    with pytest.raises(oc.UnsupportedError, match="gemma cannot enforce uniqueItems"):
        compiler.structural_tag(arguments(schema, style="gemma"))


def test_excludes_and_a_cap_on_whitespace(compiler):
    constraint = compiler.structural_tag(arguments(True, excludes=["<x"], max_whitespace_cnt=2))
    check_texts(constraint, ['{"<":\n "x"}'], ['"a<x"', '{"<x":1}', '"\\u003cx"', "[\n  1]"])


SPECIAL = oc.Vocabulary(
    [*BYTES, b"<eos>", b"<call>", b"</call>", b"<other>"], eos_ids=[256], special_ids=[257, 258, 259]
)
CALL = {"begin": "<call>", "schema": {"const": 1, "type": "integer"}, "end": "</call>"}


def test_a_trigger_is_a_special_token_or_its_text():
    guide = oc.Compiler(SPECIAL).structural_tag({"structures": [CALL], "triggers": ["<call>"]}).guide()
    assert guide.allowed_tokens().tolist()[-2:] == [256, 257]
    for tokens in ([*b"hi<", 257, *b"1", 258, 256], [*b"<call>1</call>", 256]):
        assert guide.validate(tokens) == len(tokens)
    assert guide.validate([*b"<call>2"]) == 6


def allowed_specials(document, tokens):
    found = set()
    for constraint in on_every_machine(oc.Compiler(SPECIAL).structural_tag(document)):
        guide = constraint.guide()
        assert all(map(guide.advance, tokens))
        found.add(tuple(token for token in guide.allowed_tokens().tolist() if token > 256))
    (specials,) = found
    return specials


def test_any_text_takes_the_special_tokens_that_the_tag_names():
    for excludes, expected in [([], (257, 258)), (["<call"], (258,))]:
        text = {
            "type": "tag",
            "begin": "<call>",
            "content": {"type": "any_text", "excludes": excludes},
            "end": "</call>",
        }
        assert allowed_specials(tag(text), [257, 97]) == expected
        assert allowed_specials(tag(text), [257, 97, 258]) == ()


def test_a_pattern_names_the_special_tokens_that_it_spells():
    assert allowed_specials(tag({"type": "regex", "pattern": r"[^<]*<\/call>"}), [97]) == (258,)
    parts = [{"type": "const_string", "value": "<call>"}, {"type": "regex", "pattern": "(?<any>.*)"}]
    assert allowed_specials(tag({"type": "sequence", "elements": parts}), [257]) == ()


def test_a_tag_may_name_special_tokens_for_its_free_text():
    document = {"structures": [CALL | {"schema": {"type": "string"}}], "triggers": ["<call>"]}
    assert allowed_specials(document, [97]) == (257,)
    document["x-oc"] = {"special_tokens": ["<other>"]}
    assert allowed_specials(document, [97, 259]) == (257, 258, 259)
    assert allowed_specials(document, [259, 257, *b'"']) == ()


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string"}, ["", 'a "b"\n<'], ["a<end>b"]),
        ({"type": "string", "enum": ["a", "\nb"]}, ["a", "\nb"], ["\na\n", '"a"']),
        ({"type": "string", "minLength": 2, "maxLength": 3}, ["ab", "\na\n"], ["a", "\nab\n"]),
        ({"type": "integer", "minimum": 3}, ["3"], ["2"]),
    ],
)
def test_markup_for_one_value_on_its_own(compiler, schema, good, bad):
    value = {"type": "json_schema", "json_schema": schema, "style": "qwen_xml"}
    constraint = compiler.structural_tag(tag({"type": "tag", "begin": "", "content": value, "end": "<end>"}))
    check_texts(constraint, [f"{text}<end>" for text in good], [f"{text}<end>" for text in bad])


def test_kimi_may_label_a_free_argument_as_an_integer(compiler):
    good = '<|open|>argument key="rows" type="integer"<|sep|>8<|close|>argument<|sep|>'
    check_texts(compiler.structural_tag(arguments(True, style="kimi_k3_xml")), [good], [good.replace("8", "8.5")])


def test_formats_of_tokens():
    call = {"type": "tag", "begin": {"type": "token", "token": "<call>"}, "end": {"type": "token", "token": 258}}
    call["content"] = {"type": "any_tokens", "exclude_tokens": ["x"], "max_tokens": 2}
    document = tag({"type": "token_triggered_tags", "trigger_tokens": ["<call>"], "tags": [call]})
    for constraint in on_every_machine(oc.Compiler(SPECIAL).structural_tag(document)):
        guide = constraint.guide()
        assert guide.allowed_tokens().tolist() == list(range(258))
        assert all(map(guide.advance, [97, 257, 97]))
        assert set(range(260)) - set(guide.allowed_tokens().tolist()) == {ord("x"), 256, 257, 259}
        assert guide.advance(97) and guide.allowed_tokens().tolist() == [258]


def test_text_is_limited_in_tokens_however_long_they_are():
    thinking = {"type": "tag", "begin": "(", "content": {"type": "any_text", "max_tokens": 2}, "end": ")"}
    vocabulary = oc.Vocabulary([*BYTES, b"<eos>", b"a long token"], [256], [256])
    for constraint in on_every_machine(oc.Compiler(vocabulary).structural_tag(tag(thinking))):
        guide = constraint.guide()
        assert all(map(guide.advance, [ord("("), 257])) and {97, 257} <= set(guide.allowed_tokens())
        assert guide.advance(257) and guide.allowed_tokens().tolist() == [ord(")")]
        assert guide.advance(ord(")")) and guide.advance(256) and not guide.hurried


def test_a_stop_token_may_be_the_last_piece_of_a_tag():
    document = tag({"type": "tag", "begin": "a", "content": {"type": "regex", "pattern": "b"}, "end": "</call>"})
    guide = oc.Compiler(SPECIAL).structural_tag(document).guide(stop_ids=[256, 258])
    assert all(map(guide.advance, b"ab")) and guide.allowed_tokens().tolist() == [ord("<"), 258]
    assert guide.advance(258) and guide.is_finished()


def test_one_new_tool_compiles_one_schema(compiler):
    structures = [{"begin": f"<f{index}>", "schema": {"const": index}, "end": "</f>"} for index in range(101)]
    compiler.structural_tag({"structures": structures[:100], "triggers": ["<f"]})
    before = compiler.stats()["misses"]
    check_texts(
        compiler.structural_tag({"structures": structures, "triggers": ["<f"]}), ["<f100>100</f>"], ["<f9>1</f>"]
    )
    assert compiler.stats()["misses"] == before + 2


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (tag({"type": "shuffle"}), "unknown format type 'shuffle'"),
        (arguments({}, style="yaml"), "unknown style 'yaml'"),
        (arguments({"minLength": "one"}), "minLength at #/format/json_schema"),
        (tag({"type": "token", "token": "<missing>"}), "no token is spelled"),
    ],
)
def test_refusals(compiler, document, message):
    with pytest.raises(oc.ConstraintError, match=message):
        compiler.structural_tag(document)
