"""The gaps between the tokens of one stream from a real server: alone, and beside costly constraints."""

from __future__ import annotations

import json
import socket
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from time import perf_counter
from typing import Any

import numpy as np
import openai

from benchmarks.measuring import table

sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("tests", "tests/servers", "tools")]
clients, hostile, serve = map(import_module, ("clients", "hostile", "serve"))
_PAUSE_SECONDS = 0.5
_COSTLY = [hostile.nested_regex, hostile.many_any_ofs, hostile.overlapping_one_of, hostile.idle_cycle]
_COSTLY += [hostile.near_twin, hostile.billion_unique_items, hostile.billion_contained, hostile.nested_grammar]
_WORDS = "|".join(f"{number * 2654435761 % 26**6:x}" for number in range(1000))
_LISTED = [{"name": name, **{f"f{i}": i for i in range(8)}} for name in ("basic", "pro", "max")]
# Constraints that compile quickly and could make costly masks, and a plain one of which the same is not true.
_COSTLY_TO_RUN = [
    ("grammar", 'root ::= inline+\ninline ::= [^*\\[\\]]+ | "*" inline+ "*" | "[" inline+ "]"'),
    ("json_schema", json.dumps({"type": "string", "pattern": f"^.*({_WORDS}).*$", "maxLength": 3000})),
    ("json_schema", json.dumps({"type": "array", "items": {"enum": _LISTED}, "uniqueItems": True, "minItems": 3})),
]
_PLAIN = [("regex", "[a-z ]{1000}")] * len(_COSTLY_TO_RUN)


def _gaps(client: Any, count: int = 150) -> list[float]:
    schema = {"type": "array", "items": {"type": "integer", "maximum": 9, "minimum": 0}, "minItems": 150}
    gaps = np.diff([perf_counter() for _ in client.chat(schema=schema, stream=True, max_tokens=count)][5:]) * 1000
    return [float(np.percentile(gaps, rank)) for rank in (50, 99, 100)]


def _pester(client: Any, refused: list[Any], done: Event, first: int) -> int:
    """Send what is refused, and hang up on some. What compiles would join the batch and slow it, as all do."""
    count = 0
    while not done.wait(_PAUSE_SECONDS):
        kind, spec = refused[(first + count) % len(refused)]()
        label = f"{first} {count}"  # An engine may remember a refusal.
        spec = json.dumps({**json.loads(spec), "title": label}) if kind == "json_schema" else f"{spec} {label}"
        with suppress(openai.BadRequestError, openai.APITimeoutError):
            client.constrained(kind, spec, timeout=0.5 if count % 3 == 2 else 60)
        count += 1
    return count


def _beside(client: Any, refused: list[Any], name: str) -> list[Any]:
    done = Event()
    with ThreadPoolExecutor() as threads:
        pests = [threads.submit(_pester, client, refused, done, first) for first in (0, 3, 6)]
        try:
            gaps = _gaps(client)
        finally:
            done.set()
    return [f"beside {sum(pest.result() for pest in pests)} {name}", *gaps]


def _keep_running(client: Any, kind: str, spec: str, done: Event) -> None:
    while not done.is_set():
        client.constrained(kind, spec, max_tokens=40, temperature=1)


def _beside_running(client: Any, constraints: list[tuple[str, str]], name: str) -> list[Any]:
    done = Event()
    with ThreadPoolExecutor() as threads:
        others = [threads.submit(_keep_running, client, kind, spec, done) for kind, spec in constraints]
        try:
            gaps = _gaps(client, 60)
        finally:
            done.set()
    for other in others:
        other.result()
    return [f"beside {len(others)} clients running {name}", *gaps]


def _run(engine: str) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryFile() as log, serve.running(engine, serve.command(engine, clients.MODEL, port, []), port, log):
        client = clients.Client(engine, port, None)
        rows = [
            ["quiet", *_gaps(client)],
            _beside(client, _COSTLY, "costly requests"),
            _beside(client, [hostile.idle_cycle], "that are refused at once"),
            _beside_running(client, _PLAIN, "a plain regex"),
            _beside_running(client, _COSTLY_TO_RUN, "Markdown, keywords and unique objects"),
        ]
    return table([f"{engine}, ms between tokens", "p50", "p99", "longest"], rows)


def vllm(settings: Namespace) -> str:
    return _run("vllm")


def sglang(settings: Namespace) -> str:
    return _run("sglang")
