"""What is timed: a small model-written corpus, or a sample of MaskBench."""

from __future__ import annotations

import json
import lzma
import random
import tomllib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

CORPUS = Path(__file__).with_name("corpus")


class Case(NamedTuple):
    name: str
    kind: str
    spec: Any
    texts: list[str]
    invalid: Sequence[str] = ()


def corpus(name: str) -> list[Case]:
    entries = tomllib.loads((CORPUS / f"{name}.toml").read_text())
    return [Case(name, entry["kind"], entry["spec"], entry["texts"]) for name, entry in entries.items()]


def _entries(path: Path) -> list[bytes]:
    """The files of a folder, or the lines of a file."""
    if path.is_dir():
        return [file.read_bytes() for file in sorted(path.glob("*.json"))]
    return (lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()).splitlines()


def labelled(path: Path, count: int | None = None, seed: int = 0) -> Iterator[Case]:
    """Schemas with their valid and invalid instances, from so many entries drawn at random, or from all.

    An entry is a case, or a list of them. A case has a `schema` and `tests`, as in MaskBench and the JSON Schema Test
    Suite, or else a `spec` and the texts to `accept` and `reject`.
    """
    entries = _entries(path)
    for number, entry in enumerate(random.Random(seed).sample(entries, min(count or len(entries), len(entries)))):
        parsed = json.loads(entry)
        for case in parsed if isinstance(parsed, list) else [parsed]:
            texts = {True: case.get("accept", []), False: case.get("reject", [])}
            for test in case.get("tests", ()):
                texts[test["valid"]].append(json.dumps(test["data"], ensure_ascii=False))
            spec = json.dumps(case.get("schema", case.get("spec")))
            yield Case(str(number), "json_schema", spec, texts[True], texts[False])


def schemas(settings: Namespace, count: int | None = None) -> list[Case]:
    if settings.maskbench is None:
        return corpus("schemas")
    return list(labelled(settings.maskbench, count or settings.sample, settings.seed))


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
