"""Every way through a guide with a budget ends, valid, in time; and little is taken away that would have fitted."""

import json
import random

import finite
import jsonschema_rs
import pytest
from reference import EOS, on_every_machine, slices_of, verdict, vocabulary_of, words_over
from test_lexemes import constraint_of
from test_rules_exact import any_order, arrays, keys, relations, unions

import oc_backend as oc
from oc_backend.frontends import regex
from oc_backend.grammar.terminals import Pattern, Terminal

BYTES = [bytes([byte]) for byte in range(256)]
TAG = {"type": "tag", "begin": "<f>", "end": "</f>"}
TAG["content"] = {"type": "json_schema", "json_schema": {"type": "object", "required": ["a", "b"]}}
TREE = {"properties": {"id": {"type": "integer"}, "kids": {"items": {"$ref": "#"}, "type": "array", "minItems": 2}}}
SOURCES = [
    ("regex", r"(ab|c{7})+\d{3}(é|日本)"),
    ("regex", r"(?=.*z)[a-z]{5,9}@[a-z]+\.com"),
    ("choice", ["a", "abababababab", "abc"]),
    ("grammar", 'root ::= "(" root ")" root | "[" root "," root "]" | "ab"'),
    ("grammar", 'root ::= root "+" root | "(" root ")" | [0-9]+ | "a" root "aaa"'),
    ("grammar", 'start: NUM NUM WORD ("," start)? WORD\nNUM: /[0-9]+/\nWORD: /[a-z][a-z0-9]*/\n%ignore " "'),
    ("grammar", 'start: "(" Q ")" | "(" start start ")"\nQ: %regex {"substring_words": "ab abc cab"}'),
    ("structural_tag", {"format": {"type": "triggered_tags", "triggers": ["<f"], "tags": [TAG], "at_least_one": True}}),
    ("json_schema", {"type": "object", "required": ["id"], **TREE}),
    ("json_schema", {"type": "array", "items": {"type": "string", "minLength": 2}, "minItems": 4, "uniqueItems": True}),
    ("json_schema", {"type": "array", "items": {"type": "integer"}, "minItems": 12, "uniqueItems": True}),
    ("json_schema", {"type": "array", "contains": {"const": "abc"}, "minContains": 2, "minItems": 3}),
    ("json_schema", {"type": "object", "minProperties": 3}),
    ("json_schema", {"type": "string", "minLength": 30}),
    ("json_schema", {"type": "object", "dependentRequired": {"a": ["bbbbbb", "c"]}, "properties": {"a": {}}}),
]
TEXT = b'{"id": 12, "kids": [{"id":0}], "a": "abc","b":null}<f></f>((ab)ab) 1+2 cccccccab zz@a.com ["ab","ba"]'


def ramble(guide, vocabulary, budget, rng):
    """Stop only when nothing else is allowed, roll back and fork on the way, and return the text."""
    history = []
    while not guide.is_finished():
        allowed = guide.allowed_tokens().tolist()
        assert guide.error is None and len(history) < budget, (guide.error, [vocabulary.tokens[t] for t in history])
        probe = rng.randrange(vocabulary.size)
        assert guide.validate([probe]) == (probe in allowed)
        if history and rng.random() < 0.04:
            guide = guide.fork()
            guide.rollback(1)
            history.pop()
            continue
        short = [token for token in allowed if token != EOS and vocabulary.tokens[token][0] in b'{[(",ab1<']
        history.append(
            rng.choice(short * (rng.random() < 0.6) or [token for token in allowed if token != EOS] or [EOS])
        )
        assert guide.advance(history[-1])
    return b"".join(vocabulary.tokens[token] for token in history[:-1])


@pytest.mark.parametrize("lacks", [b"", b"0(a,"])
@pytest.mark.parametrize(("kind", "spec"), SOURCES)
def test_every_walk_ends_in_time(seeds, kind, spec, lacks):
    pairs = [bytes(pair) for byte in lacks for other in range(32, 127) for pair in ((byte, other), (other, byte))]
    tokens = {*BYTES, *slices_of([TEXT], random.Random(0), 200, 5), *pairs} - {bytes([byte]) for byte in lacks}
    vocabulary = vocabulary_of(sorted(tokens))
    constraint = oc.Compiler(vocabulary).compile(kind, spec)
    if lacks and spec == ["a", "abababababab", "abc"]:
        with pytest.raises(oc.LimitError, match="no ending is known"):
            constraint.guide(budget=100)
        return
    for forced in on_every_machine(constraint)[:3]:
        least = forced.guide().least_budget()
        with pytest.raises(oc.LimitError, match=f"at least {least} tokens"):
            forced.guide(budget=least - 1)
        for seed in seeds(3):
            rng = random.Random(seed)
            budget = least + rng.choice([0, 3, 10, 25])
            text = ramble(forced.guide(budget=budget), vocabulary, budget, rng)
            assert verdict(constraint, text) == "accepting", text
            assert kind != "json_schema" or jsonschema_rs.is_valid(spec, json.loads(text))


@pytest.mark.parametrize("make", [arrays, keys, any_order, unions, relations])
def test_rules_and_budgets(seeds, make):
    walked = 0
    for seed in seeds(40):
        rng = random.Random(seed)
        try:
            schema, candidates, arguments = make(rng)
            texts = [finite.dump(each) for each in finite.valid(schema, candidates)]
            vocabulary = vocabulary_of(sorted({*BYTES, *slices_of(texts, rng, 60)}))
            constraint = oc.Compiler(vocabulary, whitespace="compact").json_schema(schema, **arguments)
        except (finite.TooLarge, oc.UnsatisfiableError, oc.UnsupportedError):
            continue
        for forced in on_every_machine(constraint)[:3]:
            budget = forced.guide().least_budget() + rng.randrange(12)
            text = ramble(forced.guide(budget=budget), vocabulary, budget, rng)
            assert jsonschema_rs.is_valid(schema, json.loads(text)) and verdict(constraint, text) == "accepting", seed
        walked += 1
    assert walked > len(seeds(40)) // 3


def test_a_budget_takes_away_only_what_does_not_fit(compiler):
    schema = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": ["null", "array"]}}}
    constraint = compiler.json_schema({**schema, "required": ["a", "b"], "additionalProperties": False})
    guide = constraint.guide(budget=24)
    assert all(map(guide.advance, b'{"a":"')) and not guide.hurried
    assert guide.validate(b"x" * 20) == 24 - len('{"a":"","b":null}') - 1
    assert all(map(guide.advance, b"xxxxxx")) and guide.hurried
    assert guide.explain(ord("x")).rule == "budget"
    assert guide.validate([*b'","b":null}', 256]) == 12 and guide.validate([*b'","b":[]}', 256]) == 10
    guide.rollback(6)
    assert not guide.hurried


def test_a_far_budget_changes_no_mask(compiler):
    constraint = compiler.json_schema({"type": "object", "required": ["id"], **TREE})
    free, far = constraint.guide(), constraint.guide(budget=100_000)
    for byte in b'{"id": 1, "kids": [{"id": 2}, {"id": 3, "x": [[{}]]}]}':
        assert far.allowed_tokens().tolist() == free.allowed_tokens().tolist()
        assert far.advance(byte) and free.advance(byte)
    assert not far.hurried


def test_a_budget_can_be_set_on_the_way_and_binds_drafts(compiler):
    guide = compiler.regex("a+bc").guide()
    assert guide.advance(ord("a")) and guide.least_budget() == 3
    guide.set_budget(4)
    bitmask = oc.allocate_bitmask(3, 257)
    oc.fill_bitmasks([guide], bitmask, [list(b"aa")])
    assert bitmask[:, ord("a") // 32].tolist() == [0b110, 0b100, -1] and not guide.hurried


@pytest.mark.parametrize("most", [1, 2, 3])
def test_a_token_limit_counts_each_token_that_holds_a_byte_of_its_part(most):
    vocabulary = vocabulary_of(words_over(b"ab!", 2))
    part = Pattern(regex.parse("a*b", oc.Limits()))
    constraint = constraint_of(
        vocabulary, lambda g: [[g.words(["!"]), g.add(Terminal(part, most_tokens=most)), g.words(["!"])]]
    )

    def outputs(guide, tokens):
        for token in guide.allowed_tokens().tolist():
            assert guide.advance(token) and not guide.hurried
            yield from [tokens] if token == EOS else outputs(guide, (*tokens, vocabulary.tokens[token]))
            guide.rollback(1)

    def cuts(text):
        return [(text[:n], *rest) for n in (1, 2) if n <= len(text) for rest in cuts(text[n:])] if text else [()]

    every = [cut for count in range(2 * most) for cut in cuts(b"!" + b"a" * count + b"b!")]
    assert set(outputs(constraint.guide(), ())) == {cut for cut in every if sum(each != b"!" for each in cut) <= most}
    assert verdict(constraint, "!" + "a" * 20 + "b!") == "accepting"


def test_a_token_limit_that_nothing_fits_is_refused():
    part = Terminal(Pattern(regex.parse("a{5}", oc.Limits())), most_tokens=2)
    with pytest.raises(oc.LimitError, match="at least 3"):
        constraint_of(vocabulary_of([b"a", b"aa"]), lambda g: [[g.add(part)]])


def test_merged_readings_keep_the_ending_that_let_a_token_in():
    vocabulary = vocabulary_of([*BYTES, b"international", b"a,"])
    rules = 'root ::= p s "international" | q s "qzxj"\np ::= [ab] | "(" p ")"\nq ::= [ac] | "[" q "]"\n'
    guide = oc.Compiler(vocabulary).grammar(rules + 's ::= "," | "<" s ">"').guide(budget=6)
    assert all(guide.advance(byte + 1) for byte in b"a<,>")
    assert [vocabulary.tokens[token] for token in guide.allowed_tokens()] == [b"international"]


def test_a_rollback_past_where_the_budget_was_set():
    guide = oc.Compiler(vocabulary_of([*BYTES, b"international"])).regex("qzxj|international").guide()
    assert guide.advance(257)
    guide.set_budget(1)
    guide.rollback(1)
    assert guide.allowed_tokens().tolist() == [257]


@pytest.mark.parametrize("budget", [0, -1, -(10**30)])
def test_a_budget_below_one_is_refused(compiler, budget):
    with pytest.raises(oc.LimitError, match="at least 2 tokens"):
        compiler.regex("a").guide(budget=budget)


def test_a_long_list_of_unique_words_loses_none_that_fit():
    words = words_over(b"abcdefghijklmnopqrst", 3)[420:]
    vocabulary = vocabulary_of([*BYTES, *words])
    schema = {"type": "array", "items": {"enum": [word.decode() for word in words]}, "uniqueItems": True}
    guides = [oc.Compiler(vocabulary).json_schema(schema).guide(budget=budget) for budget in (None, 60)]
    assert all(guide.advance(byte + 1) for guide in guides for byte in b'["aaa","')
    assert guides[0].allowed_tokens().tolist() == guides[1].allowed_tokens().tolist()


def test_a_costly_declared_key_does_not_pass_for_an_undeclared_one():
    vocabulary = vocabulary_of([*BYTES, b'a":', b'":'])
    schema = {"type": "object", "properties": {"a": {"const": "x" * 50}}}
    guide = oc.Compiler(vocabulary).json_schema(schema).guide(budget=20)
    assert all(guide.advance(byte + 1) for byte in b'{"')
    assert [guide.validate(tokens) for tokens in ([257], [ord("a") + 1, 258], [ord("b") + 1, 258])] == [0, 1, 2]
