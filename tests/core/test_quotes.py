"""`quoteOf`, against a list of every substring."""

import json
import random
import re

import pytest
from field_rules import record, under
from finite import dump
from reference import Listed, check_texts, compare, on_every_machine, slices_of, vocabulary_of

import oc_backend as oc

STRING = {"type": "string"}
QUOTE = under(STRING, quoteOf="doc")
PATTERNS = ["^a", "b$", r"^\S+$", "ab", "^(ab)+$", "é.*a", '^[^"]{2,4}$', "^$"]


def documents(*texts):
    return {"data": {"doc": list(texts)}}


def test_masks_match_every_substring(seeds):
    for seed in seeds(150):
        rng = random.Random(seed)
        texts = ["".join(rng.choices('aaabb é"\\\n\x01😀', k=rng.randint(0, 9))) for _ in range(rng.randint(0, 3))]
        least, most, pattern = rng.choice([0, 0, 1, 3]), rng.choice([3, 5, 99]), rng.choice([*PATTERNS, *[""] * 5])
        schema = {**QUOTE, "minLength": least, "maxLength": most, "pattern": pattern}
        cuts = {text[at:end] for text in texts for end in range(len(text) + 1) for at in range(end + 1)}
        values = [
            cut for cut in sorted(cuts) if least <= len(cut) <= most and re.search(pattern.replace("$", r"\Z"), cut)
        ]
        if seed % 3 == 0:
            schema = {"type": "array", "items": schema, "uniqueItems": True, "minItems": 2, "maxItems": 2}
            values = [[one, other] for one in values for other in values if one != other]
        vocabulary = vocabulary_of(slices_of([b"[],", *map(dump, [*values, *texts])], rng, 100, 6))
        try:
            constraint = oc.Compiler(vocabulary, whitespace="compact").json_schema(schema, imports=documents(*texts))
        except oc.UnsatisfiableError:
            assert not values, seed
            continue
        compare(on_every_machine(constraint)[:2], Listed(map(dump, values)), vocabulary, rng)


def test_a_new_document_compiles_nothing_and_stays_out_of_the_shared_tables(compiler):
    schema = record(quote={**QUOTE, "minLength": 3})
    one, other = (compiler.json_schema(schema, imports=documents(text)) for text in ("red fox", "blue jay"))
    assert compiler.stats()["misses"] == 1
    check_texts(one, ['{"quote":"d fo"}'], dead=['{"quote":"b', '{"quote":"ox'])
    check_texts(other, ['{"quote":"jay"}'], dead=['{"quote":"r'])
    del one, other
    before = compiler.stats()["table_bytes"]
    compiler.json_schema(schema, imports=documents("lorem ipsum " * 50_000))
    assert compiler.stats()["table_bytes"] <= before + 10_000


def test_a_quote_in_a_format(compiler):
    text = "Signed 2026-02-30, in force from 2027-03-01; write to ann@example.org."
    schema = record(day={**QUOTE, "format": "date"}, to={**QUOTE, "format": "email"})
    check_texts(
        compiler.json_schema(schema, imports=documents(text)),
        ['{"day":"2027-03-01","to":"ann@example.org"}'],
        dead=['{"day":"2026', '{"day":"2027-03-01","to":"w'],
    )


def test_without_a_quote_the_field_is_left_out(compiler):
    schema = {**record(quote={**QUOTE, "minLength": 9}), "required": []}
    check_texts(compiler.json_schema(schema, imports=documents("short", 5)), ["{}"], dead=['{"'])


def test_a_lone_surrogate_cuts_the_document(compiler):
    check_texts(compiler.json_schema(QUOTE, imports=documents("ab\ud800cd")), ['"ab"', '"cd"'], dead=['"abc', '"b\\'])


@pytest.mark.parametrize("style", ["qwen_xml", "glm_xml"])
def test_a_quote_in_markup(compiler, style):
    schema = under(record(quote=QUOTE), imports=documents('say "no"\nor yes'))
    tag = {"format": {"type": "json_schema", "json_schema": schema, "style": style}}
    layout = {
        "qwen_xml": "<parameter=quote>\n{}\n</parameter>",
        "glm_xml": "<arg_key>quote</arg_key><arg_value>{}</arg_value>",
    }
    texts = [layout[style].format(text) for text in ('"no"\nor', "say yes")]
    check_texts(compiler.structural_tag(json.dumps(tag)), texts[:1], dead=texts[1:])


def test_a_quote_is_drafted(byte_vocabulary):
    text = "The tenant pays rent monthly, and keeps no pets."
    guide = oc.Compiler(byte_vocabulary).json_schema(QUOTE, imports=documents(text)).guide()
    assert all(map(guide.advance, b'"pays'))
    assert bytes(guide.draft(8)) == b" rent mo"
