"""Reads a pattern's structure: groups, alternatives, repeats and flags. Open groups are on a list, not the stack."""

from __future__ import annotations

import re
from dataclasses import dataclass

from oc_backend.errors import MalformedError
from oc_backend.frontends.regex import charsets, pieces
from oc_backend.frontends.regex.pieces import Piece
from oc_backend.frontends.regex.scanner import Flavour, Scanner
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.limits import Limits

# A run of plain characters, less the last one if a repeat follows it.
_LITERAL = re.compile(r"[^\\^$.|?*+()\[{]+(?![?*+{])")
_COUNTS = re.compile(r"\{ *+([0-9]*+) *+(?:(,) *+([0-9]*+) *+)?\}")
_REPEATS = {"*": (0, UNBOUNDED), "+": (1, UNBOUNDED), "?": (0, 1)}
_ASSERTIONS = {"A": pieces.START, "Z": pieces.END, "z": pieces.END, "b": pieces.BOUNDARY, "B": pieces.NO_BOUNDARY}
_FLAGS = "aimsuxU"  # U swaps greedy and lazy repeats, which match the same texts.
_ANY, _DOT, _ECMA_DOT = [pieces.one_of(each) for each in (charsets.ALL, charsets.DOT, charsets.ECMA_DOT)]
_COPIED_BYTES_PER_STEP = 1024


@dataclass(eq=False, repr=False)
class _Outer:
    """An open group, and what was being read when it opened."""

    at: int
    kind: str
    flags: str
    choices: list[Piece]
    items: list[Piece]


class Parser(Scanner):
    def __init__(self, pattern: str, flavour: Flavour, limits: Limits) -> None:
        super().__init__(pattern, flavour, limits)
        self.outer: list[_Outer] = []
        self.choices: list[Piece] = []
        self.items: list[Piece] = []
        self.repeatable = False
        self.around = pieces.ANY_TEXT if self.ecma else pieces.NO_TEXT

    def run(self, flags: str) -> Expr:
        pattern = self.pattern
        if len(pattern) > self.limits.input_bytes:
            raise self.limits.exceeded("input_bytes", hint="Shorten the pattern")
        if flags:
            self._set_flags(flags, "", 0)
        while self.at < len(pattern):
            self.spend(2)
            char = pattern[self.at : self.at + 1]
            if "x" in self.flags and self.read(r"[ \t-\r]+|#[^\n]*"):
                continue
            if char == "[":
                self._add(pieces.one_of(self.bracketed()))
            elif char in _REPEATS:
                least, most = _REPEATS[char]
                self._repeat(least, most, self.at + 1)
            elif char == "\\":
                self._escape()
            elif char == "(":
                self._open()
            elif char == ")":
                self._close()
            elif char in "^$|.":
                self._sign(char)
            elif char != "{" or not self._counted():
                self._literal()
        if self.outer:
            raise self.malformed("this ( is never closed", self.outer[-1].at, "Write \\( for a parenthesis")
        return pieces.between(self.around.expression, self._body(), self.around.expression)

    def _add(self, piece: Piece, repeatable: bool = True) -> None:
        self.items.append(piece)
        self.repeatable = repeatable

    def _body(self) -> Piece:
        last = pieces.sequence(self.items)
        return pieces.either([*self.choices, last]) if self.choices else last

    def _sign(self, char: str) -> None:
        self.at += 1
        if char == "^":
            self._add(pieces.LINE_START if self._by_lines() else pieces.START, repeatable=False)
        elif char == "$":
            self._add(pieces.LINE_END if self._by_lines() else pieces.END, repeatable=False)
        elif char == ".":
            self._add(_ANY if "s" in self.flags else _ECMA_DOT if self.ecma else _DOT)
        else:
            self.choices.append(pieces.sequence(self.items))
            self.items, self.repeatable = [], False

    def _by_lines(self) -> bool:
        if "m" in self.flags and self.ecma:
            raise self.unsupported("validators disagree on where lines end", self.at - 1, "Write \\n, without (?m)")
        return "m" in self.flags

    def _literal(self) -> None:
        run = None if "i" in self.flags or "x" in self.flags else _LITERAL.match(self.pattern, self.at)
        text = run[0] if run else self.pattern[self.at]
        self.spend(len(text) - 1)
        self.at += len(text)
        self._add_text(text)

    def _add_text(self, text: str) -> None:
        self._add(pieces.one_of(self.cased([(ord(text), ord(text))])) if "i" in self.flags else pieces.literal(text))

    def _escape(self) -> None:
        start = self.at
        letter = self.pattern[start + 1 : start + 2]
        if letter in _ASSERTIONS:
            self.at += 2
            is_unicode = "u" in self.flags or (self.lark and "a" not in self.flags)
            if letter in "bB" and (is_unicode or (self.ecma and "i" in self.flags) or self.sees(r"\{[a-z]")):
                raise self.unsupported("only plain ASCII word boundaries can be enforced", start, "Write (?a:\\b)")
            self._add(_ASSERTIONS[letter], repeatable=False)
        elif isinstance(escaped := self.escape(in_class=False), int):
            self._add_text(chr(escaped))
        else:
            self._add(pieces.one_of(escaped))

    def _counted(self) -> bool:
        """Reads `{n}`, `{n,}` or `{n,m}` if that is here. Any other brace is a character."""
        found = _COUNTS.match(self.pattern, self.at)
        if not found or not (found[1] or found[3]):
            return False
        if " " in found[0] or (self.ecma and not found[1]):
            hint = "Write a repeat as in {0,5}, or \\{ for a brace"
            raise self.malformed("dialects disagree on whether this is a repeat", self.at, hint)
        least = _count(found[1])
        most = _count(found[3]) if found[3] else UNBOUNDED if found[2] else least
        if least == UNBOUNDED:
            raise self.unsupported(f"a repeat must need fewer than {UNBOUNDED:,} copies", self.at, "Lower the count")
        if least > most:
            raise self.malformed("the repeat's counts run backwards", self.at, "Put the smaller one first")
        self._repeat(least, most, found.end())
        return True

    def _repeat(self, least: int, most: int, end: int) -> None:
        start = self.at
        if not self.repeatable:
            hint = f"Put what it repeats in a group, or write \\{self.pattern[start]} for the character"
            raise self.malformed("nothing to repeat", start, hint)
        part = self.items.pop()
        self.at = end
        if self.take("?") or not self.take("+"):
            self._add(pieces.repeat(part, least, most), repeatable=False)
        elif part.least == part.most == 1 and not part.asserts:
            self._add(pieces.possessive(part, least, most), repeatable=False)
            self.spend(len(part.expression) // 8)
        else:
            raise self.unsupported("a possessive repeat can only repeat one character", start, "Drop the +")

    def _open(self) -> None:
        start, flags, kind = self.at, self.flags, ":"
        self.at += 1
        if self.take("?") and not self.take(":"):
            if look := self.read("<?[=!]"):
                kind = look[0]
            elif self.read(r"#[^)]*\)"):
                return
            elif switch := self.read(r"(?=[a-zU-])([a-zA-Z]*)(?:-([a-zA-Z]+))?([:)])"):
                self._set_flags(switch[1], switch[2] or "", start)
                if switch[3] == ")":
                    self.repeatable = False
                    return
            elif not self.read(r"P?<(?!\d)[\w$.\[\]]+>"):
                raise self._unknown_group(start)
        if len(self.outer) >= self.limits.nesting:
            raise self.limits.exceeded("nesting", self.place(start), "Use fewer groups inside one another")
        self.outer.append(_Outer(start, kind, flags, self.choices, self.items))
        self.choices, self.items, self.repeatable = [], [], False

    def _unknown_group(self, start: int) -> Exception:
        if self.sees("P="):
            return self.backreference(start)
        if self.sees(">"):
            return self.unsupported("atomic groups cannot be enforced", start, "Write (?: for (?>")
        if self.sees(r"[(R&0-9]|P>"):
            return self.unsupported("conditions and recursion cannot be enforced in a regex", start, "Use a grammar")
        return self.malformed("unknown kind of group", start, "Write \\( for a parenthesis")

    def _set_flags(self, on: str, off: str, at: int) -> None:
        for flag in on + off:
            if flag not in _FLAGS:
                raise MalformedError(f"unknown flag {flag!r}", self.place(at), f"The flags are {', '.join(_FLAGS)}")
        if "a" in on or "u" in off:
            on, off = on + "a", off + "u"
        elif "u" in on:
            off += "a"
        self.flags = "".join(flag for flag in _FLAGS if flag in self.flags + on and flag not in off)

    def _close(self) -> None:
        if not self.outer:
            raise self.malformed("this ) closes nothing", self.at, "Write \\) for a parenthesis")
        self.at += 1
        body = self._body()
        self.spend(len(body.expression) // _COPIED_BYTES_PER_STEP)
        group = self.outer.pop()
        kind, self.flags, self.choices, self.items = group.kind, group.flags, group.choices, group.items
        if kind == ":":
            self._add(body)
        elif kind in "=!":
            self._add(pieces.lookahead(body, negated=kind == "!"))
        else:
            self.spend(len(self.items))
            if not pieces.look_behind(self.items, None if self.outer else self.around, body, negated=kind == "<!"):
                hint = "Put it right after the text that it looks at, in the same group, or use a lookahead"
                raise self.unsupported("this lookbehind cannot be enforced", group.at, hint)
            self.spend(len(self.items[-1].expression) // _COPIED_BYTES_PER_STEP)
            self.repeatable = False


def _count(digits: str) -> int:
    """A repeat's count. No output reaches `UNBOUNDED` characters, so larger counts are all alike."""
    return min(int(digits.lstrip("0")[:11] or 0), UNBOUNDED)
