"""Constraints that are built to be costly. Each function returns the compiler's method and its argument."""

import json


def nested_regex():
    return "regex", "(" * 20_000 + "a" + ")" * 20_000


def nested_grammar():
    return "grammar", "root ::= " + "(" * 20_000 + '"a"' + ")" * 20_000


def deep_schema():
    schema = {"type": "integer"}
    for _ in range(300):
        schema = {"type": "array", "items": schema}
    return "json_schema", json.dumps(schema)


def doubling_references():
    levels = {"d60": {"type": "integer"}}
    for level in range(60):
        below = {"$ref": f"#/$defs/d{level + 1}"}
        levels[f"d{level}"] = {"type": "object", "properties": {"a": below, "b": below}, "required": ["a", "b"]}
    return "json_schema", json.dumps({"$defs": levels, "$ref": "#/$defs/d0"})


def doubling_intersections():
    levels = {f"d{level}": {"allOf": [{"$ref": f"#/$defs/d{level + 1}"}] * 2} for level in range(60)}
    return "json_schema", json.dumps({"$defs": {**levels, "d60": {"type": "integer"}}, "$ref": "#/$defs/d0"})


def many_any_ofs():
    pairs = [{"anyOf": [{"required": [f"a{index}"]}, {"required": [f"b{index}"]}]} for index in range(40)]
    return "json_schema", json.dumps({"type": "object", "allOf": pairs, "maxProperties": 60})


def overlapping_one_of():
    branches = [{"properties": {f"k{i}": {"type": "string"}, f"j{i}": {"type": "integer"}}} for i in range(60)]
    return "json_schema", json.dumps({"type": "object", "oneOf": branches, "maxProperties": 100})


def idle_cycle():
    return "json_schema", json.dumps({"$defs": {"a": {"allOf": [{"$ref": "#"}]}}, "anyOf": [{"$ref": "#/$defs/a"}]})


def nested_repeats():
    return "regex", "(((a{1,100}b?){1,100}c?){1,100}d?){1,100}"


def repeats_under_a_lookahead():
    return "regex", "(?=a)((((a{1,99}){2,99}b?){3,99}c?){4,99}){5,99}$a?"


def nested_grammar_repeats():
    return "grammar", 'root ::= ((("(" root ")" | "a"){1,1000} "b"?){1,1000} "c"?){1,1000}'


def stacked_repeats():
    return "grammar", f'root ::= a{"*?+" * 30_000}\na ::= "(" a ")" | "x"'


def negated_twin():
    return "json_schema", json.dumps({"type": "string", "pattern": "a.{40}$", "not": {"pattern": "a.{40}$"}})


def near_twin():
    return "json_schema", json.dumps({"type": "string", "pattern": "a.{40}$", "not": {"pattern": "a.{39}$"}})


def many_costly_patterns():
    patterns = [{"type": "string", "pattern": f"a.{{11}}{index}$", "not": {"pattern": "b"}} for index in range(2000)]
    return "json_schema", json.dumps({"prefixItems": patterns})


def many_costly_terminals():
    terminals = "".join(f"\nT{index}: /.*a.{{11}}{index}/ & ~/.*b.*/" for index in range(2000))
    return "grammar", "start: " + " ".join(f"T{index} start?" for index in range(2000)) + terminals


def tiny_step():
    return "json_schema", json.dumps({"type": "number", "multipleOf": 1e-300})


def large_primes():
    steps = [{"multipleOf": prime} for prime in (999_983, 1_000_003, 1_000_033)]
    return "json_schema", json.dumps({"type": "integer", "allOf": steps})


def billion_items():
    return "json_schema", json.dumps({"type": "array", "minItems": 10**9})


def billion_unique_items():
    items = {"type": "integer", "minimum": 0, "maximum": 2 * 10**9}
    return "json_schema", json.dumps({"type": "array", "items": items, "minItems": 10**9, "uniqueItems": True})


def billion_contained():
    return "json_schema", json.dumps({"type": "array", "contains": {"const": 1}, "minContains": 10**9})


ALL = [value for name, value in list(globals().items()) if callable(value)]
