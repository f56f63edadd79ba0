"""The quotes of an import: which there are in a language, and the lexeme that reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oc_backend.frontends.json_schema.algebra.strings import Language, encodable
from oc_backend.frontends.json_schema.plan.plans import Quotes
from oc_backend.grammar import languages
from oc_backend.grammar.terminals import Pattern, Quote
from oc_backend.limits import Limits
from oc_backend.support.work import Work

_SURROGATE = re.compile("[\ud800-\udfff]")
_CHARS_PER_STEP = 10_000  # that are searched for a listed string


def texts_of(values: Iterable[Any]) -> tuple[str, ...]:
    """The strings of an import. No output can hold a lone surrogate, so a string is cut at each."""
    texts = [value for value in values if type(value) is str]
    return tuple(texts if encodable(texts) is texts else (cut for text in texts for cut in _SURROGATE.split(text)))


def find(texts: tuple[str, ...], language: Language, limits: Limits) -> Quotes | None:
    """None if there is no quote."""
    reaches = languages.longest_matches(language.expression, texts, limits, language.least, language.most)
    return Quotes(texts, language, reaches) if reaches else None


def quoted(words: Sequence[str], texts: Sequence[str], work: Work) -> list[str]:
    """Those of the words that are substrings of a text."""
    work.spend(len(words) * (sum(map(len, texts)) + 100 * len(texts)) // _CHARS_PER_STEP)
    return [word for word in words if any(word in text for text in texts)]


def each_quote(quotes: Quotes, work: Work) -> Iterator[str]:
    """Every quote, as often as it occurs."""
    reaches = iter(memoryview(quotes.reaches).cast("i"))
    for text in quotes.texts:
        for start, reach in zip(range(len(text) + 1), reaches, strict=False):
            for end in range(start + quotes.language.least, start + reach + 1):
                work.spend(1 + (end - start) // 64)
                if languages.matches(quotes.language.expression, text[start:end], work.limits):
                    yield text[start:end]


def lexeme(quotes: Quotes, encoding: int) -> Quote:
    expression, least, most = quotes.language
    return Quote(quotes.texts, Pattern(expression, encoding, least, most), quotes.reaches)
