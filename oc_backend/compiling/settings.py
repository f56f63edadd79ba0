"""The operator's one place for limits and default options: a JSON object in the variable OC_SETTINGS."""

from __future__ import annotations

import json
import os
from dataclasses import fields
from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.options import OPTION_NAMES
from oc_backend.limits import Limits

VARIABLE = "OC_SETTINGS"


def read_settings() -> tuple[Limits, dict[str, Any]]:
    limits, given = _read()
    return limits, {name: value for name, value in given.items() if name in OPTION_NAMES}


def read_finish() -> bool:
    """Whether a server gives a budget to each request that does not decline one."""
    return bool(_read()[1].get("finish"))


def _read() -> tuple[Limits, dict[str, Any]]:
    limit_names = [field.name for field in fields(Limits)]
    try:
        given = json.loads(os.environ.get(VARIABLE) or "{}")
        if not isinstance(given, dict):
            raise ValueError("expected a JSON object")
        for name in given.keys() - {*limit_names, *OPTION_NAMES, "finish"}:
            raise ValueError(f"unknown setting {name!r}; use {', '.join([*OPTION_NAMES, 'finish', *limit_names])}")
        if not isinstance(given.get("finish", False), bool):
            raise ValueError("finish must be true or false")
        limits = Limits(**{name: value for name, value in given.items() if name in limit_names})
    except ValueError as error:
        raise MalformedError(str(error), VARIABLE) from None
    return limits, given
