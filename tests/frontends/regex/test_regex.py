"""The regex front end, against Python's `re`, the `regex` package and jsonschema-rs."""

import itertools
import random
import re

import jsonschema_rs
import pytest
import regex

from oc_backend import ConstraintError, LimitError, Limits, MalformedError, UnsupportedError
from oc_backend.frontends.regex import parse, parse_ecma
from oc_backend.grammar import expr
from oc_backend.grammar.languages import examples, is_empty, matches

LIMITS = Limits()
ALPHABET = "aB-\n"
TEXTS = ["".join(chars) for size in range(5) for chars in itertools.product(ALPHABET, repeat=size)]
ATOMS = ["a", "a", "B", "b", "-", r"\n", ".", "aB", "[aB]", "[^a]", r"\w", r"\W", r"\s", r"[\S-]", "[A-a]"]
REPEATS = ["*", "+", "?", "*?", "+?", "{2}", "{0,2}", "{2,}", "{1,3}?", "{0}"]


def random_pattern(rng, ecma, depth=3):
    def part():
        return random_pattern(rng, ecma, depth - 1)

    kind = rng.randrange(12) if depth else 0
    if kind < 2:
        return rng.choice(ATOMS) + rng.choice(["", "", rng.choice(REPEATS)])
    if kind < 6:
        return part() + part() + rng.choice(["", part()])
    if kind == 6:
        return f"(?:{part()}|{rng.choice(['', part(), part()])})"
    if kind == 7:
        return f"({part()}){rng.choice(REPEATS)}"
    if kind == 8:
        return f"(?{rng.choice('=!')}{part()})"
    if kind == 9:
        return rng.choice([f"^{part()}", f"{part()}$", rf"\b{part()}", rf"{part()}\b", rf"a\B{part()}", "^", "$"])
    if kind == 10:
        return f"{part()}(?<{rng.choice('=!')}{rng.choice(ATOMS)})"
    if ecma:
        return f"(?:^{part()}|{part()}$)"
    return rng.choice([f"(?{rng.choice(['i', 's', 'm', 'is'])}:{part()})", rng.choice(ATOMS) + rng.choice("*+?") + "+"])


def random_expressions(seed, ecma, count=150):
    rng = random.Random(seed)
    for _ in range(count):
        pattern = "|".join(random_pattern(rng, ecma) for _ in range(rng.choice([1, 1, 2])))
        try:
            yield pattern, (parse_ecma if ecma else parse)(pattern, LIMITS)
        except UnsupportedError as error:
            assert "lookbehind" in str(error) or "possessive" in str(error)


def matching(expression):
    return [text for text in TEXTS if matches(expression, text, LIMITS)]


def in_python(pattern):
    """Python's plain `$` also matches before a last line break. Ours does so only under `(?m)`."""
    return re.compile(pattern.replace("$", r"(?:$(?!\n\Z)|(?=\n\Z)(?=\n^))"))


@pytest.mark.parametrize("seed", range(3))
def test_whole_matches_agree_with_re(seed):
    for pattern, expression in random_expressions(seed, ecma=False):
        assert matching(expression) == list(filter(in_python(pattern).fullmatch, TEXTS)), pattern


@pytest.mark.parametrize("seed", range(3))
def test_searches_and_their_complements_agree_with_re(seed):
    for pattern, expression in random_expressions(seed, ecma=True):
        search = in_python(pattern).search
        assert matching(expression) == list(filter(search, TEXTS)), pattern
        assert matching(expr.negate(expression)) == list(itertools.filterfalse(search, TEXTS)), pattern


@pytest.mark.parametrize("ecma", [False, True])
def test_emptiness_and_examples_agree_with_enumeration(ecma):
    alphabet = expr.repeat(expr.chars((ord(char), ord(char)) for char in ALPHABET))
    for pattern, expression in random_expressions(7, ecma):
        texts = matching(expression)
        for least, most in ((0, 4), (2, 2), (1, 3), (4, 4)):
            expected = {text for text in texts if least <= len(text) <= most}
            narrowed = expr.both(expression, alphabet)
            assert is_empty(narrowed, LIMITS, least, most) == (not expected), pattern
            assert set(examples(narrowed, 400, LIMITS, least, most)) == expected, pattern
            assert not expected or not is_empty(expression, LIMITS, least, most), pattern


PROBES = [*"aAkKsSzZ059_-]^[&~\\/ \t\n\r\v\0\b\x1f\x85\xa0éÉßαΩςжЖ٣晴\u017f\u212a\u2003\u2028\ufeff🐙", ""]


@pytest.mark.parametrize(
    "pattern",
    [
        r".", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"[^\s]", r"[\w-]", r"[\d\-a]", r"[a\]]", r"[+--]",
        r"\cJ", r"\x41", r"\u00e9", r"\p{L}", r"\P{Lu}", r"\p{Letter}", r"\p{Nd}", r"\p{Script=Greek}",
        r"[^\p{L}\d]", r"🐙", r"[🐀-🐿]", r"\/", r"\t", r"\v", r"[\b]",
    ],
)  # fmt: skip
def test_schema_classes_agree_with_jsonschema_rs(pattern):
    validator = jsonschema_rs.validator_for({"pattern": f"^{pattern}$"})
    expression = parse_ecma(f"^{pattern}$", LIMITS)
    assert [text for text in PROBES if matches(expression, text, LIMITS)] == list(filter(validator.is_valid, PROBES))


@pytest.mark.parametrize(
    "pattern",
    [
        r"\p{Greek}", r"\pL", r"\p{^Lu}", r"\p{sc=Han}", r"\p{Emoji}", r"(?u)\w", r"(?u)\d", r"(?u)\W",
        r"(?iu)k", r"(?iu)[^s]", r"(?i)é", r"(?i)[α-ω]", r"(?i)Ж", r"[]a]", r"[^]a]", r"[[:upper:]&&[A-K]]",
        r"[\p{L}--\p{Ll}]", r"[[a-z]~~[k-s]]", r"[\p{L}&&[^\p{Latin}]]", r"\N{OCTOPUS}", r"\U0001F419", r"\101",
        r"\0", r"(?s).", r"(?P<name>a)", r"(?<name>a)", r"a(?#note)", r"(?x)a#note", r"(?a)\s",
    ],
)  # fmt: skip
def test_classes_and_flags_agree_with_the_regex_package(pattern):
    oracle = regex.compile(f"(?V1-f){pattern}")
    expression = parse(pattern, LIMITS)
    assert [text for text in PROBES if matches(expression, text, LIMITS)] == list(filter(oracle.fullmatch, PROBES))


@pytest.mark.parametrize(
    ("read", "pattern", "accepted", "rejected"),
    [
        (parse, "[^Ѐ-ӿ]+", ["καλά 你好"], ["ok ж"]),
        (parse, "^(|v[0-9]+)$", ["", "v12"], ["v", "v1\n"]),
        (parse, r"\d\w", ["1a"], ["٣a", "1é"]),
        (parse, r"\x{1F419}\u{e9}\ud83d\udc19", ["🐙é🐙"], []),
        (parse, '{"a": x{,2}}', ['{"a": }', '{"a": xx}'], ['{"a": xxx}']),
        (parse, "(?x) a \\  b+ # note\n [ ]", ["a bb "], ["ab "]),
        (parse, r"\Aa(?i)b(?-i:c)\z", ["aBc"], ["Abc", "abC"]),
        (parse, "[[a]b]?[[]", ["ab[", "[b]["], ["a["]),
        (parse, "[[a][b]]?[[]", ["a[", "["], ["ab["]),
        (parse, "a{100000}b{0,3000000000}", ["a" * 100_000 + "b"], ["a" * 99_999]),
        (parse, r"(?=.*\d)(?=.*[A-Z])(?!.* ).{8,}", ["abcdefG1"], ["abcdefg1", "abcdeG1", "abc defG1"]),
        (parse, r"[a-z-]+(?<!-)", ["a-b"], ["a-"]),
        (parse_ecma, "^kg$|^lb$", ["kg", "lb"], ["kglb", "kg\n"]),
        (parse_ecma, "^[^]$|[]", ["\n"], ["", "ab"]),
        (parse_ecma, r"^\_\-a{b}$", ["_-a{b}"], []),
        (parse_ecma, r"(?<!no )way", ["way", "one way"], ["no way"]),
    ],
)
def test_syntax(read, pattern, accepted, rejected):
    expression = read(pattern, LIMITS)
    assert [text for text in accepted + rejected if matches(expression, text, LIMITS)] == accepted


@pytest.mark.parametrize(
    ("pattern", "kind", "message"),
    [
        (r"(a)\1", UnsupportedError, "column 4: backreferences"),
        (r"(?<x>a)\k<x>", UnsupportedError, "column 8: backreferences"),
        ("(?P<x>a)(?P=x)", UnsupportedError, "column 9: backreferences"),
        ("(?>a)", UnsupportedError, "atomic"),
        ("a(?R)", UnsupportedError, "recursion"),
        ("(ab)*+", UnsupportedError, "possessive"),
        ("a((?<=ab)c)", UnsupportedError, "column 3: this lookbehind"),
        ("a(b", MalformedError, "column 2: this ( is never closed"),
        ("a\nb)", MalformedError, "line 2, column 2: this ) closes nothing"),
        ("[a", MalformedError, "column 1: this [ is never closed"),
        ("*a", MalformedError, "nothing to repeat"),
        ("a**", MalformedError, "column 3: nothing to repeat"),
        ("a{3,2}", MalformedError, "backwards"),
        ("a{1, 2}", MalformedError, "dialects disagree"),
        ("[z-a]", MalformedError, "z-a runs backwards"),
        ("a\\", MalformedError, "ends in a backslash"),
        (r"\q", MalformedError, "unknown escape"),
        (r"\u12", MalformedError, "incomplete escape"),
        (r"\u{110000}", MalformedError, "past the last code point"),
        (r"\p{Klingon}", MalformedError, "unknown Unicode class"),
        ("(?z)", MalformedError, "unknown flag"),
        (b"a", MalformedError, "must be a string"),
        ("(" * 20_000 + ")" * 20_000, LimitError, "nesting"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_cause_and_place(pattern, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        parse(pattern, LIMITS)


def test_junk_is_parsed_or_refused():
    rng = random.Random(0)
    parts = [*r"\\\(())[[]]{}|^$.*+?-&~:<=!,#a1pPxuNb", "(?", "(?<", r"\p{", "[:", "(?i)", "(?x)", "\ud800", "ß"]
    parsed = 0
    for _ in range(10_000):
        pattern = "".join(rng.choices(parts, k=rng.randint(1, 9)))
        try:
            is_empty(rng.choice([parse, parse_ecma])(pattern, LIMITS), LIMITS)
            parsed += 1
        except ConstraintError as error:
            assert "column" in error.where, pattern
    assert parsed > 1000


HOSTILE = {
    "nested counts": "((((a{1,99}){2,99}b?){3,99}c?){4,99}){5,99}",
    "nested counts under a lookahead": "(?=a)((((a{1,99}){2,99}b?){3,99}c?){4,99}){5,99}$a?",
    "a window and its negation": "(?=.*a.{40}$)(?!.*a.{40}$).*",
    "spaces after a brace": "a{" + " " * 200_000,
    "many lookaheads": "".join(f"(?=.*{chr(0x100 + code)})" for code in range(60)) + ".*",
    "many optional parts": r"\b" + "a?" * 5000 + r"\b",
    "many boundaries": r"(?:\b|\B|a)" * 2000,
    "many large classes": r"[\p{L}\p{N}]" * 20_000,
    "many folded classes": "(?i)" + "[\0-\U0010ffff]" * 20_000,
    "many lookbehinds": "a" + "(?<=a)" * 20_000,
    "deep stars": "(a" * 199 + ")*b" * 199 + r"\b",
    "deep lookaheads": "(?=a?" * 199 + ")a?" * 199,
    "many alternatives": "|".join(f"w{number}" for number in range(100_000)),
}
CHEAP = {"nested counts", "spaces after a brace", "deep stars", "deep lookaheads", "many alternatives"}


@pytest.mark.parametrize("name", HOSTILE)
def test_costly_patterns_are_decided_or_refused_with_advice(name):
    if name in CHEAP:
        assert not is_empty(parse(HOSTILE[name], LIMITS), LIMITS)
        return
    with pytest.raises(LimitError) as caught:
        is_empty(parse(HOSTILE[name], LIMITS), LIMITS)
    assert caught.value.hint


def test_a_long_window_is_matched_lazily():
    expression = parse("(a|b)*a(a|b){30}", LIMITS)
    start = "".join(random.Random(0).choices("ab", k=4000))
    assert matches(expression, start + "a" + "b" * 30, LIMITS)
    assert not matches(expression, start + "b" + "a" * 30, LIMITS)


@pytest.mark.parametrize("pattern", ["[[:alpha:]]+", "^[a[:^digit:]]$"])
def test_a_posix_class_in_a_schema_is_refused(pattern):
    with pytest.raises(UnsupportedError, match=r"\[:.*:\] as a POSIX class"):
        parse_ecma(pattern, LIMITS)


@pytest.mark.parametrize("pattern", ["(?<=^|-)a", "(?<!^|-)a", "[a-]*(?<=^|a-)B$", "B|(?<=-|^a)a", "(?<=^a)B"])
def test_a_lookbehind_may_start_at_the_start(pattern):
    search = regex.compile(pattern.replace("$", r"\Z")).search
    assert matching(parse_ecma(pattern, LIMITS)) == list(filter(search, TEXTS))
