"""Schemas with any number of independent conditions, each with texts that it accepts and rejects."""

BIT = {"enum": [0, 1]}


def flags(count, **more):
    return {
        "type": "object",
        "properties": {f"has{n}": {"type": "boolean"} for n in range(count)},
        "allOf": [
            {
                "if": {"properties": {f"has{n}": {"const": True}}, "required": [f"has{n}"]},
                "then": {"properties": {f"d{n}": {"type": "string", "minLength": 1}}, "required": [f"d{n}"]},
            }
            for n in range(count)
        ],
        **more,
    }


def pairs(count, needed):
    return {"type": "object", "dependentRequired": {f"a{n}": [needed.format(n)] for n in range(count)}}


def tagged(n):
    return {"properties": {"name": {"const": f"t{n}"}, f"p{n}": BIT}, "required": ["name", f"p{n}"]}


def closed(n, **more):
    return {"properties": {f"k{n}": BIT}, "additionalProperties": False, **more}


def one_of(branch, count):
    return {"type": "object", "oneOf": [branch(n) for n in range(count)]}


def patterns(count, pattern):
    return {"patternProperties": {pattern.format(n): {"enum": [0, n]} for n in range(count)}}


FLAGGED = (['{"has2":true,"has3":false,"d2":"x"}', "{}"], ['{"has2":true}', '{"d2":"","has2":true}'])
MANY = {
    "flags": (flags, *FLAGGED),
    "evaluated flags": (lambda count: flags(count, unevaluatedProperties=False), FLAGGED[0], ['{"d2":"x"}']),
    "pairs": (lambda count: pairs(count, "b{}"), ['{"a3":1,"b1":1,"b3":1}'], ['{"a3":1,"b1":1}']),
    "pairs with one key": (lambda count: pairs(count, "b"), ['{"a3":1,"a1":1,"b":1}'], ['{"a3":1}']),
    "tagged": (lambda count: one_of(tagged, count), ['{"name":"t3","p3":1}'], ['{"name":"t3","p2":1}']),
    "closed": (lambda count: one_of(closed, count), ['{"k3":1}'], ["{}", '{"k1":1,"k3":1}']),
    "anchored patterns": (lambda count: patterns(count, "^k{}_"), ['{"k3_":3}'], ['{"k3_":4}']),
    "named": (lambda count: one_of(lambda n: closed(n, required=[f"k{n}"]), count), ['{"k3":1}'], ['{"k3":2}']),
}
