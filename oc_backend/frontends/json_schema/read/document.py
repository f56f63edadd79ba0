"""Reads a schema document into nodes. Keywords that combine schemas are rewritten with and, or and not."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.algebra import conditions
from oc_backend.frontends.json_schema.algebra.constants import listing
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from oc_backend.frontends.json_schema.algebra.one_of import exclusive
from oc_backend.frontends.json_schema.algebra.operations import Algebra, of_parts, parts_of
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    ANY_FORM,
    NEVER,
    NO_FORM,
    NULLABLE_NODES,
    TYPE_NODES,
    TYPES,
    Arrays,
    Form,
    Node,
    Objects,
    Ruled,
    objects_form,
)
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.read import lenient
from oc_backend.frontends.json_schema.read.assertions import Keywords, Reader
from oc_backend.frontends.json_schema.read.evident import with_spoken_types
from oc_backend.frontends.json_schema.read.field_rules import apply_rules, misplaced, read_rules
from oc_backend.frontends.json_schema.read.keywords import ARRAY, ASSERTIONS, COMBINES, NUMBER, OBJECT, STRING, known_in
from oc_backend.frontends.json_schema.read.lenient import USUAL
from oc_backend.frontends.json_schema.read.references import References, Resource, enter, escape
from oc_backend.frontends.json_schema.read.settings import NAMES as SETTINGS
from oc_backend.grammar.expr import UNBOUNDED

_BESIDE_TYPE = frozenset(ASSERTIONS) - {"type"} | {*SETTINGS}
_BESIDE_REFERENCE = frozenset(ASSERTIONS) - {"$ref"} | {"$id", *SETTINGS}
_DEPENDENCIES = frozenset({"dependencies", "dependentRequired", "dependentSchemas"})
_WATCHED = frozenset(ASSERTIONS) | {"x-guidance"}  # the keywords that are never passed over in silence
_KNOWN_IN = {draft: known_in(draft) for draft in (0, *range(4, 10), 2019, 2020)}

# The bits of a mode of reading. A schema has a node for each mode that it is read in.
_ANNOTATE = 1  # its shapes also know which members they have evaluated
_TESTING = 2  # it lies under `if` or `not`, so it describes nothing to write: it is not narrowed, and gets no notes


class SchemaNode(Node):
    """The node of one schema object."""

    def __init__(self, document: Document, schema: dict[str, Any], resource: Resource, where: str, mode: int) -> None:
        self.form, self.make, self.where, self.atoms = None, None, where, ()
        self.document = document
        self.schema = schema
        self.resource = resource
        self.mode = mode
        self.is_reference = False  # It has no other keyword than `$ref`.

    def evaluate(self) -> Form:
        return self.document.follow(self) if self.is_reference else self.document.evaluate(self)


class Listed(NamedTuple):
    """An `enum`, and the node of the schema that may rule some of its values out."""

    values: list[Any]
    where: str
    node: Node


class Branches(NamedTuple):
    """The branches of an `anyOf` or a `oneOf`, and what else a value of theirs must meet."""

    forms: list[Form]
    where: str
    context: list[Form]


class Document(Reader):
    """The nodes of one schema document. `root` is that of the whole."""

    def __init__(self, document: Any, algebra: Algebra, options: Options) -> None:
        self.algebra = algebra
        self.narrow, self.coerce_one_of = options.narrow, options.coerce_one_of
        self.notes: dict[str, None] = {}  # on each lenient reading
        self.enums: list[Listed] = []  # These two are for the notes on what can never be written.
        self.branches: list[Branches] = []
        self.references = References(document, self.notes)
        self._nodes: dict[tuple[int, int], SchemaNode] = {}  # by the schema's identity and the mode
        self._bare_references: dict[tuple[str, str, int], SchemaNode] = {}  # by reference, base URI and mode
        if not isinstance(document, dict | bool):
            raise _not_a_schema(document, "#")
        self.root = self.node(document, self.references.root, "#")

    def release(self) -> None:
        """Lets go of the nodes, which refer back to this."""
        self.root = NEVER
        self._nodes, self._bare_references, self.enums, self.branches = {}, {}, [], []

    def note(self, where: str, text: str) -> None:
        self.notes[f"{where}: {text}"] = None

    def _note_keyword(self, where: str, keyword: str, text: str) -> None:
        self.note(f"{where}/{keyword}", text)

    def node(self, schema: Any, resource: Resource, where: str, mode: int = 0) -> Node:
        if type(schema) is not dict:
            if isinstance(schema, bool):
                return ANY if schema else NEVER
            meant = lenient.as_schema(schema)
            if meant is None:
                raise _not_a_schema(schema, where)
            self.note(where, f"{lenient.shown(schema)} was read as {lenient.shown(meant)}")
            return self.node(meant, resource, where, mode)
        if not _has_any(schema, _BESIDE_TYPE) and (typed := _node_of_type(schema.get("type", ANY))):
            return typed
        key = (id(schema), mode)  # The node keeps the schema alive, so no other can have its identity.
        node = self._nodes.get(key)
        if node is None:
            node = SchemaNode(self, schema, resource, where, mode)
            reference = schema.get("$ref")
            if type(reference) is str and not _has_any(schema, _BESIDE_REFERENCE):  # Let equal references be one node.
                node.is_reference = True
                node = self._bare_references.setdefault((reference, resource.uri, mode), node)
            self._nodes[key] = node
        return node

    def follow(self, node: SchemaNode) -> Form:
        """A short way for a schema that is only a `$ref`."""
        self.algebra.spend(5)
        target = self.references.resolve("$ref", node.schema["$ref"], node.resource, f"{node.where}/$ref")
        return self.algebra.form(self.node(target.schema, target.resource, target.where, node.mode))

    def evaluate(self, node: SchemaNode) -> Form:
        schema, resource, mode = node.schema, node.resource, node.mode
        if "$id" in schema or "id" in schema:
            resource = enter(schema, resource, node.where)
        given, groups = self._given(schema, resource.draft, node.where)
        self.algebra.spend(4 + len(given))
        narrow = self.narrow and not mode & _TESTING
        keywords = Keywords(self.algebra, given, resource, node.where, self, mode & _TESTING, narrow)
        has_unevaluated = "unevaluatedProperties" in given or "unevaluatedItems" in given
        if has_unevaluated:
            mode |= _ANNOTATE
        form = self._own(keywords, groups, bool(mode & _ANNOTATE))
        if groups & COMBINES:
            form = self._combined(keywords, form, mode)
        if (("enum" in given and not _is_list_of_strings(form, given)) or "allOf" in given) and not mode & _TESTING:
            self._record_enums(given, node)
        if has_unevaluated:
            form = self._with_unevaluated(keywords, form)
        if schema.get("x-oc") is not None:
            rules = read_rules(self.algebra, schema["x-oc"], f"{node.where}/x-oc", is_tested=bool(mode & _TESTING))
            form = apply_rules(self.algebra, form, rules)
        return form

    def _given(self, schema: dict[str, Any], draft: int, where: str) -> tuple[dict[str, Any], int]:
        """The keywords that count, as they were meant, and their groups."""
        known = _KNOWN_IN[draft]
        if 0 < draft < 2019 and schema.get("$ref") is not None:
            known = {"$ref": COMBINES}
        given, groups, is_usual = {}, 0, True
        for keyword, value in schema.items():
            if keyword in known:
                given[keyword] = value
                groups |= known[keyword]
                if keyword == "type":
                    is_usual &= _node_of_type(value) is not None or lenient.are_type_names(value)
                elif type(value) not in USUAL[keyword]:
                    is_usual = False
            elif keyword in _WATCHED and value is not None:
                self._pass_over(keyword, draft, f"{where}/{keyword}")
        if not is_usual:
            given, groups = lenient.repair(given, draft, partial(self._note_keyword, where)), 0
            for keyword in given:
                groups |= known[keyword]
        return given, groups

    def _pass_over(self, keyword: str, draft: int, where: str) -> None:
        if keyword == "x-guidance":
            self.note(where, "it is ignored below the root, as llguidance ignores it")
        elif keyword in _KNOWN_IN[draft]:
            self.note(where, f"it is ignored beside $ref, as draft {draft} says")
        else:
            self.note(where, f"it is ignored, since draft {draft} does not have it")

    def _record_enums(self, given: dict[str, Any], node: Node) -> None:
        if "enum" in given and len(given) > 1:
            self.enums.append(Listed(given["enum"], f"{node.where}/enum", node))
        for index, branch in enumerate(given.get("allOf", ())):
            if type(branch) is dict and type(branch.get("enum")) is list and "$ref" not in branch:
                self.enums.append(Listed(branch["enum"], f"{node.where}/allOf/{index}/enum", node))

    def _types(self, keywords: Keywords) -> Form:
        names = keywords.given.get("type", ANY)
        if (names is ANY or "nullable" not in keywords.given) and (usual := _node_of_type(names)):
            return self.algebra.form(usual)
        names = names if isinstance(names, list) else [names]
        if not all([isinstance(name, str) and name in TYPES for name in names]):
            raise keywords.malformed("type", f"one or a list of {', '.join(TYPES)}")
        if keywords.given.get("nullable") is True:
            names = [*names, "null"]
        return TYPES[names[0]] if len(names) == 1 else self.algebra.join([TYPES[name] for name in names])

    def _own(self, keywords: Keywords, groups: int, annotate: bool) -> Form:
        """The form of the keywords that hold no schema for the value itself."""
        form = self._types(keywords)
        if groups & ~COMBINES:
            numbers, strings, arrays, objects = form.numbers, form.strings, form.arrays, form.objects
            # Bounds and patterns are checked for faults even where the type rules their values out.
            if groups & NUMBER:
                number = keywords.numbers(numbers[0] if numbers else ALL_NUMBERS)
                numbers = (number,) if numbers and number else ()
            if groups & STRING and (strings or "format" not in keywords.given):
                string = keywords.strings()
                strings = (string,) if strings and string else ()
            if groups & ARRAY and arrays:
                arrays = (array,) if (array := keywords.arrays(annotate)) else ()
            if groups & OBJECT and objects:
                objects = (shape,) if (shape := keywords.objects(annotate)) else ()
            form = Form(form.literals, numbers, strings, arrays, objects)
        if keywords.narrow and "type" not in keywords.given:
            form = with_spoken_types(form, keywords.given)
        if "const" in keywords.given:
            form = self.algebra.meet(form, listing(self.algebra, [keywords.given["const"]]))
        if "enum" in keywords.given:
            if not isinstance(keywords.given["enum"], list):
                raise keywords.malformed("enum", "a list of values")
            listed = listing(self.algebra, keywords.given["enum"])
            form = Form(strings=listed.strings) if form is TYPES["string"] else self.algebra.meet(form, listed)
        return form

    def _form(self, keywords: Keywords, schema: Any, where: str, mode: int) -> Form:
        return self.algebra.form(self.node(schema, keywords.resource, where, mode))

    def _forms(self, keywords: Keywords, keyword: str, mode: int) -> list[Form]:
        return [self._form(keywords, schema, where, mode) for schema, where in keywords.each(keyword)]

    def _combined(self, keywords: Keywords, own: Form, mode: int) -> Form:
        """Keys are merged in order of appearance. Conditions and exclusions come last, with most to go on."""
        algebra, given, where = self.algebra, keywords.given, keywords.where
        parts: list[Form] = [own] if "properties" not in given else []
        before_one_of = None  # how many parts come before that keyword
        unions = []  # each `anyOf`, with its place among the parts
        for keyword, value in given.items():
            if keyword == "properties":
                parts.append(own)
            elif keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
                target = self.references.resolve(keyword, value, keywords.resource, f"{where}/{keyword}")
                parts.append(algebra.form(self.node(target.schema, target.resource, target.where, mode)))
            elif keyword == "allOf":
                parts += self._forms(keywords, keyword, mode)
            elif keyword == "anyOf" or (keyword == "oneOf" and self.coerce_one_of):
                branches = self._forms(keywords, keyword, mode)
                unions.append((keyword, branches, len(parts)))
                parts.append(self._subsets(branches) if mode & _ANNOTATE else algebra.join(branches))
            elif keyword == "oneOf":
                before_one_of = len(parts)
        for keyword, branches, place in () if mode & _TESTING else unions:
            self.branches.append(Branches(branches, f"{where}/{keyword}", parts[:place] + parts[place + 1 :]))
        if before_one_of is None:
            form = algebra.meet_all(parts)
        else:
            before, after = algebra.meet_all(parts[:before_one_of]), algebra.meet_all(parts[before_one_of:])
            form = self._one_of(keywords, before, after, mode)
        if "if" in given and (mode & _ANNOTATE or "then" in given or "else" in given):
            condition = self._form(keywords, given["if"], f"{where}/if", mode | _TESTING)
            then = self._form(keywords, given.get("then", True), f"{where}/then", mode)
            otherwise = self._form(keywords, given.get("else", True), f"{where}/else", mode)
            passed = algebra.meet(algebra.meet(form, condition), then)
            form = algebra.join([passed, algebra.subtract(algebra.meet(form, otherwise), condition)])
        if _has_any(given, _DEPENDENCIES):
            entries = [
                (keyword, *entry) for keyword in sorted(_DEPENDENCIES) for entry in keywords.mapping(keyword).items()
            ]
            form = algebra.meet_all([form, *[self._dependency(keywords, *entry, mode) for entry in entries]])
        if "not" in given:
            form = algebra.subtract(form, self._form(keywords, given["not"], f"{where}/not", _TESTING))
        return form

    def _subsets(self, branches: list[Form]) -> Form:
        """Every branch that passes counts toward what is evaluated, so each set of branches is a way to pass."""
        union = NO_FORM
        for branch in branches:
            union = self.algebra.join([union, branch, self.algebra.meet(union, branch)])
        return union

    def _one_of(self, keywords: Keywords, before: Form, after: Form, mode: int) -> Form:
        """Each branch is met with what comes before and after the keyword first, which rules most rivals out."""
        algebra = self.algebra
        branches = self._forms(keywords, "oneOf", mode)
        met = [algebra.meet(algebra.meet(before, branch), after) for branch in branches]
        alone = exclusive(algebra, branches, met, spoils=keywords.narrow)
        if not mode & _TESTING:
            self.branches.append(Branches(alone, f"{keywords.where}/oneOf", []))
        return algebra.join(alone)

    def _dependency(self, keywords: Keywords, keyword: str, key: str, value: Any, mode: int) -> Form:
        """The key is absent, or else it is present with what it depends on."""
        absent = Objects({key: NEVER})
        if value is None or (isinstance(value, str) and keyword != "dependentSchemas"):  # Draft 3 took one name.
            meant = [] if value is None else [value]
            self.note(
                f"{keywords.where}/{keyword}/{escape(key)}",
                f"{lenient.shown(value)} was read as {lenient.shown(meant)}",
            )
            value = meant
        if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(value, list)):
            required = tuple(dict.fromkeys((key, *keywords.names(keyword, value, f"/{escape(key)}"))))
            return objects_form(absent, Objects({}, required)) if len(required) > 1 else ANY_FORM
        then = self._form(keywords, value, f"{keywords.where}/{keyword}/{escape(key)}", mode)
        if then.ruled:
            raise misplaced(then.ruled[0].rules[0], f"a value's own schema, not on one under {keyword}")
        return objects_form(absent, *self.algebra.meet(Form(objects=(Objects({}, (key,)),)), then).objects)

    def _with_unevaluated(self, keywords: Keywords, form: Form) -> Form:
        if "unevaluatedProperties" in keywords.given:
            node = keywords.node("unevaluatedProperties")
            form = _changed(form, "objects", lambda shape: conditions.with_unevaluated(self.algebra, shape, node))
        if "unevaluatedItems" in keywords.given and (form.arrays or form.ruled):
            item = keywords.node("unevaluatedItems")
            form = _changed(form, "arrays", lambda shape: [self._with_unevaluated_items(shape, item)])
        return form

    def _with_unevaluated_items(self, shape: Arrays, node: Node) -> Arrays:
        algebra, count = self.algebra, shape.evaluated_prefix
        if count == UNBOUNDED:
            return shape
        node = algebra.either([node, *shape.evaluated_nodes])
        prefix = (*shape.prefix[:count], *(algebra.both(item, node) for item in shape.prefix[count:]))
        return shape._replace(prefix=prefix, rest=algebra.both(shape.rest, node), evaluated_prefix=UNBOUNDED)


def _has_any(schema: dict[str, Any], keywords: frozenset[str]) -> bool:
    for keyword in schema:  # noqa: SIM110 (a generator is slow when compiled)
        if keyword in keywords:
            return True
    return False


def _node_of_type(name: object) -> Node | None:
    """For the usual values of `type`, the node that all schemas share. `ANY` stands for no such keyword."""
    if isinstance(name, str):
        return TYPE_NODES.get(name)
    if isinstance(name, list) and len(name) == 2 and "null" in name:
        other = name[name[0] == "null"]
        return NULLABLE_NODES.get(other) if isinstance(other, str) else None
    return ANY if name is ANY else None


def _is_list_of_strings(form: Form, given: dict[str, Any]) -> bool:
    """Whether the form plainly holds all of its `enum`."""
    strings = form.strings
    return len(strings) == 1 and not strings[0].tests and len(strings[0].words or ()) == len(given["enum"])


def _changed(form: Form, field: str, change: Callable[[Any], Iterable[Any]]) -> Form:
    """The form with each shape of one type replaced by what `change` gives, in its evident part too."""
    if form.ruled:
        return of_parts(Ruled(rules, _changed(part, field, change)) for rules, part in parts_of(form))
    shapes = getattr(form, field)
    changed: dict[str, Any] = {field: tuple(part for shape in shapes for part in change(shape))}
    evident = form.evident
    if evident:
        evident = evident._replace(**changed) if getattr(evident, field) is shapes else _changed(evident, field, change)
    return form._replace(**changed, evident=evident)


def _not_a_schema(value: Any, where: str) -> MalformedError:
    shown = "a list" if isinstance(value, list) else repr(value)[:40]
    return MalformedError(f"expected a schema, which is an object or a boolean, not {shown}", where)
