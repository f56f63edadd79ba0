"""The objects at a schema's root that carry options: our "x-oc", and llguidance's "x-guidance"."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError
from oc_backend.frontends import json_members
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_schema.algebra import rules
from oc_backend.frontends.json_schema.options import ALL_ESCAPES, OPTION_NAMES, Options
from oc_backend.limits import Limits
from oc_backend.support.work import Work

NAMES = ("x-oc", "x-guidance")
ROOT_NAMES = (*OPTION_NAMES, "extensions", "imports", "finish")  # in "x-oc"
_ESCAPES = ("\\u002", "\\u006", "\\u007")  # These start the escapes of their letters.

_GUIDANCE_FIELDS = (
    "whitespace_flexible",
    "whitespace_pattern",
    "item_separator",
    "key_separator",
    "json_allowed_escapes",
    "json_allow_general_unicode_escapes",
    "coerce_one_of",
    "lenient",
)


class Settings(NamedTuple):
    schema: Any  # without the two objects, but for the rules on the root itself
    options: Options
    extensions: Any = None
    imports: Any = None


def may_hold_settings(text: str) -> bool:
    """Whether a schema's text has to be parsed to tell."""
    return json_members.holds_any(text, NAMES) or json_members.holds_any(text, _ESCAPES)


def has_settings(schema: Any) -> bool:
    return isinstance(schema, dict) and not schema.keys().isdisjoint(NAMES)


def split_settings(schema: Any, options: Options) -> Settings:
    """Both objects win over the given options, and "x-oc" over "x-guidance"."""
    if not has_settings(schema):
        return Settings(schema, options)
    if schema.get("x-guidance") is not None:
        options = _with_guidance(options, _fields(schema, "x-guidance").exactly((), _GUIDANCE_FIELDS))
    own = {}
    if schema.get("x-oc") is not None:
        fields = _fields(schema, "x-oc").exactly((), (*ROOT_NAMES, *rules.NAMES))
        own = fields.values
        if own.get("finish") is not None:
            options = replace(options, finish=fields.flag("finish"))
        options = options.updated({name: own.get(name) for name in OPTION_NAMES})
    rest = {name: value for name, value in schema.items() if name not in NAMES}
    if on_root := {name: value for name, value in own.items() if name in rules.NAMES}:
        rest["x-oc"] = on_root
    return Settings(rest, options, own.get("extensions"), own.get("imports"))


def _fields(schema: dict[str, Any], name: str) -> Fields:
    return Fields(schema[name], f"#/{name}", Work(Limits(), "Make the options shorter"))


def _with_guidance(options: Options, fields: Fields) -> Options:
    """An option that is not given keeps our default."""
    given = {name for name, value in fields.values.items() if value is not None}
    changes: dict[str, Any] = {name: fields.text(name) for name in given & {"item_separator", "key_separator"}}
    if "whitespace_flexible" in given:
        changes["whitespace"] = r"[ \t\n\r]*" if fields.flag("whitespace_flexible") else "compact"
    if "whitespace_pattern" in given:
        changes["whitespace"] = f"(?:{fields.text('whitespace_pattern')})?"
    if "json_allowed_escapes" in given:
        letters = fields.text("json_allowed_escapes")
        if not set(letters) <= set(ALL_ESCAPES):
            raise MalformedError(f"expected some of the letters {ALL_ESCAPES}", f"{fields.where}/json_allowed_escapes")
        changes["escapes"] = "".join(letter for letter in ALL_ESCAPES if letter in letters)
    changes["needless_escapes"] = fields.flag("json_allow_general_unicode_escapes", default=True)
    changes["coerce_one_of"] = fields.flag("coerce_one_of") | fields.flag("lenient")
    return replace(options, **changes)
