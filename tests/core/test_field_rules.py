"""Rules on a field over open domains: sets, rankings, where rules may stand, budgets, and the errors."""

import json
import random

import finite
import pytest
from field_rules import IMPORTS, Maker, obeys, record, under, wander
from pydantic import BaseModel, Field
from reference import ByBytes, check_texts, compare, on_every_machine, slices_of, vocabulary_of
from test_budgets import BYTES, ramble

import oc_backend as oc

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ID, REFERENCE = under(STRING, defines="node"), under(STRING, refersTo="node")


def listed(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def graph(kind, **edges):
    edge = record(a=under(kind, refersTo="node"), b=under(kind, refersTo="node", notEqual="a"))
    nodes = under(listed(record(id=under(kind, defines="node"))), uniqueBy="id")
    return record(nodes=nodes, edges=listed(edge, **edges))


RANKING = under(listed(record(why=STRING, id=under(STRING, refersTo="node")), minItems=2), uniqueBy="id")
TASK = record(needs=listed(REFERENCE, uniqueItems=True), id=ID)
OPEN = [
    graph(STRING),
    graph(INTEGER, minItems=1, uniqueItems=True),
    graph({"type": "number"}, minItems=2),
    record(options=listed(ID), ranking=RANKING),
    under(listed(TASK, minItems=2), uniqueBy="id"),
    record(a=listed(ID), b=listed(under({**STRING, "maxLength": 1}, refersTo="node"), minItems=2, uniqueItems=True)),
    under(listed(record(id=under(STRING, memberOf="p"), why=under(STRING, quoteOf="doc")), minItems=3), uniqueBy="id"),
    under(listed(record(id={**INTEGER, "minimum": 0, "maximum": 999_999}), minItems=4), uniqueBy="id"),
    listed(under(STRING, notMemberOf="q"), minItems=2),
    record(a=INTEGER, b=under(INTEGER, greaterThan="a"), c=under({"type": "number"}, atLeast="b")),
]
TEXT = b'{"nodes": [{"id": "a"}, {"id":"ab"},{"id":12},{"id":1}], "edges":[{"a":"a","b":"ab"},{"a":1, "b": 12}]}'
TEXT += b'{"options":["a","b"],"ranking":[{"why":"","id":"a"},{"why":"x","id":"b"}]}[{"needs":["a"],"id":"b"}]'


@pytest.mark.parametrize("schema", OPEN, ids=range(len(OPEN)))
def test_masks_agree_with_the_reader(seeds, schema):
    for seed in seeds(3):
        rng = random.Random(seed)
        vocabulary = vocabulary_of(slices_of([TEXT, b"cz"], rng, 300, 16))
        constraint = oc.Compiler(vocabulary, whitespace=" ?").json_schema(schema, imports={"data": IMPORTS})
        compare(on_every_machine(constraint)[:2], ByBytes(constraint), vocabulary, rng, steps=60)


@pytest.mark.parametrize("schema", OPEN, ids=range(len(OPEN)))
def test_every_walk_with_a_budget_ends_valid(seeds, schema):
    vocabulary = vocabulary_of(sorted({*BYTES, *slices_of([TEXT], random.Random(0), 200, 5)}))
    constraint = oc.Compiler(vocabulary).json_schema(schema, imports={"data": IMPORTS})
    for seed in seeds(4):
        budget = constraint.guide().least_budget() + 12 * seed
        value = json.loads(ramble(constraint.guide(budget=budget), vocabulary, budget, random.Random(seed)))
        assert finite.valid(schema, [value]) and obeys(schema, value), value


def test_a_long_ranking_is_not_hurried_while_there_is_room(byte_vocabulary):
    names = [f"candidate {number}" for number in range(60)]
    schema = under(listed(record(id=under(STRING, memberOf="c"), why=STRING), minItems=60), uniqueBy="id")
    text = json.dumps([{"id": name, "why": "It is good."} for name in reversed(names)]).encode()
    guide = (
        oc.Compiler(byte_vocabulary).json_schema(schema, imports={"data": {"c": names}}).guide(budget=len(text) + 500)
    )
    assert all(map(guide.advance, text)) and guide.is_accepting() and not guide.hurried


def test_budgets_on_random_schemas(seeds):
    vocabulary = vocabulary_of(sorted({*BYTES, *slices_of([TEXT], random.Random(0), 100, 5)}))
    compiler, walked = oc.Compiler(vocabulary), 0
    for seed in seeds(60):
        rng = random.Random(seed)
        try:
            schema, _ = Maker(rng).whole()
            constraint = compiler.json_schema(schema, imports={"data": IMPORTS})
        except (finite.TooLarge, oc.UnsatisfiableError, oc.UnsupportedError):
            continue
        budget = constraint.guide().least_budget() + rng.choice([0, 5, 20])
        value = json.loads(ramble(constraint.guide(budget=budget), vocabulary, budget, rng))
        assert finite.valid(schema, [value]) and obeys(schema, value), (seed, value)
        walked += 1
    assert walked > len(seeds(60)) / 2


def test_rules_travel_with_pydantic_models(compiler):
    class Line(BaseModel):
        sku: str | None = Field(json_schema_extra={"x-oc": {"memberOf": "skus"}})

    class Order(BaseModel):
        lines: list[Line] = Field(json_schema_extra={"x-oc": {"uniqueBy": "sku"}})

    class Batch(BaseModel):
        orders: list[Order]

    def text(*orders):
        return json.dumps({"orders": [{"lines": [{"sku": sku} for sku in skus]} for skus in orders]})

    constraint = compiler.json_schema(Batch, imports={"data": {"skus": ["A", "B"]}})
    check_texts(constraint, [text(["A", None, "B", None], ["A"])], [text(["A", "A"]), text(["C"])])
    check_texts(constraint, dead=[text(["A", "B", "A"]).removesuffix('A"}]}]}')])


def test_a_new_list_for_a_ranking_compiles_nothing(compiler):
    schema = under(listed(record(id=under(STRING, memberOf="c")), minItems=2), uniqueBy="id")
    two, three = (compiler.json_schema(schema, imports={"data": {"c": list(ids)}}) for ids in ("ab", "xyz"))
    assert compiler.stats()["misses"] == 1
    check_texts(two, ['[{"id":"b"},{"id":"a"}]'], dead=['[{"id":"b"},{"id":"a"},'])
    check_texts(three, ['[{"id":"x"},{"id":"z"},{"id":"y"}]'], dead=['[{"id":"a'])
    with pytest.raises(oc.UnsatisfiableError):
        compiler.json_schema(schema, imports={"data": {"c": ["a", "a"]}})


def test_no_comma_once_unique_items_and_unique_by_leave_no_item(compiler):
    item = {**record(a={"enum": [1]}, b=under(INTEGER, notEqual="a")), "required": []}
    guide = compiler.json_schema(under(listed(item, uniqueItems=True), uniqueBy="a"), whitespace="compact").guide()
    assert all(map(guide.advance, b'[{},{"a":1,"b":22}'))
    assert bytes(guide.allowed_tokens().tolist()) == b"]"


def test_under_recursion(compiler, byte_vocabulary):
    parent = under({"type": ["string", "null"]}, refersTo="node", notEqual="id")
    tree = record(id=ID, parent=parent, kids=under(listed({"$ref": "#"}, maxItems=2), uniqueBy="id"))
    constraint = compiler.json_schema(tree)
    start = '{"id":"a","parent":null,"kids":[{"id":'
    check_texts(
        constraint,
        [start + '"b","parent":"a","kids":[{"id":"a","parent":"b","kids":[]}]}]}'],
        dead=['{"id":"a","parent":"', start + '"a","parent":"', start + '"b","parent":"b'],
    )
    flat = record(id=ID, parent=parent)
    flat["properties"]["kids"] = under(listed(flat), uniqueBy="id")
    for seed in range(20):
        assert obeys(flat, json.loads(wander(constraint.guide(), byte_vocabulary, random.Random(seed), b'"ab]')))


def test_each_call_of_a_tool_has_sets_of_its_own(compiler):
    tool = {
        "type": "tag",
        "begin": "<f>",
        "end": "</f>",
        "content": {"type": "json_schema", "json_schema": graph(STRING)},
    }
    constraint = compiler.structural_tag({"format": {"type": "triggered_tags", "triggers": ["<f"], "tags": [tool]}})

    def call(ids, *edge):
        value = {"nodes": [{"id": each} for each in ids], "edges": [dict(zip("ab", edge, strict=True))]}
        return f"<f>{json.dumps(value)}</f>"

    check_texts(
        constraint, [call("ab", "a", "b") + " and " + call("ab", "b", "a")], [call("ab", *"ab") + call("cd", *"ca")]
    )


def test_a_reference_is_spelled_as_its_value_allows(compiler):
    numbers = record(a=listed(under({"type": "number"}, defines="n")), b=under({"type": "number"}, refersTo="n"))
    check_texts(compiler.json_schema(numbers), [f'{{"a":[1e2],"b":{text}}}' for text in ("1e2", "100", "100.0")])
    anything = record(a=under({}, defines="n"), b=under({}, refersTo="n"))
    check_texts(
        compiler.json_schema(anything), ['{"a":[1,{}],"b":[1,{}]}', '{"a":null,"b":null}'], ['{"a":null,"b":1}']
    )


def test_a_reference_waits_for_its_definition_in_any_order(compiler):
    constraint = compiler.json_schema({**record(a=ID, b=REFERENCE, c=INTEGER), "required": []}, property_order="any")
    check_texts(constraint, ['{"a":"x","b":"x","c":1}', '{"c":1}'], dead=['{"b'])


def test_a_source_comes_first_through_a_chain_of_equal_values(compiler):
    schema = record(a=STRING, b=under(STRING, equal="a"), c=STRING, d=under(STRING, equal="b", notEqual="c"))
    texts = [json.dumps({key: "y" if key == "c" else "x" for key in keys}) for keys in ("abcd", "adbc", "abdc")]
    check_texts(compiler.json_schema({**schema, "required": ["a", "d"]}), texts[:1], texts[1:])


def test_ten_optional_pairs_are_the_most(compiler):
    def pairs(count):
        day = {"type": ["string", "null"], "format": "date"}
        both = [{f"a{at}": day, f"b{at}": under(day, atLeast=f"a{at}")} for at in range(count)]
        return record(**{key: value for pair in both for key, value in pair.items()})

    check_texts(compiler.json_schema(pairs(10)), dead=['{"a0":"2027-01-02","b0":"1'])
    with pytest.raises(oc.UnsupportedError, match="b10/x-oc/atLeast"):
        compiler.json_schema(pairs(11))


def test_rules_survive_a_compile_in_another_process(byte_vocabulary):
    schema = {**OPEN[3], "description": "long enough to be sent away " * 5000}
    schema["properties"] = {**schema["properties"], "quote": under(STRING, quoteOf="doc")}
    constraint = oc.Compiler(byte_vocabulary, isolate=True).json_schema(schema, imports={"data": IMPORTS})
    check_texts(constraint, dead=['{"options":["a"]'])
    quoted = {"format": {"type": "json_schema", "json_schema": under(schema, imports={"data": IMPORTS})}}
    text = '{"options":["a","b"],"ranking":[{"why":"","id":"b"},{"why":"","id":"a"}],"quote":"%s"}'
    check_texts(oc.Compiler(byte_vocabulary, isolate=True).structural_tag(quoted), [text % "xa"], [text % "ax"])


def test_one_of_goes_by_what_a_validator_sees(compiler):
    schema = {"oneOf": [under(STRING, memberOf="p"), {**STRING, "minLength": 2}]}
    check_texts(compiler.json_schema(schema, imports={"data": IMPORTS}), ['"a"'], ['"ab"', '"xy"', '"x"'])


def test_branches_must_agree_on_what_they_define(compiler):
    def things(*keys):
        kinds = [{"kind": {"const": name}, "id": under(STRING, defines=name)} for name in ("node", "other")]
        return record(a=listed({"anyOf": [record(**{key: kind[key] for key in keys}) for kind in kinds]}), b=REFERENCE)

    start = '{"a":[{"kind":"other","id":"x"},{"kind":"node","id":"y"}],"b":'
    check_texts(compiler.json_schema(things("kind", "id")), [start + '"y"}'], dead=[start + '"x'])
    with pytest.raises(oc.UnsupportedError, match="another branch can read the same value"):
        compiler.json_schema(things("id", "kind"))


def test_a_reference_that_can_never_come_is_noted(compiler):
    (note,) = compiler.json_schema(record(a=listed(REFERENCE), b=listed(ID))).notes
    assert note.startswith("#/properties/a/items/x-oc/refersTo: this reference can never be written")
    with pytest.raises(oc.UnsatisfiableError, match="before enough values"):
        compiler.json_schema(record(a=REFERENCE, b=ID))


@pytest.mark.parametrize(
    ("rule", "argument", "text"),
    [
        ("memberOf", "p", '{"a":"a","b":"b'),
        ("notMemberOf", "p", '{"a":"a","b":"a"'),
        ("quoteOf", "doc", '{"a":"a","b":"xb'),
        ("equal", "a", '{"a":"a","b":"b'),
        ("notEqual", "a", '{"a":"a","b":"a"'),
        ("refersTo", "node", '{"a":"a","b":"b'),
        ("atMost", "a", '{"a":5,"b":6'),
    ],
)
def test_explain_names_the_rule(compiler, rule, argument, text):
    kind = INTEGER if rule == "atMost" else STRING
    schema = record(a=under(kind, defines="node"), b=under(kind, **{rule: argument}))
    guide = compiler.json_schema(schema, imports={"data": IMPORTS}).guide()
    assert all(map(guide.advance, text[:-1].encode()))
    refusal = guide.explain(ord(text[-1]))
    assert (refusal.rule, refusal.where) == (rule, f"#/properties/b/x-oc/{rule}")


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a=under(STRING, oneOf="p")), "a/x-oc: unknown field 'oneOf'"),
        (record(a={**STRING, "x-oc": []}), "a/x-oc: expected an object"),
        (record(a=under(STRING, memberOf=["p"])), "memberOf: expected the name of an import"),
        (record(a=under(STRING, memberOf="r")), "a/x-oc/memberOf: unknown import 'r'"),
        (record(a=under(STRING, narrow=True)), "a/x-oc/narrow: .*below the root"),
        (record(a=under(listed(STRING), quoteOf="doc")), "put it on the items"),
        (record(a=under(STRING, uniqueBy="id")), "belongs on an array"),
        (under(listed(record(id=STRING)), uniqueBy="Id"), "no property 'Id'"),
        (listed(under(STRING, equal="a")), "items/x-oc/equal: .*belongs on a declared property"),
        (under(STRING, equal="a"), "#/x-oc/equal: .*belongs on a declared property"),
        (record(a=under(STRING, equal="c")), "no property 'c'"),
        (record(a=under(STRING, equal="b"), b=STRING), "does not come before"),
        (record(a=STRING, b=under(STRING, atLeast="a")), "b/x-oc/atLeast: .*same format"),
        (record(a=REFERENCE), "no field defines the set 'node'"),
        ({"not": under(STRING, memberOf="p")}, "not/x-oc/memberOf: .*under if or not"),
        ({"propertyNames": under(STRING, memberOf="p")}, "cannot be put on keys"),
        (record(a={"additionalProperties": ID}, b=REFERENCE), "undeclared keys"),
    ],
)
def test_a_misplaced_rule_is_named(compiler, schema, message):
    with pytest.raises(oc.ConstraintError, match=message):
        compiler.json_schema(schema, imports={"data": IMPORTS})
