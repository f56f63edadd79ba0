"""An independent judge of the rules on a field, and random finite schemas that carry them."""

import operator
from collections import defaultdict
from itertools import product

import finite

ORDERS = {"greaterThan": operator.gt, "atLeast": operator.ge, "lessThan": operator.lt, "atMost": operator.le}
DATES = ["2026-12-31", "2027-01-01", "2027-01-10", "2027-10-01"]
IMPORTS = {"p": ["a", "ab", 1, 10, "zz"], "q": ["b", "a", 0, 1, DATES[1]], "doc": ["xab", 'a"', 7]}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def under(schema, **rules):
    return {**schema, "x-oc": rules}


def wander(guide, vocabulary, rng, likes=b"", to_the_edge=False):
    """The text of a random walk that likes some bytes. `to_the_edge` always takes the digit nearest to the first."""
    text = b""
    while not guide.is_accepting():
        allowed = {vocabulary.tokens[token]: token for token in guide.allowed_tokens().tolist()}
        assert guide.error is None, (text, guide.error)
        liked = [each for each in allowed if each in likes] if rng.random() < 0.8 else []
        if to_the_edge:
            digits = sorted(filter(bytes.isdigit, allowed), reverse=likes == b"9")
            liked = digits[:1] or [each for each in allowed if each == b"."]
        choice = rng.choice(liked or [each for each in allowed if not each.isspace()])
        assert guide.advance(allowed[choice])
        text += choice
    return text


def among(value, others):
    return any(isinstance(value, bool) == isinstance(other, bool) and value == other for other in others)


def obeys(schema, value, data=IMPORTS):
    """Whether a valid instance of a schema made of properties, items and a nullable anyOf meets its rules."""
    sets = defaultdict(list)

    def holds(rule, name, value, earlier):
        if rule == "refersTo":
            return among(value, sets[name])
        if rule in ("memberOf", "notMemberOf"):
            return among(value, data[name]) == (rule == "memberOf")
        if rule == "quoteOf":
            return isinstance(value, str) and any(isinstance(text, str) and value in text for text in data[name])
        if rule == "uniqueBy":
            found = [item[name] for item in value if item.get(name) is not None]
            return not any(among(each, found[:at]) for at, each in enumerate(found))
        if earlier.get(name) is None:
            return False
        if rule in ORDERS:
            return ORDERS[rule](value, earlier[name])
        return among(value, [earlier[name]]) == (rule == "equal")

    def visit(schema, value, earlier):
        if value is None:
            return True
        if "anyOf" in schema and not visit(schema["anyOf"][0], value, earlier):
            return False
        seen = {}
        for key, member in value.items() if isinstance(value, dict) else ():
            if not visit(schema.get("properties", {}).get(key, {}), member, seen):
                return False
            seen[key] = member
        if isinstance(value, list) and not all(visit(schema.get("items", {}), item, {}) for item in value):
            return False
        rules = dict(schema.get("x-oc", {}))
        defined = rules.pop("defines", None)
        if not all(holds(rule, name, value, earlier) for rule, name in rules.items() if isinstance(name, str)):
            return False
        sets[defined].append(value)
        return True

    return visit(schema, value, {})


class Maker:
    """Each method gives a schema, and the values that it has without its rules."""

    def __init__(self, rng):
        self.rng = rng
        self.kind = rng.choice(["string", "string", "integer", "date"])
        self.themes = rng.sample(["imports", "siblings", "siblings", "sets", "sets", "uniqueBy"], rng.randint(1, 3))
        self.usual = self.domain()
        self.defined = []

    def domain(self):
        rng = self.rng
        if self.kind == "date":
            schema = {"type": "string", "format": "date", "enum": rng.sample(DATES, rng.randint(2, 3))}
        elif self.kind == "integer":
            low = rng.choice([0, 1, 9])
            ranged = {"type": "integer", "minimum": low, "maximum": low + rng.randint(1, 2)}
            schema = rng.choice([ranged, ranged, {"type": "integer", "enum": rng.sample([0, 1, 2, 10], 3)}])
        else:
            listed = {"enum": rng.sample(finite.WORDS, rng.randint(2, 3))}
            patterned = {"type": "string", "pattern": rng.choice(["^[ab]$", "^ab?$", "^(a|ab|b)$"])}
            schema = rng.choice([listed, patterned, {"type": "string", "pattern": "^a*$", "maxLength": 2}])
        return schema, finite.valid(schema, [*finite.SCALARS, 3, *DATES])

    def rules(self, earlier):
        rng, found = self.rng, {}
        if "imports" in self.themes and rng.random() < 0.4:
            rule = rng.choice(["memberOf", "notMemberOf", *["quoteOf"] * (self.kind == "string")])
            found[rule] = "doc" if rule == "quoteOf" else rng.choice("pq")
        for _ in range(rng.choice([1, 1, 2]) if "siblings" in self.themes and earlier else 0):
            found[rng.choice(["equal", "notEqual", "notEqual", *(ORDERS if self.kind != "string" else ())])] = (
                rng.choice(earlier)
            )
        if "sets" in self.themes and rng.random() < 0.85:
            if self.defined and rng.random() < 0.7:
                found["refersTo"] = rng.choice(self.defined)
            if "refersTo" not in found or rng.random() < 0.1:
                self.defined.append(found.setdefault("defines", rng.choice("sst")))
        return found

    def leaf(self, earlier=()):
        rng = self.rng
        schema, values = self.usual if rng.random() < 0.75 else self.domain()
        rules = {"x-oc": self.rules(earlier)}
        roll = rng.random()
        if roll < 0.8:
            return schema | rules, values
        if roll < 0.9:
            return {"anyOf": [schema, {"type": "null"}]} | rules, [*values, None]
        return {"anyOf": [schema | rules, {"type": "null"}]}, [*values, None]

    def array(self, depth):
        rng = self.rng
        has_objects = depth > 1 and rng.random() < (0.9 if "uniqueBy" in self.themes else 0.4)
        item, values = self.record("ab"[: rng.randint(1, 2)], 0) if has_objects else self.leaf()
        most = rng.randint(2, 3 if len(values) < 6 else 2)
        schema = {"type": "array", "items": item, "maxItems": most, "minItems": rng.choice([0, 0, 1, 2, most])}
        if rng.random() < 0.35:
            schema["uniqueItems"] = True
        if has_objects and "uniqueBy" in self.themes:
            schema["x-oc"] = {"uniqueBy": rng.choice(list(item["properties"]))}
        lists = (list(items) for count in range(most + 1) for items in product(values, repeat=count))
        return schema, finite.valid(schema, finite.limited(lists))

    def record(self, keys, depth):
        members, leaves = {}, []
        for key in keys:
            if depth and self.rng.random() < 0.35:
                members[key] = self.array(depth)
            else:
                members[key] = self.leaf(list(leaves))
                leaves.append(key)
        required = [key for key in keys if self.rng.random() < 0.75]
        properties = {key: schema for key, (schema, _) in members.items()}
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        cells = [[[value] for value in values] + [[]] * (key not in required) for key, (_, values) in members.items()]
        rows = finite.limited(product(*cells))
        return schema, [{key: cell[0] for key, cell in zip(keys, row, strict=True) if cell} for row in rows]

    def whole(self):
        if self.rng.random() < (0.6 if "uniqueBy" in self.themes else 0.15):
            return self.array(2)
        return self.record("abc"[: self.rng.randint(2, 3)], 2)
