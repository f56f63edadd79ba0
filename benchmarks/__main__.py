"""Runs the benchmarks and prints their tables. With --write, it also puts them into docs/performance.md."""

from __future__ import annotations

import argparse
import re
from importlib import import_module
from pathlib import Path

from benchmarks.measuring import apart

SECTIONS = {
    "schemas": "steps:schemas",
    "coverage": "coverage:run",
    "grammars": "steps:grammars",
    "substrings": "substrings:run",
    "tools": "steps:tools",
    "vocabularies": "steps:vocabularies",
    "rules": "rules:run",
    "budgets": "budgets:run",
    "batch": "batch:run",
    "sent": "batch:sent",
    "kernel": "kernel:run",
    "transformers": "hosts.processor:run",
    "drafts": "hosts.passes:transformers",
    "memory": "resources:memory",
    "startup": "resources:startup",
    "growth": "scaling:growth",
    "conditions": "scaling:conditions",
    "hostile": "scaling:hostile",
    "soak": "resources:soak",
}
IN_AN_ENGINE = {
    "vllm": "hosts.engines:vllm",
    "vllm-reasoning": "hosts.engines:vllm_reasoning",
    "vllm-way": "hosts.way:run",
    "sglang": "hosts.engines:sglang",
    "sglang-trees": "hosts.engines:sglang_trees",
    "vllm-drafts": "hosts.passes:vllm",
    "vllm-formats": "hosts.formats:vllm",
    "sglang-formats": "hosts.formats:sglang",
    "vllm-gaps": "hosts.gaps:vllm",
    "sglang-gaps": "hosts.gaps:sglang",
}
DOCS = Path(__file__).resolve().parent.parent / "docs"


def _section(name: str, settings: argparse.Namespace) -> str:
    module, function = (SECTIONS | IN_AN_ENGINE)[name].split(":")
    return str(getattr(import_module(f"benchmarks.{module}"), function)(settings))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS | IN_AN_ENGINE)}")
    parser.add_argument("--maskbench", type=Path, help="MaskBench's data folder, or its cases as JSON lines")
    parser.add_argument("--sample", type=int, default=300, help="how many of its schemas to time")
    parser.add_argument("--suite", type=Path, help="the JSON Schema Test Suite's draft2020-12 folder, or its cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", action="store_true")
    settings = parser.parse_args()
    settings.plot = DOCS / "speed.png" if settings.write else None
    for name in settings.sections or SECTIONS:
        if name not in SECTIONS | IN_AN_ENGINE:
            parser.error(f"unknown section {name!r}")
        text = apart(_section, name, settings)  # What one section leaves on the heap would skew the next one's memory.
        print(f"\n## {name}\n\n{text}", flush=True)
        if settings.write:
            page = DOCS / "performance.md"
            before, _, after = re.split(
                rf"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", page.read_text(), maxsplit=1
            )
            page.write_text(f"{before}{text}\n{after}")


main()
