"""Lets vLLM's configuration and command line name our backend."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any, Literal, get_args

NAME = "oc"


def is_ours(vllm_config: Any) -> bool:
    return getattr(vllm_config.structured_outputs_config, "backend", None) == NAME


def widen(module: ModuleType, require: Callable[[], None]) -> None:
    """Add our name to the backends. Alone, that would serve with xgrammar, so choosing it `require`s every seam."""
    from pydantic.dataclasses import rebuild_dataclass

    config = getattr(module, "StructuredOutputsConfig", None)
    validator = config and config.__pydantic_decorators__.model_validators.get("_validate_structured_output_config")
    if not config or not validator:
        return
    original = validator.func

    def validate(self: Any) -> Any:
        if self.backend != NAME:
            return original(self)
        require()
        return self

    names = Literal[(*get_args(config.__annotations__["backend"]), NAME)]  # type: ignore[valid-type]
    config.__annotations__["backend"] = config.__dataclass_fields__["backend"].type = names
    config.__pydantic_fields__["backend"].annotation = names
    validator.func = validate
    rebuild_dataclass(config, force=True)


def add_flag(original: Callable[..., Any], parser: Any) -> Any:
    parser = original(parser)
    parser.add_argument("--guided-decoding-backend", help="Short for --structured-outputs-config.backend, such as oc.")
    return parser


def read_flag(original: Callable[..., Any], cls: type, args: Any) -> Any:
    engine_args = original(cls, args)
    name, config = getattr(args, "guided_decoding_backend", None), engine_args.structured_outputs_config
    if name:
        if config.backend not in ("auto", name):
            raise ValueError(
                f"--guided-decoding-backend is {name}, but --structured-outputs-config has {config.backend}"
            )
        engine_args.structured_outputs_config = replace(config, backend=name)
    return engine_args


def hide_from_rust(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """The optional Rust front end knows neither our flag nor our name. The engine still picks us, by its own config."""
    given = original(*arguments, **keywords)
    config = given.get("structured_outputs_config")
    name = given.pop("guided_decoding_backend", None)
    if isinstance(config, dict) and config.get("backend") == NAME:
        config["backend"] = "auto"
    elif name and name != NAME:
        given["structured_outputs_config"] = {**(config or {}), "backend": name}
    return given
