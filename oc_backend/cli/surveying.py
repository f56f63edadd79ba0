"""The `compile` command's work: a finding for each constraint in a file, be it a constraint, a request or a log."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oc_backend import Constraint, ConstraintError, MalformedError
from oc_backend.cli.inputs import Loader, read_text
from oc_backend.cli.requests import Asked, constraints_in, is_from_client
from oc_backend.frontends.wiring import brief
from oc_backend.hosts.tools import UNWRITABLE, Tool, judge

OK, REFUSED, FREE, NOTHING = "ok", "refused", "left free", "no constraint"
_REASONS = {UNWRITABLE: "no value fits one of its parameters"}


@dataclass(frozen=True)
class Finding:
    file: str
    line: int | None  # in a log
    part: str  # of a request: its field, or a tool
    status: str
    tier: str | None = None
    notes: tuple[str, ...] = ()
    error: ConstraintError | None = None
    reason: str = ""  # why a tool is left free, if not for the error

    def lines(self) -> list[str]:
        place = self.file + (f":{self.line}" if self.line else "") + (f": {self.part}" if self.part else "")
        cause = str(self.error or self.reason).removeprefix(f"{self.file}: ")
        detail = f", {self.tier}" if self.tier else f": {cause}" if cause else ""
        return [f"{place}: {self.status}{detail}", *(f"  {note}" for note in self.notes)]

    def to_json(self) -> dict[str, Any]:
        fields = {"line": self.line, "part": self.part, "tier": self.tier, "reason": self.reason}
        given = {name: value for name, value in fields.items() if value}
        error = {"error": self.error.to_json()} if self.error else {}
        ok = self.status != REFUSED
        return {"file": self.file, "ok": ok, "status": self.status, **given, "notes": self.notes, **error}


def survey(loader: Loader, name: str) -> Iterator[Finding]:
    try:
        text = read_text(name)
    except ConstraintError as error:
        yield Finding(name, None, "", REFUSED, error=error)
        return
    if loader.kind is None and _is_log(name, text):
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield from _Entry(loader, name, number).findings(line)
    else:
        yield from _Entry(loader, name, None).findings(text)


def _parsed(text: str) -> Any:
    """As a server parses a request; None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_log(name: str, text: str) -> bool:
    first, _, rest = text.strip().partition("\n")
    is_named_so = Path(name).suffix.lower() in (".jsonl", ".ndjson")
    return is_named_so or (bool(rest) and isinstance(_parsed(first), dict | list))


@dataclass(frozen=True)
class _Entry:
    """A whole file, or one line of a log."""

    loader: Loader
    file: str
    line: int | None

    def findings(self, text: str) -> list[Finding]:
        loader = self.loader
        document = None if loader.kind else _parsed(text)
        try:
            if not is_from_client(document):
                return [self._compiled("", loader.compile(self.file, text, in_log=bool(self.line)))]
            loader.refuse_rules("a request", self.file)
            found: list[Finding] = []
            for each in constraints_in(document):
                found += [self._asked(each)] if isinstance(each, Asked) else self._tools(each.tools)
            return found or [Finding(self.file, self.line, "", NOTHING)]
        except ConstraintError as error:
            return [Finding(self.file, self.line, "", REFUSED, error=error)]

    def _compiled(self, part: str, constraint: Constraint) -> Finding:
        return Finding(self.file, self.line, part, OK, constraint.tier, constraint.notes)

    def _asked(self, asked: Asked) -> Finding:
        try:
            return self._compiled(asked.field, self.loader.served.compile(asked.kind, asked.spec, **asked.options))
        except ConstraintError as error:
            return Finding(self.file, self.line, asked.field, REFUSED, error=error)

    def _tools(self, tools: list[Tool]) -> list[Finding]:
        """A server stops at the first strict tool that it refuses. Here each is shown, and the rest judged without."""
        compiler = self.loader.served
        alone: list[Constraint | ConstraintError] = []
        for tool in tools:
            try:
                if not isinstance(tool.parameters, dict | bool | None):
                    raise MalformedError("expected a schema, which is an object or a boolean", "#")
                alone.append(compiler.json_schema(True if tool.parameters is None else tool.parameters))
            except ConstraintError as error:
                alone.append(error)
        kept = [at for at, tool in enumerate(tools) if not (tool.strict and isinstance(alone[at], ConstraintError))]
        verdict = judge(compiler, [tools[at] for at in kept])
        freed = {kept[place]: cause for place, cause in verdict.freed.items()}
        found = [Finding(self.file, self.line, "tools", REFUSED, error=verdict.refusal)] if verdict.refusal else []
        for at, (tool, result) in enumerate(zip(tools, alone, strict=True)):
            part = f"tool {brief(tool.name)}"
            if tool.strict is False:
                found.append(Finding(self.file, self.line, part, FREE, reason="it says strict: false"))
            elif isinstance(result, ConstraintError):
                found.append(Finding(self.file, self.line, part, REFUSED if tool.strict else FREE, error=result))
            elif at in freed:
                reason = _REASONS.get(freed[at], f"it cannot be enforced beside the other tools ({freed[at]})")
                found.append(Finding(self.file, self.line, part, FREE, notes=result.notes, reason=reason))
            else:
                found.append(self._compiled(part, result))
        return found
