"""Reads the parts of a pattern that stand for one character: escapes and bracketed classes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.regex import charsets
from oc_backend.frontends.regex.charsets import Ranges, complement, difference, union
from oc_backend.grammar.expr import LAST_CHAR
from oc_backend.limits import Limits
from oc_backend.support.work import Work

_PROPERTY_WORK = 10_000  # Looking a property up reads every code point.
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_CONTROLS_BEYOND_ECMA = {"a": 7, "e": 27}
_HEX = re.compile(r"(?i:[xu]\{([0-9a-f]{1,8})\})|x((?i:[0-9a-f]{2}))|u((?i:[0-9a-f]{4}))|U((?i:[0-9a-f]{8}))")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_PLAIN_RANGES = re.compile(r"(?:0-9|a-[b-z]|A-[B-Z]){1,8}")

# The expressions below are seldom needed, so they are compiled on first use.
_PROPERTY = r"\{(\^?)([A-Za-z][A-Za-z0-9_ .&-]{0,60})(?:(!=|[=:])([A-Za-z0-9_ .&-]{1,60}))?\}|([A-Z])"
_POSIX = r"\[:(\^?)([a-z]{1,10}):\]"
_MEMBER = r"[^\[\]\\]|\\(?s:.)"
_OPERATORS = ("&&", "--", "~~")
_OPERAND = r"\[|\\[pPdDsSwW]"
_BRACKET_CLOSES_LATER = rf"\]\[?(?:{_MEMBER})*+\[?\]"
_INNER_ENDS = r"(?=[\[\]]|&&|--|~~)"
_INNERMOST = rf"\[(?:{_MEMBER}|{_POSIX})++\]{_INNER_ENDS}"
_INNER = rf"\[(?:{_MEMBER}|{_POSIX}|{_INNERMOST})++\]{_INNER_ENDS}"
_NESTED = rf"\[(?:{_MEMBER}|{_POSIX}|{_INNER})++\]"
_OPENING = r"\[\^?+\]?+"
_BALANCED = rf"{_OPENING}(?:{_MEMBER}|{_OPENING}(?:{_MEMBER}|{_OPENING}(?:{_MEMBER})*+\])*+\])*+\]"


class Flavour(Enum):
    """Whose reading of a pattern wins where they differ."""

    COMMON = "what Python, JavaScript and Rust agree on"
    ECMA = "JSON Schema's"
    LARK = "Rust's, as in llguidance"


class Scanner:
    """A position in a pattern, with the flags in force there and the work that is left."""

    def __init__(self, pattern: str, flavour: Flavour, limits: Limits) -> None:
        self.pattern = pattern
        self.ecma = flavour is Flavour.ECMA
        self.lark = flavour is Flavour.LARK
        self.negated = False  # the class being read lists what it leaves out
        self.limits = limits
        self.at = 0
        self.flags = ""
        self.work = Work(limits, "Shorten the pattern")
        self.properties: set[str] = set()

    def place(self, at: int) -> str:
        column = at - self.pattern.rfind("\n", 0, at)
        line = self.pattern.count("\n", 0, at) + 1
        return f"line {line}, column {column}" if "\n" in self.pattern else f"column {column}"

    def malformed(self, detail: str, at: int, hint: str = "") -> MalformedError:
        return MalformedError(detail, self.place(at), hint)

    def unsupported(self, detail: str, at: int, hint: str) -> UnsupportedError:
        return UnsupportedError(detail, self.place(at), hint)

    def backreference(self, at: int) -> UnsupportedError:
        return self.unsupported("backreferences cannot be enforced", at, "Write out each text that may be repeated")

    def spend(self, steps: int) -> None:
        self.work.spend(steps, self.place(self.at) if steps > self.work.left else "")

    def take(self, literal: str) -> bool:
        found = self.pattern.startswith(literal, self.at)
        if found:
            self.at += len(literal)
        return found

    def sees(self, expression: str, offset: int = 0) -> re.Match[str] | None:
        return re.compile(expression).match(self.pattern, self.at + offset)

    def read(self, expression: str) -> re.Match[str] | None:
        found = self.sees(expression)
        if found:
            self.at = found.end()
        return found

    def cased(self, ranges: Sequence[tuple[int, int]]) -> Ranges:
        """The set, with its other cases if case is ignored here."""
        merged = union(ranges)
        if "i" not in self.flags:
            return merged
        folded = difference(merged, ((0x80, LAST_CHAR),)) if "a" in self.flags else merged
        others = charsets.other_cases(folded, "a" not in self.flags and (self.ecma or "u" in self.flags))
        self.spend(len(others))
        return union((*merged, *others))

    def escape(self, in_class: bool) -> int | Ranges:
        """The character or the set that the escape here stands for."""
        start = self.at
        letter = self.pattern[start + 1 : start + 2]
        if not letter:
            raise self.malformed("the pattern ends in a backslash", start, "Write \\\\ for a backslash")
        self.at += 2
        if not (letter.isascii() and letter.isalnum()):
            return ord(letter)
        if letter in "dwsDWS":
            members = self._shorthand(letter.lower(), letter.isupper() != self.negated, start)
            return members if letter.islower() else complement(members)
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter in "pP":
            return self._property(letter == "P", start)
        if letter in "xuU":
            return self._hex(start)
        if letter == "b":
            return 8
        if letter.isdigit():
            self.at -= 1
            if octal := self.read("[0-3][0-7]{2}|[0-7]{1,2}" if in_class else "[0-3][0-7]{2}|0[0-7]?"):
                return int(octal[0], 8)
        if not in_class and (letter.isdigit() or letter in "kg"):
            raise self.backreference(start)
        if letter == "c" and (control := self.read("[A-Za-z]")):
            return ord(control[0]) % 32
        if not self.ecma and letter in _CONTROLS_BEYOND_ECMA:
            return _CONTROLS_BEYOND_ECMA[letter]
        if letter == "N" and (name := self.read(r"\{([A-Za-z0-9 -]{1,100})\}")):
            try:
                return ord(unicodedata.lookup(name[1]))
            except (KeyError, TypeError):
                raise self.malformed(f"no character is called {name[1]!r}", start) from None
        raise self.malformed(f"unknown escape \\{letter}", start, "Write \\\\ for a backslash")

    def _shorthand(self, letter: str, left_out: bool, start: int) -> Ranges:
        """The set of `\\d`, `\\s` or `\\w`. In Lark, `\\d` takes ASCII digits, but leaves out any script's."""
        if letter == "s":
            if "a" in self.flags:
                return charsets.POSIX["space"]
            return charsets.ECMA_SPACE if self.ecma else charsets.SPACE
        if "u" in self.flags or (self.lark and "a" not in self.flags and (letter == "w" or left_out)):
            return self._look_up("Nd" if letter == "d" else "Word", start)
        members = charsets.POSIX["digit"] if letter == "d" else charsets.WORD
        return self.cased(members) if self.ecma and "i" in self.flags else members

    def _hex(self, start: int) -> int:
        found = _HEX.match(self.pattern, start + 1)
        if not found:
            raise self.malformed("incomplete escape", start, "Write \\xHH, \\uHHHH or \\u{H...} with hex digits")
        self.at = found.end()
        code = int(found[found.lastindex or 0], 16)
        if code > LAST_CHAR:
            raise self.malformed(f"U+{code:X} is past the last code point", start)
        if 0xD800 <= code < 0xDC00 and found[3] and (low := _LOW_SURROGATE.match(self.pattern, self.at)):
            self.at = low.end()
            return 0x10000 + ((code - 0xD800) << 10) + int(low[1], 16) - 0xDC00
        return code

    def _property(self, negated: bool, start: int) -> Ranges:
        found = self.read(_PROPERTY)
        if not found:
            raise self.malformed("incomplete Unicode class", start, "Write it as in \\p{L} or \\p{Script=Greek}")
        caret, name, relation, value, letter = found.groups()
        members = self._look_up(f"{name}={value}" if value else name or letter, start)
        if "i" in self.flags:
            members = self.cased(members)
        return complement(members) if negated ^ bool(caret) ^ (relation == "!=") else members

    def _look_up(self, name: str, start: int) -> Ranges:
        if name not in self.properties:
            self.properties.add(name)
            self.spend(_PROPERTY_WORK)
        members = charsets.unicode_property(name)
        if members is None:
            raise self.malformed(f"unknown Unicode class {name!r}", start, "Name a category, a script or a property")
        self.spend(len(members))
        return members

    def bracketed(self, nests: bool | None = None) -> Ranges:
        """The class that opens here.

        To Python and JavaScript an inner `[` is a character, and to Rust it opens a class. It opens one here if the
        brackets then balance, at most three deep, and each inner class is followed by a bracket or an operator. In Lark
        it is enough that they balance.
        """
        pattern, start = self.pattern, self.at
        self.at += 1
        negated = self.take("^")
        self.negated ^= negated
        members: list[tuple[int, int]] = []
        sets: list[tuple[int, int]] = []  # Their other cases are in them already.
        left: Ranges = ()
        operator = ""
        leading = not self.ecma and pattern.startswith("]", self.at) and self.sees(_BRACKET_CLOSES_LATER)
        while leading or not self.take("]"):
            leading = None
            self.spend(1)
            if run := _PLAIN_RANGES.match(pattern, self.at):
                while self.at < run.end():
                    members.append((ord(pattern[self.at]), ord(pattern[self.at + 2])))
                    self.at += 3
                continue
            if (members or sets) and self._at_operator():
                left = self._combine(left, operator, members, sets)
                operator, members, sets = pattern[self.at], [], []
                self.at += 2
                continue
            if self.ecma and pattern.startswith("[:", self.at):
                self._refuse_posix()
            if not self.ecma and pattern.startswith("[", self.at):
                if posix := self.read(_POSIX):
                    sets += self._posix(posix)
                    continue
                if nests is None:
                    nests = bool(self.sees(_BALANCED if self.lark else _NESTED, start - self.at))
                if nests:
                    sets += self.bracketed(nests)
                    continue
                if operator:
                    raise self.unsupported("cannot tell where the inner class ends", self.at, "Escape its brackets")
            self._member(start, members, sets)
        whole = self._combine(left, operator, members, sets)
        self.negated ^= negated
        return complement(whole) if negated else whole

    def _refuse_posix(self) -> None:
        found = self.sees(_POSIX)
        if found and found[2] in charsets.POSIX:
            detail = f"some validators read {found[0]} as a POSIX class, and others as the characters that spell it"
            raise self.unsupported(detail, self.at, "Write its members, as in [A-Za-z] or \\p{L}")

    def _at_operator(self) -> bool:
        if self.ecma or not self.pattern.startswith(_OPERATORS, self.at):
            return False
        if self.sees(_OPERAND, 2):
            return True
        if self.sees(r"(?:&&|--|~~)\w"):
            if self.lark:
                return True
            hint = "Put the right side of a set operation in brackets, or escape the characters"
            raise self.unsupported("dialects disagree on whether this is a set operation", self.at, hint)
        return False

    def _combine(
        self, left: Ranges, operator: str, members: list[tuple[int, int]], sets: list[tuple[int, int]]
    ) -> Ranges:
        right = union((*self.cased(members), *sets)) if sets else self.cased(members)
        if not operator:
            return right
        self.spend(len(left) + len(right))
        if operator == "~":
            return union(difference(left, right) + difference(right, left))
        return difference(left, complement(right) if operator == "&" else right)

    def _posix(self, found: re.Match[str]) -> Ranges:
        if found[2] not in charsets.POSIX:
            raise self.malformed(f"unknown class {found[0]}", found.start(), f"Use one of {', '.join(charsets.POSIX)}")
        members = self.cased(charsets.POSIX[found[2]])
        return complement(members) if found[1] else members

    def _member(self, start: int, members: list[tuple[int, int]], sets: list[tuple[int, int]]) -> None:
        """Reads one character, range or escaped set of a class. A dash beside a set is a character."""
        at = self.at
        low = self._class_char(start)
        items = [low]
        is_range = self.pattern.startswith("-", self.at) and not self.pattern.startswith("-]", self.at)
        if is_range and not self._at_operator():
            self.at += 1
            high = self._class_char(start)
            if isinstance(low, int) and isinstance(high, int):
                if low > high:
                    hint = "Swap its ends, or write \\- for a dash"
                    raise self.malformed(f"the range {self.pattern[at : self.at]} runs backwards", at, hint)
                members.append((low, high))
                return
            items += (ord("-"), high)
        for item in items:
            if isinstance(item, int):
                members.append((item, item))
            else:
                sets += item

    def _class_char(self, start: int) -> int | Ranges:
        char = self.pattern[self.at : self.at + 1]
        if not char:
            raise self.malformed("this [ is never closed", start, "Write \\[ for a bracket")
        if char == "\\":
            return self.escape(in_class=True)
        self.at += 1
        return ord(char)
