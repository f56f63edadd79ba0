"""The extraction, classification and tool-call requests on which drafts are measured."""

from __future__ import annotations

import json
import math
import tomllib
from typing import Any, NamedTuple

from benchmarks.cases import CORPUS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TOKENS = 160


class Prompt(NamedTuple):
    kind: str
    schema: dict[str, Any]
    chat: list[dict[str, str]]


def load(later: bool, most: int = 10) -> list[Prompt]:
    """One request for each schema, or for an even spread of them: its first, or a later one with another input."""
    prompts = []
    for task in tomllib.loads((CORPUS / "prompts.toml").read_text()).values():
        properties = json.loads(task["properties"])
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        chat = [{"role": "user", "content": f"{task['task']}\n\n{task['inputs'][later]}"}]
        prompts.append(Prompt(task["kind"], schema, chat))
    return prompts[:: math.ceil(len(prompts) / most)]
