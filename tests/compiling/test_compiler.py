"""The cache, generations of tables, options, and compiling in another process."""

import enum
import gc
import json
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import hostile
import pytest
from reference import check_texts, slices_of, vocabulary_of

import oc_backend as oc
from oc_backend.compiling import isolation, sources

RECORD = {"type": "object", "properties": {"a": {"type": "null"}, "b": {"type": "null"}}}


def test_equal_requests_share_a_constraint(compiler):
    assert compiler.json_schema(RECORD) is compiler.json_schema(dict(RECORD))
    assert compiler.json_schema(RECORD) is not compiler.json_schema(RECORD, whitespace="compact")
    assert compiler.regex("true") is not compiler.json_schema("true")
    assert (compiler.stats()["hits"], compiler.stats()["misses"]) == (2, 4)


def test_the_least_recently_used_goes_first(byte_vocabulary):
    compiler = oc.Compiler(byte_vocabulary, cache_bytes=20_000)
    kept, dropped = compiler.regex("kept"), weakref.ref(compiler.regex("dropped"))
    for index in range(100):
        compiler.regex(f"x{index}")
        assert compiler.regex("kept") is kept
    assert dropped() is None
    assert compiler.stats()["cache_bytes"] <= 20_000 and compiler.stats()["evictions"] > 80


@pytest.mark.parametrize("pattern", ["a", "("])
def test_concurrent_requests_share_one_compile(compiler, monkeypatch, pattern):
    calls, lower = [], sources.lower

    def slow(*arguments):
        calls.append(arguments)
        while compiler.stats()["hits"] < 5:
            threading.Event().wait(0.01)
        return lower(*arguments)

    monkeypatch.setattr(sources, "lower", slow)
    with ThreadPoolExecutor(6) as threads:
        futures = [threads.submit(compiler.regex, pattern) for _ in range(6)]
    assert len(calls) == 1
    assert {type(future.exception() or future.result()) for future in futures} == {
        oc.Constraint if pattern == "a" else oc.MalformedError
    }


def test_guides_outlive_evictions_on_several_threads():
    vocabulary = vocabulary_of(slices_of([b'{"k0123456789":["ab", "abab","b"],\n "x":null}'], random.Random(0), 300))
    small = oc.Compiler(vocabulary, limits=oc.Limits(cache_bytes=30_000, table_bytes=100_000))

    def work(seed):
        rng, fresh, pairs = random.Random(seed), oc.Compiler(vocabulary), []
        for _ in range(150):
            items = {"type": "string", "pattern": f"^(ab){{0,{rng.randint(1, 40)}}}b?$"}
            schema = {"type": "object", "properties": {f"k{rng.randrange(9)}": {"items": items, "uniqueItems": True}}}
            pairs = [*pairs[-5:], [each.json_schema(schema).guide() for each in (small, fresh)]]
            for ours, theirs in pairs:
                allowed = theirs.allowed_tokens().tolist()
                assert ours.allowed_tokens().tolist() == allowed
                token = rng.choice(allowed)
                assert ours.advance(token) == theirs.advance(token)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(3)))
    assert small.stats()["table_renewals"] > 5 and small.stats()["evictions"] > 5


def test_a_long_output_leaves_full_tables_behind():
    vocabulary = vocabulary_of([f"{number:b}".encode() for number in range(2, 1024)] + [b"0", b"1"])
    compiler = oc.Compiler(vocabulary, limits=oc.Limits(table_bytes=1 << 20))
    guide, rng, text = compiler.regex("[01]*1" + "[01]" * 30).guide(), random.Random(0), b""
    for _ in range(150):
        token = int(rng.choice(guide.allowed_tokens()[1:]))
        text += vocabulary.tokens[token]
        assert guide.advance(token)
        assert guide.is_accepting() == (text[-31:-30] == b"1" and len(text) > 30)
    assert compiler.stats()["table_renewals"] > 0
    guide.rollback(150)


@pytest.mark.parametrize("rolls_back", [False, True])
def test_no_one_step_reads_a_long_output_again(rolls_back):
    words = [f"{number:b}".encode() for number in range(1024)]
    vocabulary = vocabulary_of([b"x" * 1000, *words])
    long = vocabulary.tokens.index(b"x" * 1000)
    compiler = oc.Compiler(vocabulary, limits=oc.Limits(table_bytes=1 << 20))
    moving, staying = (each.regex("(x{3000}1?)*").guide() for each in (compiler, oc.Compiler(vocabulary)))
    hog, rng = compiler.regex("[01]*1" + "[01]" * 30).guide(), random.Random(0)
    old_tables = weakref.ref(compiler._generations.current().tables)
    for _ in range(200):
        assert moving.advance(long) and staying.advance(long)
    while not compiler.stats()["table_renewals"]:
        assert hog.advance(rng.choice(hog.allowed_tokens()[1:]))
    del hog
    steps = 0
    while old_tables() is not None:
        assert moving.allowed_tokens().tolist() == staying.allowed_tokens().tolist()
        assert moving.advance(long) and staying.advance(long)
        steps += 1
        if rolls_back and steps == 5:
            moving.rollback(151)
            staying.rollback(151)
        assert steps < 20
    assert steps > 5 and moving.token_count == staying.token_count
    assert moving.allowed_tokens().tolist() == staying.allowed_tokens().tolist()


def test_a_renewal_frees_its_programs_a_few_at_a_time(byte_vocabulary):
    compiler = oc.Compiler(byte_vocabulary, limits=oc.Limits(table_bytes=4 << 20))
    old_tables, count = weakref.ref(compiler._generations.current().tables), 0
    while not compiler.stats()["table_renewals"]:
        compiler.choice([str(count := count + 1)])
    assert count > 100 and old_tables() is not None
    for number in range(count // 10):
        compiler.choice([f"new {number}"])
    assert old_tables() is None


def test_a_cached_constraint_gives_the_cycle_collector_little_to_visit(compiler):
    def tracked():
        gc.collect()
        return len(gc.get_objects())

    before = tracked()
    for number in range(100):
        compiler.json_schema({"properties": {f"k{number}": RECORD, "list": {"items": RECORD}}})
    assert tracked() - before < 100


def test_a_dropped_compiler_frees_its_constraints(byte_vocabulary):
    constraint = weakref.ref(oc.Compiler(byte_vocabulary).json_schema(RECORD))
    gc.collect()
    assert constraint() is None


def test_options_by_default_by_call_and_in_the_schema():
    text = '{"b":null,"a":null}'
    check_texts(oc.Compiler(property_order="declared").json_schema(RECORD), reject=[text])
    check_texts(oc.Compiler(property_order="any").json_schema(RECORD), accept=[text])
    check_texts(oc.Compiler().json_schema(RECORD, property_order="any"), accept=[text])
    for schema in (
        {**RECORD, "x-oc": {"property_order": "any"}},
        json.dumps({**RECORD, "x-oc": {"property_order": "any"}}),
    ):
        check_texts(oc.Compiler().json_schema(schema, property_order="declared"), accept=[text])


@pytest.mark.parametrize(
    "settings",
    [{"limits": {}}, {"whitespace": "x"}, {"whitespace": 1}, {"property_order": "sorted"}, {"style": "gemma"}, []],
)
def test_bad_settings_are_refused(compiler, settings):
    with pytest.raises(oc.MalformedError):
        compiler.json_schema({"x-oc": settings})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_schema_as_bytes(compiler, encoding):
    check_texts(compiler.json_schema('{"const": "é"}'.encode(encoding)), accept=['"é"'])


def test_isolation_gives_the_same_results(byte_vocabulary):
    compiler = oc.Compiler(byte_vocabulary, isolate=True)
    large = {"type": "object", "properties": {f"k{index}": {"maxLength": index} for index in range(3000)}}
    check_texts(compiler.json_schema(large), accept=['{"k2":"ab"}'], dead=['{"k2":"abc'])
    with pytest.raises(oc.LimitError, match="automaton_states = 50,000"):
        compiler.compile(*hostile.near_twin())


def test_an_abandoned_compile_stops(byte_vocabulary):
    answers = iter([True, True])
    token = isolation.is_wanted.set(lambda: next(answers, False))
    with pytest.raises(isolation.Abandoned):
        oc.Compiler(byte_vocabulary, isolate=True).compile(*hostile.many_any_ofs())
    isolation.is_wanted.reset(token)


def test_subclasses_of_str_are_taken_as_their_text():
    texts = {"schema": '{"type": "array"}', "regex": "a+", "grammar": 'root ::= "a"', "gap": "[ ]?", "order": "any"}
    given = enum.Enum("Given", texts, type=str)
    compiler = oc.Compiler(whitespace=given.gap, property_order=given.order)
    assert compiler.json_schema(given.schema).recognizer().advance("[ 1]") == "accepting"
    assert compiler.regex(given.regex).recognizer().advance("aa") == "accepting"
    assert compiler.grammar(given.grammar).recognizer().advance("a") == "accepting"


def test_settings_are_found_under_escapes():
    for name in ("x-oc", "\\u0078-oc", "x\\u002Doc", "x-o\\u0063"):
        schema = f'{{"type": "array", "title": "\\u00e9", "{name}": {{"whitespace": "compact"}}}}'
        assert oc.Compiler().json_schema(schema).recognizer().advance("[ ") == "rejected"
