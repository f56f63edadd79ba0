from libcpp.vector cimport vector

from oc_backend.core.machines.frames cimport Frames
from oc_backend.core.network.network cimport Network
from oc_backend.support.bytesets cimport ByteSet
from oc_backend.support.interner cimport Interner

cdef enum:
    MOVE_DISCOUNT = 16  # A move is most often looked up, so it counts for less than a byte tried ahead.


cdef struct Start:
    # A terminal that may be read at a position.
    int terminal
    int frame
    int position
    int next  # the position after it, or -1 until asked for
    int cost  # the work of finding it, which counts each time that it is used
    int state  # one that it is read from, for messages


cdef struct Position:
    # A place between two terminals.
    int first  # its starts are listed[first:end]
    int end
    bint accepts
    ByteSet bytes_  # holds the first byte of every start


cdef class Machine:
    cdef Network network
    cdef Frames frames
    cdef vector[Position] positions
    cdef vector[Start] starts
    cdef vector[int] listed  # numbers of starts, which positions may share
    cdef Interner word_keys  # a start and one of its words...
    cdef vector[int] word_positions  # ...and the position after them
    cdef size_t most_items
    cdef size_t most_work
    cdef size_t work  # of the last move

    cdef int begin(self) except -1 nogil
    cdef int move(self, int start, int terminal) except -1 nogil
    cdef int merge(self, vector[int]* positions) except -1 nogil
    cdef size_t nbytes(self) noexcept nogil
    cdef int offer(self, int position, int terminal, int frame, int state) except -1 nogil
    cdef int shift_word(self, int start, int word) except -1 nogil
    cdef int refuse(self, const char* limit) except -1 with gil


cdef inline int shift(Machine machine, int start) except -1 nogil:
    # The position after a start.
    cdef int position = machine.starts[start].next
    if position < 0:
        position = machine.move(start, machine.starts[start].terminal)
        machine.starts[start].next, machine.starts[start].cost = position, machine.work // MOVE_DISCOUNT
    return position
