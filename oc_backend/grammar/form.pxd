cimport cython
from libcpp.vector cimport vector

from oc_backend.grammar.terminals cimport Lexeme, Terminal


cdef struct Arc:  # an edge, with the state that it leaves
    int source
    int symbol
    int target


@cython.final
cdef class Grammar:
    cdef public int root
    cdef readonly int state_count
    cdef vector[Arc] arcs
    cdef readonly dict origins  # for each rule, the pointer or line that it came from
    cdef public list terminals
    cdef readonly list objects  # each an `ObjectTable`
    cdef readonly list checks
    cdef public list slots  # what the front end needs to know to fill each from a request's imports
    cdef public int pool_count
    cdef public dict imports  # each import that a rule names, and where
    cdef readonly list parts  # each embedded grammar, after the rule that runs it
    cdef public list names  # literals that name the special tokens which they spell
    cdef public list notes  # for the report: what can never be written, or was read leniently
    cdef public bint needs_memory  # side memory follows its JSON
    cdef dict shared  # the symbol of each terminal without an action, by its lexeme and roles

    cpdef int rule(self, str origin) except? -1
    cpdef tuple ends(self, int rule)
    cpdef int state(self) noexcept
    cpdef edge(self, int source, int symbol, int target)
    cpdef path(self, int source, symbols, int target)
    cpdef int embed(self, Grammar part, str origin) except? -1
    cpdef int add(self, Terminal terminal) except -1
    cpdef int shared_terminal(self, Lexeme lexeme, int roles=*) except -1
    cpdef list pieces(self)
