"""The places where we lean on an engine: checked against its source, and patched when its modules are imported.

Nothing here imports an engine, so a server that does not use us pays nothing, and `doctor` is quick.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial, wraps
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from inspect import iscoroutinefunction
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple


class Seam(NamedTuple):
    """A function or method, and its leading parameters.

    `wrapper`, as "module:function", is called in its place, with the original before the arguments.
    """

    module: str
    name: str
    parameters: str
    wrapper: str = ""


@cache
def _tree(module: str) -> ast.Module | None:
    package, *rest = module.split(".")
    spec = find_spec(package)
    for folder in (spec.submodule_search_locations or ()) if spec else ():
        for path in (Path(folder, *rest).with_suffix(".py"), Path(folder, *rest, "__init__.py")):
            if path.is_file():
                return ast.parse(path.read_bytes())
    return None


def _matches(seam: Seam) -> bool:
    node: Any = _tree(seam.module)
    for name in seam.name.split("."):
        node = next((child for child in getattr(node, "body", ()) if getattr(child, "name", "") == name), None)
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    wanted = seam.parameters.split()
    return [argument.arg for argument in node.args.args][: len(wanted)] == wanted


def moved(seams: Iterable[Seam]) -> list[str]:
    """The seams that the installed engine does not have."""
    return [f"{seam.module}.{seam.name}({seam.parameters.replace(' ', ', ')})" for seam in seams if not _matches(seam)]


def require(engine: str, version: str, seams: Iterable[Seam]) -> None:
    if missing := moved(seams):
        raise RuntimeError(
            f"oc-backend cannot run on this release of {engine}, which lacks {'; '.join(missing)}. "
            f"It is tested with {engine} {version}."
        )


class _Watcher(MetaPathFinder):
    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], None]]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in self.actions else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self.act(name, module)

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec

    def act(self, name: str, module: ModuleType) -> None:
        for action in self.actions.pop(name, ()):
            action(module)


_watcher = _Watcher()


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    """A module that is in the middle of its import waits for the next `catch_up`."""
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    _watcher.actions.setdefault(name, []).append(action)
    catch_up()


def catch_up() -> None:
    for name in _watcher.actions.keys() & sys.modules.keys():
        if not getattr(sys.modules[name].__spec__, "_initializing", False):
            _watcher.act(name, sys.modules[name])


def patch(seams: Iterable[Seam]) -> None:
    for seam in seams:
        if seam.wrapper:
            when_imported(seam.module, partial(_wrap, seam))


def _wrap(seam: Seam, module: ModuleType) -> None:
    *owners, name = seam.name.split(".")
    owner = getattr(module, owners[0], None) if owners else module
    held = vars(owner).get(name) if owner else None
    if held is None:
        return  # `require` reports it, if the server asks for us.
    original = getattr(held, "__func__", held)

    @cache
    def wrapper() -> Any:
        home, function = seam.wrapper.split(":")
        return getattr(import_module(home), function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        return wrapper()(original, *arguments, **keywords)

    async def await_call(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    patched = wraps(original)(await_call if iscoroutinefunction(original) else call)
    setattr(owner, name, type(held)(patched) if isinstance(held, staticmethod | classmethod) else patched)
