"""Random schemas with few values, each with a list of candidates that holds them all, and rules to lay over them."""

import json
from itertools import combinations, permutations, product

import jsonschema_rs

WORDS = ["a", "ab", "b", "ba", "", 'a"']
SCALARS = [*WORDS, "aa", "bb", 0, 1, 2, 9, 10, 11, True, False, None]


def dump(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def leaf(rng):
    low = rng.choice([0, 9])
    schema = rng.choice(
        [
            {"enum": rng.sample(WORDS, rng.randint(1, 3))},
            {"type": "integer", "minimum": low, "maximum": low + rng.randint(0, 2)},
            {"type": "integer", "enum": rng.sample([0, 1, 10, 11], 2)},
            {"type": "string", "pattern": rng.choice(["^[ab]$", "^ab?$", "^[ab]a?$"])},
            {"type": "string", "pattern": "^a*$", "maxLength": 2},
            {"type": rng.choice(["boolean", ["boolean", "null"]])},
            {"enum": ["a", None, True]},
        ]
    )
    return schema, valid(schema, SCALARS)


def condition(rng):
    """A schema for `contains`, `not` and the like, which need not be finite."""
    return rng.choice([{"const": "a"}, {"pattern": "b"}, {"minimum": 1}, {"type": "string"}, {"enum": ["b", True, 10]}])


def array(rng, depth, most=3):
    prefix = [value(rng, depth - 1) for _ in range(rng.choice([0, 0, 0, 1, 2]))]
    rest = value(rng, depth - 1)
    schema = {"type": "array", "items": rest[0], "maxItems": rng.randint(1, most), "minItems": rng.randint(0, most)}
    schema["minItems"] = min(schema["minItems"], schema["maxItems"])
    if prefix:
        schema["prefixItems"] = [each for each, _ in prefix]
    if rng.random() < 0.75:
        schema["uniqueItems"] = True
    if rng.random() < 0.35:
        schema["contains"] = condition(rng)
        schema |= rng.choice([{}, {}, {"minContains": 2}, {"maxContains": 1}, {"minContains": 0, "maxContains": 1}])
    pools = [pool for _, pool in [*prefix, rest, rest, rest]]
    return schema, [list(items) for n in range(schema["maxItems"] + 1) for items in limited(product(*pools[:n]))]


def record(rng, depth, keys, extras=False):
    members = {key: value(rng, depth - 1) for key in keys}
    schema = {
        "type": "object",
        "properties": {key: each for key, (each, _) in members.items()},
        "required": [key for key in keys if rng.random() < 0.6],
        "additionalProperties": False,
    }
    pools = {key: pool for key, (_, pool) in members.items()}
    tails = [()]
    if extras:
        schema["patternProperties"] = {"^xy?$": {"type": "boolean"}}
        schema |= rng.choice([{}, {"minProperties": 2}, {"maxProperties": 2}, {"minProperties": 3}])
        pools |= {"x": [True, False], "xy": [True, False]}
        tails = [order for n in range(3) for order in permutations(["x", "xy"], n)]
    orders = [(*head, *tail) for n in range(len(keys) + 1) for head in combinations(keys, n) for tail in tails]
    return schema, [
        dict(zip(order, row, strict=True)) for order in orders for row in limited(product(*map(pools.get, order)))
    ]


class TooLarge(Exception):
    pass


def limited(rows):
    for count, row in enumerate(rows):
        if count > 1500:
            raise TooLarge
        yield row


def value(rng, depth):
    roll = rng.random()
    if depth <= 0 or roll < 0.6:
        return leaf(rng)
    schema, pool = array(rng, depth, 2) if roll < 0.8 else record(rng, depth, ["a"])
    return schema, valid(schema, pool)


def valid(schema, candidates):
    return list(filter(jsonschema_rs.validator_for(schema).is_valid, candidates))


def relations(rng, candidates):
    """Extensions and imports for an object with the keys a, b and c."""
    values = [each for candidate in candidates for each in candidate.values()]
    data = {name: rng.sample(values, min(len(values), 3)) + rng.sample(SCALARS, 3) for name in "pq"}
    found = []
    for _ in range(rng.randint(1, 3)):
        source, target = sorted(rng.sample("abc", 2))
        operator = rng.choice(["equal", "notEqual", "notEqual", "memberOf", "notMemberOf"])
        if "ember" in operator:
            found.append({"targetProperty": rng.choice("abc"), "operator": operator, "import": rng.choice("pq")})
        else:
            found.append({"targetProperty": target, "operator": operator, "capture": source})
    captures = [{"name": key, "sourceProperty": key} for key in "ab"]
    return {"captures": captures, "relations": found}, {"identity": "test", "version": "1", "data": data}


def related(instance, rules, imports):
    for relation in rules["relations"]:
        if relation["targetProperty"] in instance:
            if "capture" in relation and relation["capture"] not in instance:
                return False
            others = imports["data"][relation["import"]] if "import" in relation else [instance[relation["capture"]]]
            among = dump(instance[relation["targetProperty"]]) in map(dump, others)
            if among != (relation["operator"] in ("equal", "memberOf")):
                return False
    return True
