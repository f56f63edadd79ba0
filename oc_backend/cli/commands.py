"""Each command, as a function from its arguments to an answer that can be printed either way."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from oc_backend import Constraint, MalformedError, Refusal, Vocabulary
from oc_backend.cli.inputs import Loader, read_text, read_vocabulary
from oc_backend.cli.surveying import FREE, NOTHING, OK, REFUSED, Finding, survey
from oc_backend.errors import printable


class Answer(NamedTuple):
    ok: bool
    data: dict[str, Any]
    lines: list[str]


Command: TypeAlias = Callable[[Namespace], Answer]


def compile_files(arguments: Namespace) -> Answer:
    """Check constraints, request bodies, lists of tools, and logs of them."""
    loader, names = Loader(arguments), arguments.file
    shows_progress = sys.stderr.isatty()
    findings: list[Finding] = []
    for name in names:
        for finding in survey(loader, name):
            findings.append(finding)
            if shows_progress:
                print(f"\r{len(findings)} checked", end="", file=sys.stderr)
    if shows_progress:
        print(end="\r\033[K", file=sys.stderr)
    # A log may be long, so only its lines that need a look are shown.
    shown = [each for each in findings if each.line is None or each.notes or each.status in (REFUSED, FREE)]
    lines = [line for finding in shown for line in finding.lines()]
    tiers = Counter(finding.tier for finding in findings if finding.status == OK)
    statuses = Counter(finding.status for finding in findings)
    noted = sum(bool(finding.notes) for finding in findings)
    if len(shown) != 1 or len(findings) > 1:
        by_tier = ", ".join(f"{count} {tier}" for tier, count in sorted(tiers.items()))
        counts = {"left free": statuses[FREE], "with notes": noted, "with no constraint": statuses[NOTHING]}
        more = "".join(f", {count} {what}" for what, count in counts.items() if count)
        lines.append(f"{statuses[OK]} compiled{f' ({by_tier})' * bool(by_tier)}, {statuses[REFUSED]} refused{more}")
    totals = {"tiers": tiers, "refused": statuses[REFUSED], "free": statuses[FREE], "noted": noted}
    return Answer(not statuses[REFUSED], {"files": [finding.to_json() for finding in findings], **totals}, lines)


def tier_report(arguments: Namespace) -> Answer:
    """Show the machine that a constraint runs on, and why."""
    report = Loader(arguments).load(arguments.file).report()
    return Answer(True, {"report": report.to_json()}, str(report).split("\n"))


def check(arguments: Namespace) -> Answer:
    """Check a text or token ids against a constraint."""
    vocabulary = read_vocabulary(arguments)
    constraint = Loader(arguments, vocabulary).load(arguments.file)
    data: dict[str, Any] = {}
    if arguments.tokens is not None:
        if vocabulary is None:
            raise MalformedError("--tokens needs --tokenizer or --vocabulary")
        text, offset, refusal, complete = _check_tokens(constraint, vocabulary, arguments, data)
    else:
        given = arguments.text
        text = read_text(arguments.text_file).removesuffix("\n").encode() if given is None else os.fsencode(given)
        recognizer = constraint.recognizer()
        refusal = recognizer.explain(text)
        complete = recognizer.advance(text) == "accepting"
        offset = refusal.offset if refusal else len(text)
        refusal = refusal or (recognizer.explain() if arguments.finish else None)
    if refusal is None:
        status = "complete" if complete else "prefix"
        return Answer(
            True, {"status": status}, ["valid and complete" if complete else "valid so far, but not complete"]
        )
    before, after = (
        printable(part.decode(errors="backslashreplace")) for part in (text[:offset][-50:], text[offset:][:20])
    )
    place = f"byte {offset}" + (f", in token {data['token_index']}" if data else "")
    verdict = "refused" if offset < len(text) else "incomplete"
    lines = [f"{verdict} at {place}: {refusal}", f"  {before}{after}", f"  {' ' * len(before)}^"]
    return Answer(False, {"status": verdict, **data, **refusal.to_json(), "offset": offset}, lines)


def _check_tokens(
    constraint: Constraint, vocabulary: Vocabulary, arguments: Namespace, data: dict[str, Any]
) -> tuple[bytes, int, Refusal | None, bool]:
    words = re.findall(r"[^\s,\[\]]+", arguments.tokens)
    for word in words:
        if not word.isdecimal() or len(word) > 9 or int(word) >= vocabulary.size:
            raise MalformedError(f"{word[:20]!r} is not an id from 0 to {vocabulary.size - 1}", "--tokens")
    guide, tokens = constraint.guide(), [int(word) for word in words]
    text, offset = b"".join(vocabulary.tokens[token] for token in tokens), 0
    for index, token in enumerate(tokens):
        if refusal := guide.explain(token):
            data["token_index"] = index
            return text, offset + refusal.offset, refusal, False
        guide.advance(token)
        offset += len(vocabulary.tokens[token])
    return text, offset, guide.explain(vocabulary.eos_ids[0]) if arguments.finish else None, guide.is_accepting()


def sample(arguments: Namespace) -> Answer:
    """Print random outputs that a constraint allows."""
    import random

    from oc_backend.cli.sampling import byte_vocabulary, draw, draw_tokens

    rng = random.Random(arguments.seed)
    data: dict[str, Any] = {}
    if arguments.budget is None:
        if arguments.tokenizer or arguments.vocabulary:
            raise MalformedError("--tokenizer and --vocabulary need --budget")
        constraint = Loader(arguments).load(arguments.file)
        texts = [draw(constraint, rng) for _ in range(arguments.count)]
    else:
        vocabulary = read_vocabulary(arguments) or byte_vocabulary()
        constraint = Loader(arguments, vocabulary).load(arguments.file)
        texts, hurried = [], []
        for _ in range(arguments.count):
            guide = constraint.guide(budget=arguments.budget)
            texts.append(draw_tokens(guide, vocabulary, rng))
            hurried.append(guide.hurried)
        data["hurried"] = hurried
        if any(hurried) and arguments.format == "text":
            print(f"oc-backend: the budget hurried {sum(hurried)} of {len(texts)}", file=sys.stderr)
    return Answer(True, {"samples": texts, **data}, [line for text in texts for line in text.split("\n")])


def capabilities(arguments: Namespace) -> Answer:
    """List the keywords, formats, rules and limits."""
    from oc_backend.cli.capabilities import tables

    found, lines = tables(), []
    for name, rows in found.items():
        cells = [[str(cell) for cell in row] for row in (rows[0], *(row.values() for row in rows))]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        lines += [name, *("  " + "".join(map(str.ljust, row, widths)).rstrip() for row in cells), ""]
    return Answer(True, found, lines[:-1])


def doctor(arguments: Namespace) -> Answer:
    """Show which engines are installed, whether we fit them, and which kernel will run."""
    from oc_backend.hosts.doctor import examine

    found = examine()
    lines = [f"oc-backend {found['oc_backend']}"]
    for engine in found["engines"]:
        name, version = engine["name"], engine["version"]
        state = "; ".join(engine["problems"]) or "its seams match"
        lines.append(
            f"{name} {version}: {state} (tested with {engine['tested']})" if version else f"{name}: not installed"
        )
        lines += [f"  without our {feature}: {instead}" for feature, instead in engine["fallbacks"].items()]
    lines.append(f"kernel: {found['kernel']} ({found['device']})")
    return Answer(not any(engine["problems"] for engine in found["engines"]), found, lines)
