"""What is timed: a small model-written corpus, or a sample of MaskBench."""

from __future__ import annotations

import json
import lzma
import random
import tomllib
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

CORPUS = Path(__file__).with_name("corpus")


class Case(NamedTuple):
    name: str
    kind: str
    spec: Any
    texts: list[str]


def corpus(name: str) -> list[Case]:
    entries = tomllib.loads((CORPUS / f"{name}.toml").read_text())
    return [Case(name, entry["kind"], entry["spec"], entry["texts"]) for name, entry in entries.items()]


def schemas(settings: Namespace, count: int | None = None) -> list[Case]:
    path = settings.maskbench
    if path is None:
        return corpus("schemas")
    if path.is_dir():
        lines = [file.read_bytes() for file in sorted(path.glob("*.json"))]
    else:
        lines = (lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()).splitlines()
    found = []
    for index, line in enumerate(random.Random(settings.seed).sample(lines, min(count or settings.sample, len(lines)))):
        entry = json.loads(line)
        tests = [json.dumps(test["data"], ensure_ascii=False) for test in entry.get("tests", ()) if test["valid"]]
        found.append(
            Case(
                str(index),
                "json_schema",
                json.dumps(entry.get("schema", entry.get("spec"))),
                entry.get("accept", tests),
            )
        )
    return found


def distinct_schemas(settings: Namespace, count: int) -> list[Case]:
    """The small corpus is made up to the count by renaming a key."""
    found = schemas(settings, count)
    for index in range(len(found), count):
        case = found[index % len(corpus("schemas"))]
        texts = [text.replace('"name"', f'"name{index}"') for text in case.texts]
        found.append(case._replace(spec=case.spec.replace('"name"', f'"name{index}"'), texts=texts))
    return found


def tool_set(names: list[str]) -> Case:
    """Hermes-style calls to tools with a schema each, and an output with text and one call."""
    tags = []
    for name in names:
        properties = {
            f"{name}_query": {"type": "string", "description": "What to look for"},
            "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            "order": {"enum": ["newest", "oldest", name]},
            "labels": {"type": "array", "items": {"type": "string"}},
        }
        schema = {
            "type": "object",
            "properties": properties,
            "required": [f"{name}_query"],
            "additionalProperties": False,
        }
        begin = f'<tool_call>\n{{"name": "{name}", "arguments": '
        tags.append(
            {
                "type": "tag",
                "begin": begin,
                "content": {"type": "json_schema", "json_schema": schema},
                "end": "}\n</tool_call>",
            }
        )
    arguments = {
        f"{name}_query": "open invoices from last spring",
        "limit": 25,
        "order": "oldest",
        "labels": ["paid", "late"],
    }
    text = f"I will look that up for you, and then sum up what I find.\n{begin}{json.dumps(arguments)}}}\n</tool_call>"
    document = {
        "type": "structural_tag",
        "format": {"type": "triggered_tags", "triggers": ["<tool_call>"], "tags": tags},
    }
    return Case(f"{len(names)} tools", "structural_tag", json.dumps(document), [text])
