"""Reads the keywords that limit one type each into shapes, and checks that they are well formed."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

from oc_backend.errors import ConstraintError, MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS, Bound, Number, Numbers, exact, meet_numbers
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Arrays, Contains, Members, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, Strings, StringTest
from oc_backend.frontends.json_schema.read import evident, lenient
from oc_backend.frontends.json_schema.read.formats import INTEGER_FORMATS, string_format
from oc_backend.frontends.json_schema.read.references import Resource, escape
from oc_backend.frontends.regex import parse_ecma
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED

_NO_MEMBERS: dict[str, Any] = {}
_LARGEST_COUNT = UNBOUNDED - 3  # A complement adds to a count, which must stay below UNBOUNDED.
# The draft that brought each format, where that is later than 4.
_FIRST_DRAFTS = {
    **dict.fromkeys(["json-pointer", "uri-reference", "uri-template"], 6),
    **dict.fromkeys(["date", "time", "idn-email", "idn-hostname", "iri", "iri-reference", "relative-json-pointer"], 7),
    **dict.fromkeys(["duration", "uuid"], 2019),
}


@lru_cache(maxsize=128)
def _format(name: str, draft: int) -> StringTest | None:
    found = string_format(name)
    if found is None:
        return None
    # Where the draft does not know the format, a validator may pass any string.
    failing = expr.NOTHING if 0 < draft < _FIRST_DRAFTS.get(name, 0) else expr.negate(found.tolerated)
    return StringTest(found.written, failing, found.most, format_name=name)


class Reader:
    """`document.Document` fills this in."""

    def node(self, schema: Any, resource: Resource, where: str, mode: int = 0) -> Node:
        raise NotImplementedError


class Keywords:
    """The keywords of one schema object that its draft knows. `reader` reads its members' schemas in that `mode`.

    The methods that give a shape give None where the keywords contradict each other.
    """

    def __init__(
        self,
        algebra: Algebra,
        given: dict[str, Any],
        resource: Resource,
        where: str,
        reader: Reader,
        mode: int,
        narrow: bool,
    ) -> None:
        self.narrow = narrow
        self.algebra = algebra
        self.given = given
        self.resource = resource
        self.where = where
        self.reader = reader
        self.mode = mode

    def read(self, schema: Any, where: str) -> Node:
        return self.reader.node(schema, self.resource, where, self.mode)

    def malformed(self, keyword: str, expected: str, step: str = "") -> MalformedError:
        return MalformedError(f"expected {expected}", f"{self.where}/{keyword}{step}", keyword=keyword)

    def node(self, keyword: str) -> Node:
        """The node of a keyword that holds one schema."""
        if keyword not in self.given:
            return ANY
        return self.read(self.given[keyword], f"{self.where}/{keyword}")

    def each(self, keyword: str) -> list[tuple[Any, str]]:
        """Each schema of a keyword that holds a list, with its pointer."""
        schemas = self.given[keyword]
        if not isinstance(schemas, list):
            raise self.malformed(keyword, "a list of schemas")
        return [(schema, f"{self.where}/{keyword}/{index}") for index, schema in enumerate(schemas)]

    def mapping(self, keyword: str) -> dict[str, Any]:
        value = self.given.get(keyword, _NO_MEMBERS)
        if not isinstance(value, dict):
            raise self.malformed(keyword, "an object")
        return value

    def names(self, keyword: str, value: Any, step: str = "") -> tuple[str, ...]:
        names: dict[str, None] = {}
        for name in value if isinstance(value, list) else [None]:
            if type(name) is not str:
                raise self.malformed(keyword, "a list of property names", step)
            names[name] = None
        return tuple(names)

    def count(self, keyword: str, default: int) -> int:
        if keyword not in self.given:
            return default
        value = self.given[keyword]
        if type(value) not in (int, float) or not value >= 0 or value % 1 != 0:
            raise self.malformed(keyword, "a whole number from 0 up")
        if value <= _LARGEST_COUNT:
            return int(value)
        if default == UNBOUNDED:
            return UNBOUNDED
        raise self.algebra.limits.exceeded("compile_work", f"{self.where}/{keyword}", "No output is that long", keyword)

    def number(self, keyword: str) -> Number:
        value = self.given[keyword]
        if type(value) is not int and not (type(value) is float and math.isfinite(value)):
            raise self.malformed(keyword, "a finite number")
        return exact(value)

    def pattern(self, keyword: str, text: Any, step: str = "") -> StringTest:
        if not isinstance(text, str):
            raise self.malformed(keyword, "a regular expression")
        try:
            found = parse_ecma(text, self.algebra.limits)
            whole = evident.whole_match(self.algebra, text) if self.narrow and keyword == "pattern" else None
        except ConstraintError as error:
            raise error.at(f"{self.where}/{keyword}{step}", keyword) from None
        self.algebra.spend(len(text) + len(found) // 256)
        return StringTest(found, expr.negate(found), evident_passing=whole)

    def format_name(self) -> str:
        name = self.given.get("format", "")
        if not isinstance(name, str):
            raise self.malformed("format", "a string")
        return name

    def strings(self) -> Strings | None:
        given = self.given
        tests: tuple[StringTest, ...] = (self.pattern("pattern", given["pattern"]),) if "pattern" in given else ()
        if "format" in given and (test := _format(self.format_name()[:40], self.resource.draft)):
            tests += (test,)
        least, most = self.count("minLength", 0), self.count("maxLength", UNBOUNDED)
        if least > most:
            return None
        return Strings(tests, least, most) if tests or least or most != UNBOUNDED else ALL_STRINGS

    def bound(self, keyword: str, exclusive: str, is_upper: bool) -> Bound | None:
        """The tighter of a bound and its exclusive twin, which in draft 4 is a flag on the bound."""
        if exclusive not in self.given:
            return Bound(self.number(keyword)) if keyword in self.given else None
        twin = self.given[exclusive]
        bounds = [Bound(self.number(keyword), excluded=twin is True)] if keyword in self.given else []
        if not isinstance(twin, bool):
            bounds.append(Bound(self.number(exclusive), excluded=True))
        return max(bounds, key=Bound.mirrored if is_upper else None, default=None)

    def numbers(self, typed: Numbers) -> Numbers | None:
        """`typed` is what the `type` keyword allows."""
        low = self.bound("minimum", "exclusiveMinimum", is_upper=False)
        high = self.bound("maximum", "exclusiveMaximum", is_upper=True)
        step = self.number("multipleOf") if "multipleOf" in self.given else None
        if step is not None and step <= 0:
            raise self.malformed("multipleOf", "a number above 0")
        width = INTEGER_FORMATS.get(self.format_name(), ALL_NUMBERS) if typed.whole else ALL_NUMBERS
        if low or high or step:
            return meet_numbers(Numbers(low, high, typed.whole, step), width)
        return meet_numbers(typed, width)

    def arrays(self, annotate: bool) -> Arrays | None:
        given = self.given
        head = "items" if isinstance(given.get("items"), list) else "prefixItems"
        tail = "additionalItems" if head == "items" else "items"
        if head == "items" and "prefixItems" in given:
            raise self.malformed("items", "a schema; a list of them goes in prefixItems")
        prefix = tuple([self.read(item, where) for item, where in self.each(head)]) if head in given else ()
        least, most = self.count("minItems", 0), self.count("maxItems", UNBOUNDED)
        unique = given.get("uniqueItems", False)
        if not isinstance(unique, bool):
            raise self.malformed("uniqueItems", "true or false")
        contains: tuple[Contains, ...] = ()
        if "contains" in given:
            contains = (
                Contains(self.node("contains"), self.count("minContains", 1), self.count("maxContains", UNBOUNDED)),
            )
        if least > most:
            return None
        shape = Arrays(prefix, self.node(tail), least, most, contains, f"{self.where}/uniqueItems" if unique else "")
        if not annotate:
            return shape
        marked = tuple([condition.node for condition in contains if self.resource.draft != 2019])
        return shape._replace(evaluated_prefix=UNBOUNDED if tail in given else len(prefix), evaluated_nodes=marked)

    def objects(self, annotate: bool) -> Objects | None:
        given = self.given
        where = f"{self.where}/properties/"
        properties, flagged = {}, []
        for key, value in self.mapping("properties").items():
            properties[key] = self.read(value, where + escape(key))
            flag = value.get("required") if type(value) is dict else None
            if flag is True or (type(flag) is str and lenient.is_true(flag)):  # as in draft 3
                flagged.append(key)
        required = self.names("required", given["required"]) if "required" in given else ()
        if flagged:
            required = tuple(dict.fromkeys((*required, *flagged)))
        self.algebra.spend(len(properties) + len(required) // 4)
        for_each = self.pattern_properties() if "patternProperties" in given else []
        unevaluated: Strings | None = ALL_STRINGS
        if annotate or "additionalProperties" in given:
            unmatched = tuple([members.keys.tests[0].negated() for members in for_each]) if for_each else ()
            additional = Strings(unmatched, banned=frozenset(properties))
            if "additionalProperties" in given:
                for_each.append(Members(additional, self.node("additionalProperties")))
            if annotate:
                unevaluated = None if "additionalProperties" in given else additional
        if "propertyNames" in given:
            names = self.node("propertyNames")
            for rule, _, where in [part.rules[0] for part in self.algebra.form(names).ruled]:
                raise UnsupportedError("it cannot be put on keys", where, "Use a list of objects with an id", rule)
            refused_names = self.algebra.form(self.algebra.negate(names)).strings
            for_each += [Members(keys, NEVER) for keys in refused_names]
        least, most = self.count("minProperties", 0), self.count("maxProperties", UNBOUNDED)
        if max(least, len(required)) > most:
            return None
        on_others = "additionalProperties" in given or "patternProperties" in given or "propertyNames" in given
        return Objects(
            properties,
            required,
            tuple([members for members in for_each if members.value is not ANY]) if for_each else (),
            (),
            least,
            most,
            declared=tuple(properties),
            listed_required=required,
            lists_properties="properties" in given,
            speaks_of_others=on_others,
            unevaluated=unevaluated,
        )

    def pattern_properties(self) -> list[Members]:
        found = []
        for text, schema in self.mapping("patternProperties").items():
            step = f"/{escape(text)}"
            keys = Strings((self.pattern("patternProperties", text, step),))
            found.append(Members(keys, self.read(schema, f"{self.where}/patternProperties{step}")))
        return found
