"""Patches an engine's functions when their modules are imported, and never imports one of those itself."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any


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


def wrap(module: str, name: str, wrapper: str) -> None:
    """Have `wrapper`, as "module:function", called in place of a function or method, with the original first."""
    when_imported(module, partial(_wrap, name, wrapper))


def _wrap(path: str, wrapper_path: str, module: ModuleType) -> None:
    *owners, name = path.split(".")
    owner = getattr(module, owners[0], None) if owners else module
    held = vars(owner).get(name) if owner else None
    if held is None:
        return
    original = getattr(held, "__func__", held)

    @cache
    def wrapper() -> Any:
        home, function = wrapper_path.split(":")
        return getattr(import_module(home), function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        return wrapper()(original, *arguments, **keywords)

    async def await_call(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    patched = wraps(original)(await_call if iscoroutinefunction(original) else call)
    vars(patched)["oc_wrapper"] = wrapper_path
    setattr(owner, name, type(held)(patched) if isinstance(held, staticmethod | classmethod) else patched)
