"""Plans a value under its own rules. With the imports at hand, they become a part of its schema."""

from __future__ import annotations

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.constants import listing
from oc_backend.frontends.json_schema.algebra.operations import parts_of
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS, ON_SIBLINGS, FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import Form, Node, Ruled
from oc_backend.frontends.json_schema.algebra.strings import Strings
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, Plan, RuledPlan
from oc_backend.frontends.json_schema.plan.rules import quotes


def plan(planner: Planner, ruled: Ruled) -> RuledPlan | None:
    """None if it plainly holds no value. Parts that differ in no rule on imports have the very same node."""
    for rule in ruled.rules:
        if rule.name in ON_SIBLINGS:
            detail = "it belongs on a declared property, and names an earlier one of the same object"
            raise MalformedError(detail, rule.where, keyword=rule.name)
    on_imports = tuple(rule for rule in ruled.rules if rule.name in ON_IMPORTS)
    key = planner.node_of(Ruled(on_imports, ruled.form))
    if key not in planner.parts:
        planner.parts[key] = made = _plan_imports(planner, on_imports, ruled.form)
        if made:
            planner.forms[made.node] = ruled.form
    found = planner.parts[key]
    return found and found._replace(rules=ruled.rules)


def _plan_imports(planner: Planner, rules: tuple[FieldRule, ...], form: Form) -> RuledPlan | None:
    algebra, imports = planner.algebra, planner.imports
    planner.has_dead_shapes = True
    for name, argument, where in rules:
        if imports is None:
            continue
        if argument not in imports:
            raise unknown_import(argument, where)
        if name == "memberOf":
            form = algebra.meet(form, listing(algebra, imports[argument]))
        elif name == "notMemberOf":
            form = algebra.subtract(form, listing(algebra, imports[argument]))
    part = RuledPlan(rules, Node(form, where=rules[0].where if rules else algebra.where))
    return _with_quotes(planner, part) if part.named("quoteOf") else part


def unknown_import(name: str, where: str) -> MalformedError:
    return MalformedError(f"unknown import {name[:40]!r}", where, "Send it under the imports' data")


def _with_quotes(planner: Planner, part: RuledPlan) -> RuledPlan | None:
    """Keeps the listed strings that are quotes, and finds the quotes in each language."""
    algebra, rules = planner.algebra, part.named("quoteOf")
    planner.solve(part.node)
    strings = planner.plans[part.node]
    assert strings is not None
    sources = dict.fromkeys(rule.argument for rule in rules)
    if planner.imports is None:
        if not part.named("memberOf") and (strings.words or len(sources) > 1 or part.named("notMemberOf")):
            raise NeedsImports
        return part
    if strings.strings and len(sources) > 1:
        raise UnsupportedError("a string can quote only one import", rules[-1].where, "Join the imports", "quoteOf")
    words = strings.words
    for name in sources:
        texts = quotes.texts_of(planner.imports[name])
        words = quotes.quoted(words, texts, algebra.work)
    found = tuple(each for language in strings.strings if (each := quotes.find(texts, language, algebra.limits)))
    if not words and not found:
        return None
    node = Node(Form(strings=(Strings(),)), where=part.node.where)
    planner.adopt({node: Plan([], words, [each.language for each in found], [], [], [], [])})
    return RuledPlan(part.rules, node, found)


def is_slot(planner: Planner, part: RuledPlan) -> bool:
    """Whether its values come with each request's imports."""
    return planner.imports is None and bool(part.named("memberOf", "quoteOf"))


def are_all_under(planner: Planner, node: Node, *names: str) -> bool:
    """Whether the node has values, and each is under one of these rules."""
    form = planner.algebra.form(node)
    under = [any(rule.name in names for rule in part.rules) for part in form.ruled]
    return bool(under) and all(under) and not form.written.has_shapes


def is_reference(planner: Planner, node: Node) -> bool:
    """Whether the node is one `refersTo` and nothing else."""
    if not planner.algebra.has_rules:
        return False
    return are_all_under(planner, node, "refersTo") and len(planner.algebra.form(node).ruled) == 1


def without(planner: Planner, node: Node, *names: str) -> Node:
    """The node as it would be without these rules."""
    found = parts_of(planner.algebra.form(node))
    if len(found) == 1:
        return node
    return planner.node_of(*(Ruled(tuple(r for r in rules if r.name not in names), form) for rules, form in found))


def plans_of(planner: Planner, node: Node) -> list[Plan]:
    """The plans that hold a node's values, whatever its rules take from them: its own, and those of its parts."""
    if node not in planner.plans:
        planner.solve(node)
    own = planner.plans[node]
    found = [own, *(planner.plans[part.node] for part in own.ruled)] if own else []
    return [each for each in found if each is not None]
