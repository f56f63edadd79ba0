"""Random Lark grammars, each with a brute-force reader that follows the manual's rules for cutting text."""

from functools import cache
from typing import NamedTuple

import regex
from reference import ContextFree

ALPHABET = "ab!1 #\n"


class Piece(NamedTuple):
    """Something that a rule reads in one go: how Lark writes it, and a pattern for the same texts."""

    written: str
    pattern: str
    kind: str = "greedy"  # or "lazy"; "free" is a grammar of its own, or a substring, which may end anywhere
    stop: str = ""


PIECES = [
    *(Piece(f'"{word}"', word) for word in ("a", "b", "!", "ab", "!a", "1")),
    Piece('"A"i', "a"),
    Piece('"a".."b"', "[ab]"),
    Piece("/[ab]+/", "[ab]+"),
    Piece(r"/\w+/", r"\w+"),
    Piece("/a{1,2}/", "a{1,2}"),
    Piece("/[^!]+/", "[^!]+"),
    Piece("/[_[a-b]1]/", "[ab1]"),
    Piece("INT", "1+"),
    Piece("AB", "ab?"),
    Piece("NO_AA", "(?:ab|b)+a?|a"),
    Piece("TEXT", "(?s:.+)"),
    Piece("warm", "b+"),
]
# llguidance lets a lazy terminal run on if it matches at its first byte, so none of these can.
LAZY_PIECES = [
    Piece("head", "(?s:.+)!", "lazy"),
    Piece("pair", "(?s:.*)ab", "lazy"),
    Piece("digits", "11+", "lazy"),
    Piece("ended", "[ab]+!", "lazy"),
    Piece("stopped", "[ab]+!", "lazy", "!"),
]
FREE_PIECES = [
    Piece('%json {"enum": [1, 11], "x-guidance": {"whitespace_flexible": false}}', "11?", "free"),
    Piece('%lark {\nstart: "a" "!"\n}', "a!", "free"),
]
DEFINITIONS = r"""
AB: "a" ["b"]
NO_AA: /[ab]+/ & ~/(?s:.*)aa(?s:.*)/
TEXT: /(.|\n)+/
warm[temperature=0.5, capture]: /b+/
head[lazy]: TEXT "!"
pair[lazy]: /(.|\n)*ab/
digits[lazy]: "1" INT
ended[suffix="!"]: /[ab]+/
stopped[stop="!"]: /[ab]+/
perm::_: "" %if is_ones([0:2])
  | "a" perm::set_bit(0) %if bit_clear(0)
  | "!" perm::set_bit(1) %if not(bit_set(1))
%import common.INT
"""
IGNORED = [
    ("", ""),
    ('%ignore " "', " "),
    ("%import common.WS\n%ignore WS\n%ignore /#[^\\n]*/", r"\s+|#[^\n]*"),
    ('%llguidance {"ignore_once": true}\n%ignore " "', " "),
    ('%llguidance {"allow_initial_skip": true}\n%ignore " "', " "),
]
REPEATS = [("?", (0, 1)), ("*", None), ("+", None), ("~2", (2,)), ("~1 .. 2", (1, 2)), ("{,2}", (0, 1, 2)), ("", (1,))]


class Drawn:
    def __init__(self, rng):
        self.rng = rng
        self.directives, self.ignored = rng.choice(IGNORED)
        family = rng.choice([[], FREE_PIECES, LAZY_PIECES])
        self.pieces = [PIECES[0], PIECES[2], *rng.sample(PIECES, 3), *rng.sample(family, min(2, len(family)))]
        self.pieces = list(dict.fromkeys(self.pieces))
        self.names = ["start", "x", "y"][: rng.randint(1, 3)]
        self.nests = family is not LAZY_PIECES  # A lazy terminal's reach ends where a rule is entered from itself.
        self.rules = {"perm": [(0, 1), (1, 0)]}
        lines = []
        for name in self.names:
            self.callable = self.names if self.nests else self.names[self.names.index(name) + 1 :]
            text, self.rules[name] = self.alternatives(1)
            if self.nests:  # so that every rule has a text
                text, self.rules[name] = f'{text} | "!" "!" "a"', [*self.rules[name], (1, 1, 0)]
            lines.append(f"{name}: {text}")
        self.text = "\n".join([*lines, DEFINITIONS, self.directives])
        self.parser = ContextFree(self.rules, "start")
        self.patterns = [regex.compile(piece.pattern) for piece in self.pieces]
        self.ignored_pattern = regex.compile(self.ignored or "(?!)")
        self.separators = [char for char in ALPHABET if self.ignored and self.is_viable(self.ignored_pattern, char)]

    def element(self, depth):
        roll = self.rng.random()
        if roll < 0.03:
            return "perm::0x0", ("perm",)
        if roll < 0.25 and self.callable:
            name = self.rng.choice(self.callable)
            return name, (name,)
        if roll < 0.7 or not depth:
            number = self.rng.randrange(len(self.pieces))
            return self.pieces[number].written, (number,)
        text, bodies = self.alternatives(depth - 1)
        group, repeat = f"g{len(self.rules)}", f"r{len(self.rules)}"
        suffix, counts = self.rng.choice(REPEATS)
        self.rules[group] = bodies
        self.rules[repeat] = [(group,) * n for n in counts] if counts else [(group,) * (suffix == "+"), (repeat, group)]
        return f"({text}){suffix}", (repeat,)

    def alternatives(self, depth):
        sizes = self.rng.choices([0, 1, 1, 1, 1, 2, 2, 2, 3], k=self.rng.randint(1, 2))
        rows = [[self.element(depth) for _ in range(size)] for size in sizes]
        text = " | ".join(" ".join(text for text, _ in row) or '""' for row in rows)
        return text, [sum((symbols for _, symbols in row), ()) for row in rows]

    @staticmethod
    @cache
    def is_viable(pattern, text):
        return bool(pattern.fullmatch(text, partial=True))

    def may_stop(self, pattern, text, start, end):
        """The rule of the longest match, with its proviso."""
        if not self.is_viable(pattern, text[start : end + 1]) or end == len(text):
            return True
        return all(self.is_viable(pattern, text[start:end] + char) for char in self.separators)

    def after_ignored(self, text, at):
        """Where ignored text can end. A comment ends with the output, or at a line feed that is ignored too."""
        ends, once = [at], "ignore_once" in self.directives
        for start in ends:
            if text.startswith("#", start) and "#" in self.ignored:
                ends.append(text.find("\n", start) + 1 or len(text))
            else:
                ends += [start + 1] * bool(self.ignored_pattern.fullmatch(text[start : start + 1]))
            if once:
                break
        return ends

    def cuts(self, text, read=b"", at=0, deadline=99, shared=""):
        """Each way to read the text, as the places where its terminals start and end.

        `deadline` is where a lazy rival matches, which only a lazy terminal of this reading may reach.
        """
        expected = sorted({rest[0] for _, rest, _ in self.parser.items(read) if rest and isinstance(rest[0], int)})
        starts = self.after_ignored(text, at) if read or "initial" in self.directives else [at]
        matches = [
            (number, start, end)
            for number in expected
            for start in starts
            for end in range(start + 1, len(text) + 1)
            if self.patterns[number].fullmatch(text, start, end)
        ]
        deadline = min([deadline, *(end for number, _, end in matches if self.pieces[number].kind == "lazy")])
        if self.parser.is_whole(read) and len(text) < deadline and len(text) in (starts if expected else [at]):
            yield [(at, len(text))] * (at < len(text))
        if shared:
            sharing = [number for number in expected if self.pieces[number].written.startswith(f'"{shared}')]
            matches = [match for match in matches if match[0] not in sharing]
            for number in sharing:
                rest = self.pieces[number].pattern[len(shared) :]
                matches += [(number, at, at + len(rest))] * text.startswith(rest, at)
        for number, start, end in matches:
            piece = self.pieces[number]
            if piece.kind == "lazy":
                onward = self.cuts(text, read + bytes([number]), end, 99, piece.stop) if end <= deadline else ()
            elif end < deadline and (piece.kind == "free" or self.may_stop(self.patterns[number], text, start, end)):
                onward = self.cuts(text, read + bytes([number]), end, deadline)
            else:
                continue
            yield from ([(at, start), (start, end), *later] for later in onward)

    def accepts(self, text):
        return next(self.cuts(text), None) is not None

    def greedy_lexer_reads(self, text):
        """Whether there is a reading whose every cut comes where no terminal, and no ignored text, could go on."""
        patterns = [*self.patterns, self.ignored_pattern]

        def is_forced(start, end):
            starting = [each for each in patterns if self.is_viable(each, text[start])]
            if self.ignored_pattern in starting and len(starting) > 1:
                return False
            return end == len(text) or not any(self.is_viable(each, text[start : end + 1]) for each in patterns)

        if any(piece.kind == "free" or piece.stop for piece in self.pieces):
            return False  # llguidance has one lexer for each grammar, and hides a stop text from the next terminal.
        return any(all(is_forced(start, end) for start, end in cut if start < end) for cut in self.cuts(text))
