cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.rules.memory cimport Cursor, Memory
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.masking.program cimport Program
from oc_backend.core.machines.threads cimport Thread
from oc_backend.support.storage cimport ByteSet

cdef enum:  # what refused a byte, if not a check's number
    STRUCTURE = -1
    REPEATED_KEY = -2
    UNEQUAL = -3


cdef struct Mark:
    int first
    int end


cdef struct Choices:
    # The bytes that a search has yet to try at one depth.
    ByteSet left
    ByteSet spaces
    bint needs_spaces


@cython.final
cdef class Reader:
    cdef Program program
    cdef Network network
    cdef Machine machine
    cdef Memory memory  # None if the grammar needs none
    cdef vector[Thread] threads  # the current ones are those from `first` on; those before belong to marks
    cdef size_t first
    cdef vector[Mark] marks
    cdef vector[Cursor] cursors
    cdef vector[int] reached
    cdef vector[Thread] whole_token
    cdef vector[Choices] choices
    cdef size_t work
    cdef int blame
    cdef int blamed_start
    cdef bint cleared

    cdef Reader copy(self)
    cdef int mark(self) except -1 nogil
    cdef void restore(self) noexcept nogil
    cdef void unmark(self) noexcept nogil
    cdef void back(self, size_t count) noexcept nogil
    cdef int step(self, uint8_t byte, int needed) except -1 nogil
    cdef int read(self, const uint8_t* data, size_t length, int needed) except -1 nogil
    cdef int read_token(self, int token, bint stops) except -1 nogil
    cdef int find_positions(self) except -1 nogil
    cdef int accepts(self) except -1 nogil
    cdef int next_bytes(self, ByteSet* found) except -1 nogil
    cdef int is_live(self) except -1 nogil
    cdef int spend(self) except -1 nogil


cdef inline const Terminal* terminal_of(Reader reader, int start) noexcept nogil:
    return &reader.network.terminals[reader.machine.starts[start].terminal]
