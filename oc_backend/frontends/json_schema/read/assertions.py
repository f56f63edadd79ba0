"""Reads the keywords that limit one type each into shapes, and checks that they are well formed."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from oc_backend.errors import ConstraintError, MalformedError
from oc_backend.frontends.json_schema.algebra.numbers import Number
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.scalars import (
    ALL_NUMBERS,
    ALL_STRINGS,
    Numbers,
    Pattern,
    Strings,
    exact,
    meet_numbers,
)
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    NEVER,
    Arrays,
    Contains,
    Entry,
    Node,
    Objects,
)
from oc_backend.frontends.json_schema.read.formats import string_format
from oc_backend.frontends.json_schema.read.references import Resource, escape
from oc_backend.frontends.regex import parse_ecma
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED

INTEGER_FORMATS = {
    f"int{bits}": Numbers((-(2 ** (bits - 1)), False), (2 ** (bits - 1) - 1, False)) for bits in (32, 64)
}
_ONLY_STRINGS = frozenset({str})
_FIRST_DRAFTS = {"date": 7, "time": 7, "duration": 2019, "uuid": 2019, "idn-email": 7, "idn-hostname": 7, "iri": 7}
_FIRST_DRAFTS |= {"iri-reference": 7, "relative-json-pointer": 7, "json-pointer": 6, "uri-reference": 6}
_FIRST_DRAFTS |= {"uri-template": 6}


@lru_cache(maxsize=128)
def _format(name: str, draft: int) -> Pattern | None:
    found = string_format(name)
    if found is None:
        return None
    # Where the draft does not know the format, a validator may pass any string.
    failing = expr.NOTHING if 0 < draft < _FIRST_DRAFTS.get(name, 0) else expr.negate(found.wide)
    return Pattern(found.narrow, failing, found.most)


class Keywords:
    """The keywords of one schema object that its draft knows."""

    __slots__ = ("algebra", "given", "read", "resource", "where")

    def __init__(
        self,
        algebra: Algebra,
        given: dict[str, Any],
        resource: Resource,
        where: str,
        read: Callable[[Any, Resource, str], Node],
    ) -> None:
        self.algebra = algebra
        self.given = given
        self.resource = resource
        self.where = where
        self.read = read

    def malformed(self, keyword: str, expected: str, step: str = "") -> MalformedError:
        return MalformedError(f"expected {expected}", f"{self.where}/{keyword}{step}", keyword=keyword)

    def node(self, keyword: str) -> Node:
        return (
            self.read(self.given[keyword], self.resource, f"{self.where}/{keyword}") if keyword in self.given else ANY
        )

    def each(self, keyword: str) -> list[tuple[Any, str]]:
        schemas = self.given[keyword]
        if not isinstance(schemas, list):
            raise self.malformed(keyword, "a list of schemas")
        return [(schema, f"{self.where}/{keyword}/{index}") for index, schema in enumerate(schemas)]

    def mapping(self, keyword: str) -> dict[str, Any]:
        value = self.given.get(keyword, {})
        if not isinstance(value, dict):
            raise self.malformed(keyword, "an object")
        return value

    def names(self, keyword: str, value: Any, step: str = "") -> tuple[str, ...]:
        if not isinstance(value, list) or not _ONLY_STRINGS.issuperset(map(type, value)):
            raise self.malformed(keyword, "a list of property names", step)
        return tuple(dict.fromkeys(value))

    def count(self, keyword: str, default: int) -> int:
        if keyword not in self.given:
            return default
        value = self.given[keyword]
        if type(value) not in (int, float) or value < 0 or value % 1:
            raise self.malformed(keyword, "a whole number from 0 up")
        if value < UNBOUNDED - 2 or default == UNBOUNDED:
            return int(value) if value < UNBOUNDED - 2 else UNBOUNDED
        raise self.algebra.limits.exceeded("compile_work", f"{self.where}/{keyword}", "No output is that long", keyword)

    def number(self, keyword: str) -> Number:
        value = self.given[keyword]
        if type(value) not in (int, float):
            raise self.malformed(keyword, "a number")
        return exact(value)

    def pattern(self, keyword: str, text: Any, step: str = "") -> Pattern:
        if not isinstance(text, str):
            raise self.malformed(keyword, "a regular expression")
        try:
            found = parse_ecma(text, self.algebra.limits)
        except ConstraintError as error:
            raise error.at(f"{self.where}/{keyword}{step}", keyword) from None
        self.algebra.spend(len(text) + len(found) // 256)
        return Pattern(found, expr.negate(found))

    def format_name(self) -> str:
        name = self.given.get("format", "")
        if not isinstance(name, str):
            raise self.malformed("format", "a string")
        return name

    def strings(self) -> Strings | None:
        given = self.given
        patterns: tuple[Pattern, ...] = (self.pattern("pattern", given["pattern"]),) if "pattern" in given else ()
        if "format" in given and (test := _format(self.format_name()[:40], self.resource.draft)):
            patterns += (test,)
        least, most = self.count("minLength", 0), self.count("maxLength", UNBOUNDED)
        if least > most:
            return None
        return Strings(patterns, least, most) if patterns or least or most != UNBOUNDED else ALL_STRINGS

    def bound(self, keyword: str, exclusive: str, sign: int) -> tuple[Number, bool] | None:
        if exclusive not in self.given:
            return (self.number(keyword), False) if keyword in self.given else None
        flag = self.given[exclusive]
        bounds = [(sign * self.number(keyword), flag is True)] if keyword in self.given else []
        if not isinstance(flag, bool):
            bounds.append((sign * self.number(exclusive), True))
        return (sign * max(bounds)[0], max(bounds)[1]) if bounds else None

    def numbers(self, typed: Numbers) -> Numbers | None:
        low, high = self.bound("minimum", "exclusiveMinimum", 1), self.bound("maximum", "exclusiveMaximum", -1)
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
        if head == "items" and (self.resource.draft == 2020 or "prefixItems" in given):
            raise self.malformed("items", "a schema; a list of them goes in prefixItems")
        prefix = (
            tuple(self.read(item, self.resource, where) for item, where in self.each(head)) if head in given else ()
        )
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
        marked = tuple(condition.node for condition in contains if self.resource.draft != 2019)
        return shape._replace(seen=UNBOUNDED if tail in given else len(prefix), seen_nodes=marked)

    def objects(self, annotate: bool) -> Objects | None:
        given, read, resource = self.given, self.read, self.resource
        where = f"{self.where}/properties/"
        properties = {}
        for key, value in self.mapping("properties").items():
            properties[key] = read(value, resource, where + (escape(key) if "/" in key or "~" in key else key))
        required = self.names("required", given["required"]) if "required" in given else ()
        self.algebra.spend(len(properties) + len(required) // 4)
        rules = []
        unmatched: tuple[Pattern, ...] = ()
        for text, value in self.mapping("patternProperties").items() if "patternProperties" in given else ():
            test = self.pattern("patternProperties", text, f"/{escape(text)}")
            unmatched += (test.negated(),)
            rules.append(
                Entry(Strings((test,)), read(value, resource, f"{self.where}/patternProperties/{escape(text)}"))
            )
        says = "additionalProperties" in given
        unseen = Strings(unmatched, banned=frozenset(properties)) if says or annotate else ALL_STRINGS
        if says:
            rules.append(Entry(unseen, self.node("additionalProperties")))
        if "propertyNames" in given:
            rules += [
                Entry(keys, NEVER)
                for keys in self.algebra.form(self.algebra.negate(self.node("propertyNames"))).strings
            ]
        least = self.count("minProperties", 0)
        most = self.count("maxProperties", UNBOUNDED)
        if max(least, len(required)) > most:
            return None
        return Objects(
            properties,
            tuple(properties),
            required,
            required,
            tuple([rule for rule in rules if rule.value is not ANY]) if rules else (),
            least,
            most,
            "properties" in given,
            says or "patternProperties" in given or "propertyNames" in given,
            ALL_STRINGS if not annotate else None if says else unseen,
        )
