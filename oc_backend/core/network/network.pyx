"""A grammar as the machines read it: flat arrays of states, edges and terminals."""

cimport cython

from oc_backend.support.collector cimport hide

from bisect import bisect_right


@cython.final
@cython.no_gc
cdef class Piece:
    """One of the grammars that a network was linked from, and where its numbers start."""

    def __cinit__(self, grammar, int first_state):
        self.grammar, self.first_state = grammar, first_state


@cython.final
@cython.no_gc
cdef class Network:
    def __cinit__(self, Tables tables):
        self.tables = tables
        self.pieces, self.held, self.checks, self.object_tables = hide([]), hide([]), hide([]), hide([])

    cdef str origin(self, int state):
        """The pointer or line of the rule that holds the state."""
        cdef int rule = self.states[state].rule
        cdef Piece piece = self.pieces[0]
        if rule == BEGINNING:
            return piece.grammar.origins[piece.grammar.root]
        piece = self.pieces[bisect_right([(<Piece>each).first_state for each in self.pieces], rule) - 1]
        return piece.grammar.origins[call_of(rule - piece.first_state)]

    cdef object lexeme(self, int terminal):
        """The terminal's lexeme, as its grammar has it."""
        firsts = [(<Piece>each).first_terminal for each in self.pieces]
        cdef Piece piece = self.pieces[bisect_right(firsts, terminal) - 1]
        return piece.grammar.terminals[terminal - piece.first_terminal].lexeme

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.arena.nbytes + sizeof(RuleState) * self.states.capacity() + sizeof(Edge) * self.edges.capacity()
            + sizeof(Terminal) * self.terminals.capacity() + sizeof(ObjectLayout) * self.objects.capacity()
        )
