"""Lets vLLM's configuration and command line name our backend. This runs on stock servers too, of any release."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from copy import copy
from types import ModuleType
from typing import Any, Literal, get_args

from oc_backend.hosts.seams import NAME, Unfit
from oc_backend.hosts.shelf import make_folder
from oc_backend.hosts.vllm.features import PLUGIN, SPECULATORS

_FLAG, _LONG_FLAG = "--guided-decoding-backend", "--structured-outputs-config"


class Process:
    """What is ours in this process. A script may make several engines, and then the newest counts."""

    front: Any = None  # the `Front`, where requests are validated


def is_ours(vllm_config: Any) -> bool:
    return getattr(getattr(vllm_config, "structured_outputs_config", None), "backend", None) == NAME


def drafts_are_ours(vllm_config: Any) -> bool:
    return getattr(vllm_config.speculative_config, "custom_method", None) == NAME


def register_method(module: ModuleType) -> None:
    """A release that has a registry of speculative methods has imported it with this module."""
    if register := getattr(sys.modules.get(SPECULATORS), "register_speculative_method", None):
        register(NAME, "oc_backend.hosts.vllm.method.Method")


def widen(module: ModuleType) -> None:
    """Add our name to the backends. Alone, that would serve with xgrammar, so choosing it activates the plugin."""
    from pydantic.dataclasses import rebuild_dataclass

    try:
        config = module.StructuredOutputsConfig
        validator = config.__pydantic_decorators__.model_validators["_validate_structured_output_config"]
        fields = config.__dataclass_fields__["backend"], config.__pydantic_fields__["backend"]
    except (AttributeError, KeyError):
        return
    original = validator.func

    def validate(self: Any) -> Any:
        if self.backend != NAME:
            return original(self)
        PLUGIN.activate()
        make_folder()
        return self

    names = Literal[(*get_args(fields[1].annotation), NAME)]  # type: ignore[valid-type]
    config.__annotations__["backend"] = fields[0].type = fields[1].annotation = names
    validator.func = validate
    rebuild_dataclass(config, force=True)


def add_flag(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Our flag is rewritten as vLLM's own before it is parsed, so the two cannot differ in effect."""
    parser = original(*arguments, **keywords)
    known = getattr(parser, "_option_string_actions", ())
    if _LONG_FLAG not in known or _FLAG in known:
        return parser
    parse = parser.parse_known_args

    def parse_known_args(args: Sequence[str] | None = None, namespace: Any = None) -> Any:
        try:
            return parse(_spelled_long(parser, sys.argv[1:] if args is None else args), namespace)
        except Unfit as error:
            sys.exit(str(error))

    def abbreviated(value: str) -> None:
        raise argparse.ArgumentTypeError("write this flag in full")

    text = f"Short for {_LONG_FLAG}.backend, such as {NAME}."
    parser.add_argument(_FLAG, type=abbreviated, default=argparse.SUPPRESS, help=text)
    parser.parse_known_args = parse_known_args
    return parser


def _spelled_long(parser: argparse.ArgumentParser, words: Sequence[str]) -> Sequence[str]:
    """By now vLLM has read any `--config` file, and has merged dotted flags into one JSON object."""
    if not any(word.partition("=")[0] == _FLAG for word in words):
        return words
    flags = argparse.ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    flags.add_argument(_FLAG, dest="name")
    flags.add_argument(_LONG_FLAG, dest="config", type=json.loads, default={})
    given, rest = flags.parse_known_args(words)
    if given.name == NAME:
        PLUGIN.require()
    if not isinstance(given.config, dict):
        parser.error(f"{_LONG_FLAG} must be a JSON object")
    if given.config.get("backend", "auto") not in ("auto", given.name):
        parser.error(f"{_FLAG} is {given.name}, but {_LONG_FLAG} has {given.config['backend']}")
    return [*rest, _LONG_FLAG, json.dumps({**given.config, "backend": given.name})]


def hide_from_rust(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """The optional Rust front end does not know our name. The engine still picks us, by its own configuration."""
    given = original(*arguments, **keywords)
    config = given.get("structured_outputs_config")
    if isinstance(config, dict) and config.get("backend") == NAME:
        config["backend"] = "auto"
    return given


def hide_from_beam_search(
    original: Callable[..., Any], self: Any, prompts: Any, params: Any, *arguments: Any, **keywords: Any
) -> Any:
    """Beam search has its own list of backends, and takes a request's label before the engine's configuration."""
    if params.structured_outputs is not None and is_ours(self.llm_engine.vllm_config):
        params = copy(params)
        params.structured_outputs = copy(params.structured_outputs)
        params.structured_outputs._backend = "xgrammar"
    return original(self, prompts, params, *arguments, **keywords)
