"""The places where we lean on an engine, and what becomes of us in a release that has moved one.

A few seams are required. Each of the others belongs to a feature, which is left to the engine unless all of its seams
are there. They are checked against the engine's source, so nothing here imports an engine, and `doctor` is quick.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from importlib.util import find_spec
from logging import Logger
from pathlib import Path
from typing import Any, NamedTuple

from oc_backend.hosts import patching

NAME = "oc"
BUDGETS = "budgets"  # the one feature without which a request may be refused


class Seam(NamedTuple):
    """A function, method or class of the engine. With no `name`, it is the module itself."""

    module: str
    name: str = ""
    parameters: str = ""  # the function's leading ones
    uses: str = ""  # the attributes and other names that its source must still mention
    wrapper: str = ""  # "module:function", called in its place, with the original before the arguments


class Feature(NamedTuple):
    name: str
    otherwise: str  # what happens without it, for the operator
    seams: Sequence[Seam]
    instead: Sequence[Seam] = ()  # what is patched without it


class Unfit(RuntimeError):
    """We were asked for, and cannot run on this release of the engine."""


@dataclass
class Plugin:
    engine: str
    oldest: str
    tested: str
    required: Sequence[Seam]
    features: Sequence[Feature]
    active: bool = False

    @cached_property
    def version(self) -> str | None:
        return next((found.version for found in metadata.distributions(name=self.engine.lower())), None)

    @cached_property
    def problem(self) -> str | None:
        """Why we cannot run on the installed release."""
        # A build from a checkout without tags calls itself 0.0 or 0.1, so only its seams can tell.
        if self.version and (0, 2) < _numbers(self.version) < _numbers(self.oldest):
            return f"it is older than {self.oldest}"
        missing = moved(self.required)
        return f"it lacks {'; '.join(missing)}" if missing else None

    @cached_property
    def fallbacks(self) -> dict[str, str]:
        """For each feature that the installed release leaves no room for, what happens without it, and why."""
        return {
            feature.name: f"{feature.otherwise}, since this release lacks {'; '.join(missing)}"
            for feature in self.features
            if (missing := moved(feature.seams))
        }

    def require(self) -> None:
        if self.problem:
            raise Unfit(
                f"oc-backend cannot run on {self.engine} {self.version}: {self.problem}. "
                f"Use {self.engine} {self.oldest} to {self.tested}, or another backend."
            )

    def activate(self) -> None:
        """Patch this process, once a configuration in it has named us."""
        if not self.active:
            self.require()
            self.active = True
            patch(self.required)
            for feature in self.features:
                patch(feature.instead if feature.name in self.fallbacks else feature.seams)
            _tree.cache_clear()

    def log_fallbacks(self, logger: Logger) -> None:
        for name, text in self.fallbacks.items():
            logger.warning("oc-backend runs without its %s: %s", name, text)


def patch(seams: Iterable[Seam]) -> None:
    for seam in seams:
        if seam.wrapper:
            patching.wrap(seam.module, seam.name, seam.wrapper)


def moved(seams: Iterable[Seam]) -> list[str]:
    """What the installed engine lacks of these seams."""
    return [missing for seam in seams if (missing := _missing(seam))]


def _missing(seam: Seam) -> str | None:
    place = f"{seam.module}.{seam.name}".rstrip(".")
    node: Any = _tree(seam.module)
    for name in filter(None, seam.name.split(".")):
        node = next((child for child in getattr(node, "body", ()) if _defines(child, name)), None)
    if node is None:
        return place
    wanted = seam.parameters.split()
    found = [argument.arg for argument in node.args.args] if hasattr(node, "args") else []
    if found[: len(wanted)] != wanted:
        return f"{place}({', '.join(wanted)})"
    mentioned = {getattr(each, field, None) for each in ast.walk(node) for field in _NAMING} if seam.uses else set()
    unused = [name for name in seam.uses.split() if name not in mentioned]
    return f"{', '.join(unused)} in {place}" if unused else None


_NAMING = ("id", "attr", "name", "arg")  # the fields in which a syntax tree keeps names


def _defines(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return any((alias.asname or alias.name) == name for alias in statement.names)
    return getattr(statement, "name", None) == name


@cache
def _tree(module: str) -> ast.Module | None:
    package, *rest = module.split(".")
    spec = find_spec(package)
    for folder in (spec.submodule_search_locations or ()) if spec else ():
        for path in (Path(folder, *rest).with_suffix(".py"), Path(folder, *rest, "__init__.py")):
            if path.is_file():
                return ast.parse(path.read_bytes())
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"(?:^|\.)(\d+)", version.partition("+")[0])[:3]))
