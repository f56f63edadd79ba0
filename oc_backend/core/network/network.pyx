"""A grammar as the machines read it: flat arrays of states, edges and terminals.

State 0 starts a rule of our own that only calls the root, so reaching state 1 is acceptance on every machine.
"""

cimport cython

from bisect import bisect_right


@cython.final
cdef class Network:
    def __cinit__(self, Tables tables):
        self.tables, self.charged = tables, set()
        self.pieces, self.check_sources, self.shape_sources = [], [], []

    cdef str origin(self, int state):
        """The pointer or line of the rule that holds the state."""
        cdef int rule = self.places[state].rule
        base, _, grammar = self.pieces[max(bisect_right([piece[0] for piece in self.pieces], rule) - 1, 0)]
        return grammar.origins[base - 2 - rule if rule else grammar.root]

    cdef object source(self, int terminal):
        """The terminal's lexeme, as its grammar has it."""
        _, first, grammar = self.pieces[bisect_right([piece[1] for piece in self.pieces], terminal) - 1]
        return grammar.terminals[terminal - first].lexeme

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.arena.nbytes + sizeof(Place) * self.places.capacity() + sizeof(Edge) * self.edges.capacity()
            + sizeof(Terminal) * self.terminals.capacity() + sizeof(Shape) * self.shapes.capacity()
        )
