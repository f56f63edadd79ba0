"""Whole masks on a vocabulary of 131,072 tokens, which reaches the shortcuts that small ones do not."""

import random
from importlib.resources import files

import pytest
import regex
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from reference import ByBytes

import oc_backend as oc

CHAR = (
    rb"(?:[\x20\x21\x23-\x5b\x5d-\x7f]|[\xc2-\xdf][\x80-\xbf]|\xe0[\xa0-\xbf][\x80-\xbf]|\xed[\x80-\x9f][\x80-\xbf]"
    rb"|[\xe1-\xec\xee\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}|[\xf1-\xf3][\x80-\xbf]{3}"
    rb"|\xf4[\x80-\x8f][\x80-\xbf]{2}|\\[\"\\bfnrt]|\\u00(?:0[0-7bef]|1[0-9a-f]))"
)
# A constraint, the same language as a pattern over bytes, and texts after which the masks are compared.
CASES = {
    "many tokens leave after a space": (
        ("grammar", 'start: "(" start ")" | NUMBER GAP WORD\nNUMBER: /[0-9]+/\nGAP: /,? ?-?/\nWORD: /[a-z]+[.]/'),
        rb"(\((?1)\)|[0-9]+,? ?-?[a-z]+\.)",
        ["(1", "(1,", "(1, ab"],
    ),
    "a run after a space": (("regex", "( [a-z]+){1,3}[.!]"), rb"( [a-z]+){1,3}[.!]", ["", " a b", " a b c"]),
    "a counted run": (("regex", "[a-z ]{2,9}!"), rb"[a-z ]{2,9}!", ["", "abcdef"]),
    "a pattern under a length bound": (
        ("json_schema", {"type": "string", "pattern": "^[a-z]+@[a-z]+$", "maxLength": 14}),
        rb'"(?:' + b"|".join(rb"[a-z]{%d}@[a-z]{1,%d}" % (n, 13 - n) for n in range(1, 13)) + rb')"',
        ['"', '"abcde', '"abcde@fg'],
    ),
    "any characters under two length bounds": (
        ("json_schema", {"type": "string", "pattern": r"^[\s\S]*$", "minLength": 3, "maxLength": 6}),
        rb'"' + CHAR + rb'{3,6}"',
        ['"', '"éabc'],
    ),
}


class Partial:
    """The `regex` package's partial matching, which shares nothing with the core."""

    def __init__(self, pattern):
        self.pattern = regex.compile(pattern)

    def is_prefix(self, text):
        return self.pattern.fullmatch(text, partial=True) is not None

    def is_whole(self, text):
        return self.pattern.fullmatch(text) is not None


@pytest.fixture(scope="module")
def compiler():
    tokenizer = MistralTokenizer.from_file(str(files("mistral_common") / "data" / "tekken_240718.json"))
    return oc.Compiler(oc.Vocabulary.from_tokenizer(tokenizer))


def check_mask(constraint, matcher, vocabulary, text):
    guide = constraint.guide()
    assert all(guide.advance(vocabulary.tokens.index(bytes([byte]))) for byte in text)
    firsts = {byte for byte in range(256) if matcher.is_prefix(text + bytes([byte]))}
    expected = {
        number
        for number, token in enumerate(vocabulary.tokens)
        if token and token[0] in firsts and number not in vocabulary.special_ids and matcher.is_prefix(text + token)
    }
    expected |= set(vocabulary.eos_ids if matcher.is_whole(text) else ())
    wrong = expected ^ set(guide.allowed_tokens().tolist())
    assert not wrong, (text, [(vocabulary.tokens[number], number in expected) for number in list(wrong)[:8]])


@pytest.mark.parametrize(("source", "pattern", "texts"), CASES.values(), ids=CASES)
def test_masks_match_partial_regexes(compiler, source, pattern, texts):
    for text in texts:
        check_mask(compiler.compile(*source), Partial(pattern), compiler.vocabulary, text.encode())


def test_masks_under_rules_match_reading_each_token(compiler, seeds):
    tags = {"type": "array", "items": {"type": "string", "maxLength": 12}, "uniqueItems": True}
    constraint = compiler.json_schema({"properties": {"tags": tags, "id": {"type": "integer"}}, "type": "object"})
    text = b'{"tags": ["a.", "b", "a.b"], "id": 12, "i": null}'
    for seed in seeds(1):
        for end in (text.index(b'b"]'), text.index(b'": null'), *random.Random(seed).sample(range(len(text)), 3)):
            check_mask(constraint, ByBytes(constraint), compiler.vocabulary, text[:end])


@pytest.mark.parametrize(
    ("items", "text"),
    [
        ({"type": "string"}, b'["st", "st'),
        ({"type": "string", "maxLength": 3}, b'["", "st", "'),
        ({"type": "array", "items": {"type": "string"}}, b'[["st"], ["st'),
        ({"type": "array", "items": {"type": "string"}, "maxItems": 1}, b'[["st"], ["st'),
        ({"type": "object"}, b'[{"st": 1}, {"st'),
    ],
)
def test_masks_where_a_string_could_end_as_a_repeat(compiler, items, text):
    constraint = compiler.json_schema({"type": "array", "items": items, "uniqueItems": True})
    check_mask(constraint, ByBytes(constraint), compiler.vocabulary, text)


def test_a_paragraph_of_ambiguous_emphasis_stays_within_the_limits(compiler):
    """Each mark may open or close, so the work of a mask grows with the square of their number."""
    rules = 'inline: TEXT | "*" inline+ "*" | "_" inline+ "_" | "`" TEXT "`"'
    guide = compiler.grammar(f"start: inline+\n{rules}\nTEXT: /[^*_`]+/").guide()
    for byte in b"a *b* c _d_ `e` *f _g_ h* " * 19:
        token = compiler.vocabulary.tokens.index(bytes([byte]))
        assert token in guide.allowed_tokens() and guide.advance(token)
