"""Compiles constraints for one vocabulary, and keeps them for reuse."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oc_backend.compiling import sources
from oc_backend.compiling.cache import Cache
from oc_backend.compiling.constraint import Constraint
from oc_backend.compiling.generations import Generations
from oc_backend.compiling.primer import prime
from oc_backend.compiling.sources import Lowered, Source, as_text
from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan.plans import NeedsImports
from oc_backend.frontends.json_schema.read.settings import has_settings, may_hold_settings, split_settings
from oc_backend.frontends.json_schema.rules import imports as binding
from oc_backend.limits import Limits
from oc_backend.support.collector import hidden
from oc_backend.vocabulary import Vocabulary

_DEFAULT_LIMITS = Limits()
_ENTRY_BYTES = 1000


class _Entry:
    """A lowered source, and its constraint once one has been asked for, unless that depends on imports."""

    __slots__ = ("constraint", "lowered", "nbytes")

    def __init__(self, source: Source, lowered: Lowered | None) -> None:
        self.lowered = lowered  # None if it cannot be compiled apart from its imports
        self.nbytes = _ENTRY_BYTES + min(len(source.text), sources.LONGEST_KEY) + (lowered.nbytes if lowered else 0)
        self.constraint: Constraint | None = None


class Compiler:
    """Safe to share between threads. Without a vocabulary, its constraints give recognizers and reports only.

    `whitespace`, `property_order`, `additional_properties` and `narrow` are the defaults for JSON. `cache_bytes` is
    short for that one of the `limits`. With `isolate`, a costly constraint is compiled in another process, so that it
    does not keep the GIL from a server's other threads.
    """

    def __init__(
        self,
        vocabulary: Vocabulary | None = None,
        *,
        limits: Limits = _DEFAULT_LIMITS,
        whitespace: str = "flexible",
        property_order: str = "flexible",
        additional_properties: bool = True,
        narrow: bool = False,
        cache_bytes: int | None = None,
        isolate: bool = False,
    ) -> None:
        if not isinstance(vocabulary, Vocabulary | None):
            raise TypeError(f"expected a Vocabulary, not {type(vocabulary).__name__}; see Vocabulary.from_tokenizer")
        self.vocabulary = vocabulary
        self.limits = limits if cache_bytes is None else limits.replace(cache_bytes=cache_bytes)
        self._options = Options(whitespace, property_order, additional_properties, narrow)
        self._lower_isolated = None
        if isolate:
            from oc_backend.compiling import isolation  # It is slow to import.

            self._lower_isolated = isolation.lower
        self._cache = Cache(self.limits.cache_bytes)
        self._generations = Generations(vocabulary, self.limits)
        prime(self._generations.current().tables, self.limits, self._options)

    def json_schema(self, schema: Any, extensions: Any = None, imports: Any = None, **options: Any) -> Constraint:
        """From a dict, a bool, JSON text or a Pydantic type. An "x-oc" object at its root wins over the arguments."""
        limits = self.limits
        chosen = self._options.updated(options) if options else self._options
        if not isinstance(schema, (str, dict, bool, bytes)):
            schema = _schema_of(schema)
        if not isinstance(schema, dict):
            schema = as_text(schema, limits)
            if may_hold_settings(schema) and has_settings(parsed := sources.parse(schema, limits)):
                schema = parsed
        own_extensions = own_imports = None
        if isinstance(schema, dict):
            schema, chosen, own_extensions, own_imports = split_settings(schema, chosen)
            schema = as_text(schema, limits)
        extensions = extensions if own_extensions is None else own_extensions
        source = Source("json_schema", schema, chosen)
        if extensions is not None:
            source = source._replace(extensions=as_text(extensions, limits))
        imports = imports if own_imports is None else own_imports
        if isinstance(imports, (str, bytes)):
            imports = sources.parse(as_text(imports, limits), limits)
        return self._bound(source, imports)

    def regex(self, pattern: str) -> Constraint:
        """The whole output matches the pattern."""
        return self._constraint(Source("regex", self._checked(pattern, "a pattern"), self._options))

    def choice(self, choices: Iterable[str]) -> Constraint:
        """The output is exactly one of the strings."""
        if isinstance(choices, str | bytes | dict) or not isinstance(choices, Iterable):
            raise MalformedError(f"a choice must be a list of strings, not {type(choices).__name__}")
        return self._constraint(Source("choice", as_text(list(choices), self.limits), self._options))

    def grammar(self, text: str, **options: Any) -> Constraint:
        """From GBNF or Lark. The options are for the schemas inside it."""
        return self._constraint(Source("grammar", self._checked(text, "a grammar"), self._options.updated(options)))

    def structural_tag(self, document: Any, **options: Any) -> Constraint:
        """From a dict or JSON text in xgrammar's format. The options are for the schemas inside it."""
        text = as_text(document, self.limits)
        return self._constraint(Source("structural_tag", text, self._options.updated(options)))

    def compile(self, kind: str, spec: Any, **options: Any) -> Constraint:
        """`kind` names one of the methods above, or is "json_object". A choice may be JSON text."""
        if kind == "json_object":
            return self.json_schema('{"type":"object"}', **options)
        if kind == "choice":
            return self.choice(sources.parse(spec, self.limits) if isinstance(spec, str) else spec)
        if kind not in sources.KINDS:
            raise MalformedError(f"unknown kind {kind!r}", hint=f"Use one of {', '.join(sources.KINDS)}")
        constraint: Constraint = self.regex(spec) if kind == "regex" else getattr(self, kind)(spec, **options)
        return constraint

    def stats(self) -> dict[str, int]:
        """Counts for the cache of constraints, and for the shared tables."""
        cache, generations = self._cache, self._generations
        counts = {"hits": cache.hits, "misses": cache.misses, "evictions": cache.evictions}
        sizes = {"cache_bytes": cache.nbytes, "table_bytes": generations.nbytes}
        return {**counts, **sizes, "table_renewals": generations.renewals}

    def _checked(self, text: str, what: str) -> str:
        if not isinstance(text, str):
            raise MalformedError(f"{what} must be a string, not {type(text).__name__}")
        return as_text(text, self.limits)

    def _entry(self, source: Source) -> _Entry:
        return self._cache.get(source.key(), self._lower, source)

    def _lower(self, source: Source) -> _Entry:
        try:
            lowered = hidden((self._lower_isolated or sources.lower)(source, self.limits, self._lowered))
        except NeedsImports:
            return _Entry(source, None)
        return hidden(_Entry(source, lowered))

    def _lowered(self, source: Source) -> Lowered:
        lowered = self._entry(source).lowered
        if lowered is None:
            raise NeedsImports
        return lowered

    def _constraint(self, source: Source, entry: _Entry | None = None) -> Constraint:
        entry = entry or self._entry(source)
        if entry.constraint is None:
            assert entry.lowered is not None
            entry.constraint = hidden(Constraint(entry.lowered, (), self._generations))
        return entry.constraint

    def _bound(self, source: Source, imports: Any) -> Constraint:
        entry = self._entry(source)
        if entry.lowered is not None:
            grammar = entry.lowered.grammar
            if imports is None and not grammar.imports:
                return self._constraint(source, entry)
            values = binding.read(imports, grammar.imports, self.limits)
            if not grammar.slots:
                return self._constraint(source, entry)
            try:
                return Constraint(entry.lowered, binding.bind(grammar.slots, values, self.limits), self._generations)
            except NeedsImports:
                pass
        binding.read(imports, {}, self.limits)
        data = {"data": imports["data"] if imports else {}}
        return self._constraint(source._replace(imports=as_text(data, self.limits)))


def _schema_of(model: Any) -> Any:
    if isinstance(model, list | int | float | None):
        return model
    try:
        from pydantic import TypeAdapter

        return (model if isinstance(model, TypeAdapter) else TypeAdapter(model)).json_schema()
    except (ImportError, TypeError, RuntimeError) as error:
        expected = "a schema must be a dict, a bool, JSON text or a type that Pydantic can describe"
        raise MalformedError(f"{expected}: {str(error).splitlines()[0]}") from None
