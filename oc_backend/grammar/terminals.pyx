"""What a grammar's edges read: lexemes, and the terminals that give them a part to play.

They are compiled classes because front ends make them by the thousand, and the core reads their fields as it links.
The enums are in the .pxd, for Python and Cython alike.
"""

cimport cython

from oc_backend.support.integers cimport UNBOUNDED


@cython.no_gc
cdef class Lexeme:
    """A set of texts. It is immutable, and equal to any other of its class with the same fields."""

    def __eq__(self, other):
        return type(other) is type(self) and self.fields == (<Lexeme>other).fields

    def __hash__(self):
        if not self.known_hash:
            self.known_hash = hash(self.fields)
        return self.known_hash

    def __reduce__(self):
        return type(self), self.fields

    def __repr__(self):
        return f"{type(self).__name__}{self.fields}"


@cython.final
@cython.no_gc
cdef class Pattern(Lexeme):
    """The texts that match the expression and have `least` to `most` code points."""

    def __cinit__(self, bytes expression not None, int encoding=UTF8, int least=0, int most=UNBOUNDED):
        self.expression, self.encoding, self.least, self.most = expression, encoding, least, most
        self.fields = (expression, encoding, least, most)


@cython.final
@cython.no_gc
cdef class Words(Lexeme):
    """Any one of the strings. They stay out of the shared tables, so there may be very many."""

    def __cinit__(self, strings, int encoding=UTF8):
        self.strings, self.encoding = tuple(strings), encoding
        self.fields = (self.strings, encoding)


@cython.final
@cython.no_gc
cdef class TokenSet(Lexeme):
    """One token, given by id or by spelling. Those given are then not text anywhere in the grammar.

    With `exclude`, it is any text token but these and the stop tokens; with `specials` as well, any token but those.
    """

    def __cinit__(self, tokens, bint exclude=False, bint specials=False):
        self.tokens, self.exclude, self.specials = tuple(tokens), exclude, specials
        self.fields = (self.tokens, exclude, specials)


@cython.final
@cython.no_gc
cdef class Substring(Lexeme):
    """Any run of consecutive chunks, the empty one included. One string as `chunks` stands for its characters."""

    def __cinit__(self, chunks):
        self.chunks = chunks if isinstance(chunks, str) else tuple(chunks)
        self.fields = (self.chunks,)


@cython.final
@cython.no_gc
cdef class Imported(Lexeme):
    """Words or a `Quote`, given when the grammar is loaded, for the slot of this number in `Grammar.slots`."""

    def __cinit__(self, int slot, int encoding):
        self.slot, self.encoding = slot, encoding
        self.fields = (slot, encoding)


@cython.final
@cython.no_gc
cdef class Quote(Lexeme):
    """Any substring of one of the texts that matches the pattern. `reaches` is their `languages.longest_matches`."""

    def __cinit__(self, tuple texts not None, Pattern pattern not None, bytes reaches not None):
        self.texts, self.pattern, self.reaches = texts, pattern, reaches
        self.fields = (texts, pattern, reaches)


@cython.final
@cython.no_gc
cdef class Dictated(Lexeme):
    """A JSON value whose text comes from side memory, as the terminal's `judge` says."""

    def __cinit__(self):
        self.fields = ()


@cython.final
@cython.no_gc
cdef class Terminal:
    """A lexeme with its `Role` bits, its `Action` and that action's arguments.

    `checks` are numbers in `Grammar.checks`: rules on the value that ends just before this terminal.
    `judge` is one too, or -1. It judges each byte of a pattern, supplies a dictated text, and for any other lexeme only
    takes the blame.
    `most_tokens`, unless 0, limits the tokens that hold any of a pattern's bytes.
    """

    def __cinit__(
        self, Lexeme lexeme, int roles=0, int action=NO_ACTION, int least=0, int most=0, int table=0, int witnesses=0,
        tuple checks not None=(), int value_kind=0, int most_tokens=0, int judge=-1,
    ):
        self.lexeme, self.roles, self.action, self.checks = lexeme, roles, action, checks
        self.least, self.most, self.table, self.witnesses = least, most, table, witnesses
        self.value_kind, self.most_tokens, self.judge = value_kind, most_tokens, judge
        if most_tokens and not isinstance(lexeme, Pattern):
            raise TypeError("only a pattern can have a token limit")

    def with_checks(self, tuple checks not None):
        """A copy with these checks as well."""
        cdef Terminal twin = Terminal(*self.__reduce__()[1])
        twin.checks += checks
        return twin

    def __reduce__(self):
        return Terminal, (
            self.lexeme, self.roles, self.action, self.least, self.most, self.table, self.witnesses, self.checks,
            self.value_kind, self.most_tokens, self.judge,
        )


# Stands for one word of the `Action.KEY` terminal before it, so that each key can have edges of its own.
KEY_WORD = Terminal(None)
