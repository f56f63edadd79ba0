"""Costly constraints are refused by a named limit, and large ordinary ones work. `make bench` times them."""

import json
import threading
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor

import hostile
import large
import pytest
from reference import check_texts, vocabulary_of, words_over

import oc_backend as oc

REFUSED = {
    "nested_regex": "nesting",
    "nested_grammar": "nesting",
    "many_any_ofs": "compile_work",
    "overlapping_one_of": "compile_work",
    "idle_cycle": "refers to itself",
    "negated_twin": "no value",
    "repeats_under_a_lookahead": "automaton_states",
    "near_twin": "automaton_states",
    "many_costly_patterns": "compile_work",
    "many_costly_terminals": "compile_work",
    "billion_unique_items": "compile_work",
    "billion_contained": "compile_work",
}


@pytest.mark.parametrize("make", hostile.ALL)
def test_costly_constraints(compiler, make):
    if make.__name__ in REFUSED:
        with pytest.raises(oc.ConstraintError, match=REFUSED[make.__name__]):
            compiler.compile(*make())
        return
    guide = compiler.compile(*make()).guide()
    for _ in range(20):
        assert guide.advance(int(guide.allowed_tokens()[-1]))


@pytest.mark.parametrize("make", large.ALL)
def test_large_constraints_and_outputs(compiler, make):
    kind, spec, text = make(1)
    guide, bitmask = compiler.compile(kind, spec).guide(), oc.allocate_bitmask(1, 257)
    for byte in text.encode():
        guide.fill_bitmask(bitmask, 0)
        assert bitmask[0, byte >> 5] >> (byte & 31) & 1 and guide.advance(byte)
    assert guide.is_accepting()


@pytest.mark.parametrize(
    ("limit", "kind", "spec", "text"),
    [
        ({"memory_bytes": 500}, "json_schema", {"uniqueItems": True}, str(list(range(100)))),
        ({"chart_items": 40}, "grammar", 'root ::= root root | "a" | "(" root ")"', "a" * 60),
        ({"readings": 3}, "grammar", 'root ::= root root | [a-z]+ "." | "a" | "(" root ")"', "a" * 60),
        ({"step_work": 16}, "json_schema", {"items": {"enum": ["abc", "abd"]}, "uniqueItems": True}, '["abc","abd"]'),
    ],
)
def test_a_run_time_limit_is_a_transaction(byte_vocabulary, limit, kind, spec, text):
    constraint = oc.Compiler(byte_vocabulary, limits=oc.Limits(**limit)).compile(kind, spec)
    counts = []
    for _ in ("cold", "warm"):
        guide = constraint.guide()
        while guide.advance(text.encode()[guide.token_count]):
            pass
        assert isinstance(guide.error, oc.LimitError) and next(iter(limit)) in str(guide.error)
        assert guide.allowed_tokens().tolist() == [256] and not guide.advance(256)
        counts.append(guide.token_count)
    assert counts[0] == counts[1] > 0
    recognizer = constraint.recognizer()
    with pytest.raises(oc.LimitError):
        recognizer.advance(text[: counts[0] + 1])
    assert recognizer.advance(text[:1]) != "rejected"


@pytest.mark.parametrize(
    "rules",
    [
        'root ::= a root | a a root | "(" root ")" | "."',
        'root ::= a root | a other | "(" root ")" | "."\nother ::= root | a other',
    ],
)
def test_ending_an_ambiguous_right_recursion_takes_constant_work(rules):
    rules += '\na ::= "a" n n\nn ::= "" | "[" n "]"'  # A run of plain letters would become one lexeme.
    constraint = oc.Compiler(limits=oc.Limits(step_work=600, chart_items=100)).grammar(rules)
    assert constraint.tier == "earley"
    assert constraint.recognizer().advance("(" + "a" * 5000 + ".)") == "accepting"


def test_compile_limits_charge_the_same_warm_or_cold():
    schema = {"type": "string", "pattern": "a.{8}$", "not": {"pattern": "b"}}
    check_texts(oc.Compiler().json_schema(schema), accept=['"aaaaaaaaa"'])
    with pytest.raises(oc.LimitError, match="automaton_states"):
        oc.Compiler(limits=oc.Limits(automaton_states=100)).json_schema(schema)


def test_sizes_and_depths():
    compiler = oc.Compiler(limits=oc.Limits(input_bytes=50))
    for kind, spec in [("regex", "a" * 51), ("choice", ["a"] * 50), ("json_schema", {"title": "a" * 50})]:
        with pytest.raises(oc.LimitError, match="input_bytes"):
            compiler.compile(kind, spec)
    for spec in (
        '{"not":' * 100_000,
        '{"not":' * 900 + "{}" + "}" * 900,
        '{"const":' + "[" * 900 + "]" * 900 + ',"not":{}}',
    ):
        with pytest.raises(oc.ConstraintError):
            oc.Compiler().json_schema(spec)


@pytest.mark.parametrize(
    ("limit", "kind", "spec"),
    [
        ({"step_work": 20_000}, "regex", "[ab]*a" + "[ab]" * 12),
        ({"table_work": 20_000}, "regex", "[ab]*a" + "[ab]" * 12),
        ({"step_work": 3_000}, "grammar", 'root ::= a\na ::= b | a a | "(" a ")" | "a"\nb ::= a | "b" b'),
    ],
)
def test_a_masks_limits_fire_at_the_same_token_warm_or_cold(limit, kind, spec):
    vocabulary = vocabulary_of([b"a", b"b", *(b"a" + word for word in words_over(b"ab", 8 if kind == "regex" else 1))])
    spec = "b{5}" * (kind == "regex") + spec
    compiler, counts = oc.Compiler(vocabulary, limits=oc.Limits(**limit)), []
    for text in ([2] * 60, [2] * 5 + [1, 2] * 30, [2] * 60):
        guide = compiler.compile(kind, spec).guide()
        while guide.allowed_tokens().tolist() != [0]:
            assert guide.advance(text[guide.token_count]) or guide.error
        assert next(iter(limit)) in str(guide.error)
        counts.append(guide.token_count)
    assert counts[0] == counts[2] > 0


def test_reading_a_token_pays_for_its_derivatives_warm_or_cold():
    compiler = oc.Compiler(vocabulary_of([b"a", b"a" * 40]), limits=oc.Limits(step_work=20_000))
    constraint = compiler.regex("([a-z]{20,23}|[a-z]{2,200}[0-9]|a){20,200}")
    for _ in range(2):
        at_once, by_bytes = constraint.guide(), constraint.guide()
        assert not at_once.advance(2) and "step_work" in str(at_once.error)
        assert all(by_bytes.advance(1) for _ in range(40))


def test_a_token_pays_once_for_a_state_that_it_stays_in():
    vocabulary = vocabulary_of([b"-", b"-" * 500])
    overlapping = "|".join(f"[{chr(0x100 + i)}-{chr(0x200 + i)}]{i}" for i in range(40))

    def takes(token, work):
        return (
            oc.Compiler(vocabulary, limits=oc.Limits(step_work=work))
            .regex(f"(-|{overlapping})*")
            .guide()
            .advance(token)
        )

    assert not takes(1, 1000)
    assert takes(2, 20_000)


@pytest.mark.parametrize("order", ["flexible", "any"])
def test_unique_items_with_many_fixed_fields_need_no_limit(compiler, order):
    items = [{"name": name, **{f"f{i}": i for i in range(20)}} for name in "abc"]
    properties = {key: {"const": value} for key, value in items[0].items()} | {"name": {"enum": list("abc")}}
    item = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    guide = compiler.json_schema({"type": "array", "items": item, "uniqueItems": True}, property_order=order).guide()
    for byte in json.dumps(items).encode()[:-1]:
        assert byte in guide.allowed_tokens() and guide.advance(byte)
    assert not guide.advance(ord(",")) and guide.advance(ord("]"))


def test_deeply_nested_repeats_are_freed_on_a_small_stack():
    text = f'root ::= "x" | a\nunused ::= a{"{1,2}" * 100_000}\na ::= "(" a ")" | "x"'
    usual = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(oc.Compiler().grammar, text).result().recognizer().advance("(x)") == "accepting"
    finally:
        threading.stack_size(usual)


def test_a_masks_tables_and_its_other_work_share_one_limit():
    vocabulary = vocabulary_of([b"a", b"b", *(b"a" + word for word in words_over(b"ab", 8))])

    def least(name, **others):
        """The lowest such limit under which the first mask is made."""

        def is_enough(work):
            guide = oc.Compiler(vocabulary, limits=oc.Limits(**others, **{name: work})).grammar(rules).guide()
            guide.allowed_tokens()
            return guide.error is None

        return bisect_left(range(1 << 21), True, key=is_enough)

    rules = 'root ::= root root | "(" root ")" | [ab]* "a" [ab] [ab] [ab]'
    for_tables = least("table_work")
    for_either = least("step_work")
    assert max(for_tables, for_either) < least("table_work", step_work=for_either) <= for_tables + for_either
