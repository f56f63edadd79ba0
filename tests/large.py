"""Large but ordinary work. Each function takes a scale, and returns a kind, a constraint and a valid output."""

import json
import random


def big_enum(scale):
    words = [f"item-{index}" for index in range(int(100_000 * scale))]
    return "json_schema", json.dumps({"enum": words}), json.dumps(words[-1])


def big_choice(scale):
    words = [f"item-{index}" for index in range(int(100_000 * scale))]
    return "choice", words, words[-1]


def optional_properties(scale):
    keys = [f"key{index}" for index in range(int(3000 * scale))]
    schema = {"type": "object", "properties": dict.fromkeys(keys, {"type": "integer"})}
    return "json_schema", json.dumps(schema), json.dumps(dict.fromkeys(keys, 1))


def unique_integers(scale):
    schema = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}
    return "json_schema", json.dumps(schema), json.dumps(list(range(int(20_000 * scale))))


def long_string(scale):
    return (
        "json_schema",
        json.dumps({"type": "string", "maxLength": 2**31 - 1}),
        json.dumps("word " * int(40_000 * scale)),
    )


def deep_output(scale):
    return "json_schema", "true", "[" * int(10_000 * scale) + "]" * int(10_000 * scale)


def exponential_regex(scale):
    return "regex", "(a|b)*a(a|b){30}", "".join(random.Random(0).choices("ab", k=int(4000 * scale))) + "a" * 31


def right_recursion(scale):
    letter = 'a ::= "a" n n\nn ::= "" | "[" n "]"'  # A run of plain letters would become one lexeme.
    return "grammar", f'root ::= a root | a a root | "(" root ")" | "."\n{letter}', "a" * int(50_000 * scale) + "."


ALL = [value for value in list(globals().values()) if callable(value)]
