"""The grammar that every front end writes and every machine runs.

Each rule is a small automaton from its start state to its end state. An edge reads a symbol: a terminal (0 up),
nothing (`SKIP`), or a whole rule (below `SKIP`). No edge may enter a start state or leave an end state. The core
prunes useless rules and empty lexemes when it loads a grammar, so a front end need not.

A terminal is a lexeme with a part to play; see `terminals`. Its action keeps counts in a frame that belongs to one run
of its rule, so bounds and optional keys are never unrolled. Its roles and checks tie it to side memory.
"""

cimport cython

from oc_backend.grammar.terminals cimport NO_ACTION, UTF8, Pattern, Quote, Substring, TokenSet, Words
from oc_backend.support.collector cimport hide
from oc_backend.support.integers cimport UNBOUNDED

SKIP = -1


@cython.final
@cython.no_gc
cdef class Grammar:
    """A grammar under construction. It is flat and picklable, and is not changed once a constraint holds it."""

    def __cinit__(self):
        self.root = SKIP
        self.origins, self.imports, self.shared = {}, {}, {}
        self.terminals, self.objects, self.checks, self.slots = [], [], [], []
        self.parts, self.names, self.notes = [], [], []
        for held in (self.terminals, self.objects, self.checks, self.slots, self.parts, self.names, self.notes):
            hide(held)

    def __reduce__(self):
        arcs = (<const char*>self.arcs.data())[:self.arcs.size() * sizeof(Arc)]
        return Grammar, (), (
            arcs, self.root, self.state_count, self.origins, self.terminals, self.objects, self.checks, self.slots,
            self.imports, self.parts, self.names, self.notes, self.needs_memory, self.pool_count, self.shared,
        )

    def __setstate__(self, state):
        cdef bytes arcs
        (
            arcs, self.root, self.state_count, self.origins, self.terminals, self.objects, self.checks, self.slots,
            self.imports, self.parts, self.names, self.notes, self.needs_memory, self.pool_count, self.shared,
        ) = state
        cdef const Arc* first = <const Arc*><const char*>arcs
        self.arcs.assign(first, first + len(arcs) // sizeof(Arc))

    @property
    def edge_count(self):
        return self.arcs.size()

    def edges(self):
        """Each as its source, symbol and target."""
        return [(arc.source, arc.symbol, arc.target) for arc in self.arcs]

    cpdef int rule(self, str origin) except? -1:
        """A new rule, as the symbol that calls it: -2 less its start state. Its end state is the next one."""
        cdef int symbol = -2 - self.state_count
        self.state_count += 2
        self.origins[symbol] = origin
        return symbol

    cpdef tuple ends(self, int rule):
        """The rule's start and end states."""
        return -2 - rule, -1 - rule

    cpdef int state(self) noexcept:
        self.state_count += 1
        return self.state_count - 1

    cpdef edge(self, int source, int symbol, int target):
        self.arcs.push_back(Arc(source, symbol, target))

    def relabel(self, Py_ssize_t edge, int symbol):
        """Make the edge of this number read another symbol."""
        self.arcs.at(edge).symbol = symbol

    cpdef path(self, int source, symbols, int target):
        """Edges that read the symbols one after another."""
        cdef Py_ssize_t count = len(symbols), i
        cdef int following
        for i in range(count):
            following = self.state() if i + 1 < count else target
            self.edge(source, symbols[i], following)
            source = following
        if not count:
            self.edge(source, SKIP, target)

    def alternative(self, int rule, symbols):
        start, end = self.ends(rule)
        self.path(start, symbols, end)

    cpdef int embed(self, Grammar part, str origin) except? -1:
        """A rule that runs a finished grammar, which is shared and not copied."""
        cdef int rule = self.rule(origin)
        self.parts.append((rule, part))
        return rule

    cpdef int add(self, Terminal terminal) except -1:
        """The symbol for a new terminal."""
        self.terminals.append(terminal)
        return len(self.terminals) - 1

    cpdef int shared_terminal(self, Lexeme lexeme, int roles=0) except -1:
        """The one terminal with this lexeme and these roles that has no action."""
        key = (lexeme, roles) if roles else lexeme
        found = self.shared.get(key)
        if found is None:
            found = self.shared[key] = self.add(Terminal(lexeme, roles))
        return found

    def pattern(self, expression, least=0, most=UNBOUNDED, roles=0):
        """Text that matches the expression and has `least` to `most` code points. It may be empty."""
        return self.shared_terminal(Pattern(expression, UTF8, least, most), roles)

    def words(self, strings, roles=0):
        return self.shared_terminal(Words(strings), roles)

    def tokens(self, tokens, exclude=False, specials=False):
        return self.shared_terminal(TokenSet(tokens, exclude, specials))

    cpdef list pieces(self):
        """This grammar and all that it embeds, each once."""
        cdef Grammar piece
        found = {self}
        pieces = [self]
        for piece in pieces:
            for _, part in piece.parts:
                if part not in found:
                    found.add(part)
                    pieces.append(part)
        return pieces

    def has_notes(self):
        """Whether it has any, or a grammar that it embeds does."""
        cdef Grammar piece
        for piece in self.pieces():
            if piece.notes:
                return True
        return False

    def nbytes(self):
        """About how much memory the grammar holds, its parts included."""
        cdef size_t total = 0
        cdef Grammar piece
        cdef Terminal terminal
        for piece in self.pieces():
            total += 1500 + sizeof(Arc) * piece.arcs.capacity() + 180 * (len(piece.terminals) + len(piece.origins))
            for terminal in piece.terminals:
                total += bytes_of(terminal.lexeme) if terminal.action == NO_ACTION else 0
        return total


cdef size_t bytes_of(Lexeme lexeme) except? 0:
    cdef size_t total = 0
    if isinstance(lexeme, Pattern):
        return len((<Pattern>lexeme).expression)
    if isinstance(lexeme, Quote):  # with its index
        return 5 * len(lexeme.reaches)
    if isinstance(lexeme, Words):
        for word in (<Words>lexeme).strings:
            total += 60 + len(word)
    elif isinstance(lexeme, Substring):  # with its index
        total = 8 * (len(lexeme.chunks) if isinstance(lexeme.chunks, str) else sum(map(len, lexeme.chunks)))
    return total
