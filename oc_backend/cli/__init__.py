"""The `oc-backend` command. It exits with 0, with 1 for a refusal, or with 2 for a wrong command line."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence

from oc_backend import __version__
from oc_backend.cli import commands
from oc_backend.compiling.sources import KINDS
from oc_backend.errors import ConstraintError, printable
from oc_backend.frontends.json_schema.options import PROPERTY_ORDERS

FORMAT_VERSION = 1


def _parser() -> argparse.ArgumentParser:
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument("--format", choices=["text", "json"], default="text")
    constraint = argparse.ArgumentParser(add_help=False, parents=[output])
    constraint.add_argument("--kind", choices=KINDS, help="by default, told from the file's name and content")
    constraint.add_argument("--extensions", metavar="FILE", help="captures and relations for a JSON Schema")
    constraint.add_argument("--imports", metavar="FILE", help="the values that its relations name")
    constraint.add_argument("--whitespace", help="flexible (the default), compact or a pattern")
    constraint.add_argument("--property-order", choices=PROPERTY_ORDERS)
    constraint.add_argument("--closed", action="store_true", help="allow no undeclared keys, as the servers do")
    constraint.add_argument("--narrow", action="store_true", help="keep to the evident meaning, as the servers do")
    parser = argparse.ArgumentParser(prog="oc-backend", description="Check constraints for guided decoding.")
    parser.add_argument("--version", action="version", version=f"oc-backend {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: commands.Command, files: str | None = "") -> argparse.ArgumentParser:
        parents = [output if files == "" else constraint]
        command = subparsers.add_parser(name, parents=parents, help=run.__doc__, description=run.__doc__)
        if files != "":
            command.add_argument("file", nargs=files, metavar="FILE", help="a constraint, or - for standard input")
        command.set_defaults(run=run, command=name)
        return command

    add("compile", commands.compile_files, "+")
    add("tier-report", commands.tier_report, None)
    check = add("check", commands.check, None)
    given = check.add_mutually_exclusive_group(required=True)
    given.add_argument("--text", help="the output to check")
    given.add_argument("--text-file", metavar="FILE", help="a file that holds it; one final line break is left out")
    given.add_argument("--tokens", metavar="IDS", help="its token ids, such as 1,2,3")
    check.add_argument("--finish", action="store_true", help="require a complete output, and not only a prefix")
    sample = add("sample", commands.sample, None)
    sample.add_argument("--count", type=int, default=5)
    sample.add_argument("--seed", type=int)
    sample.add_argument("--budget", type=int, metavar="N", help="end within N tokens, the stop token included")
    for command in (check, sample):
        tokens = command.add_mutually_exclusive_group()
        tokens.add_argument("--tokenizer", metavar="MODEL", help="a model's name or folder")
        tokens.add_argument("--vocabulary", metavar="FILE", help='JSON: {"tokens": [base64, ...], "eos_ids": [...]}')
    add("capabilities", commands.capabilities)
    add("doctor", commands.doctor)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(words)
    try:
        answer = arguments.run(arguments)
        if arguments.format == "text":
            sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
            print("\n".join(map(printable, answer.lines)), flush=True)
    except (KeyboardInterrupt, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or flushing at exit would fail again.
        return 130
    except ConstraintError as error:
        answer = commands.Answer(False, {"error": error.to_json()}, [])
        if arguments.format == "text":
            print(f"oc-backend: {error}", file=sys.stderr)
    if arguments.format == "json":
        print(json.dumps({"version": FORMAT_VERSION, "command": arguments.command, "ok": answer.ok, **answer.data}))
    return 0 if answer.ok else 1
