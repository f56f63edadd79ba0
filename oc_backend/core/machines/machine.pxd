from libcpp.vector cimport vector

from oc_backend.core.machines.frames cimport Frames
from oc_backend.core.network.network cimport Network
from oc_backend.support.bytesets cimport ByteSet
from oc_backend.support.interner cimport Interner

cdef enum:
    ITEM_INTS = 3


cdef struct Item:
    int state
    int frame
    int link  # where the rule returns to; each machine has its own meaning


cdef struct Shift:
    # The move over a terminal, once it has been asked for.
    int position  # after it; -1 until then
    int work  # of finding that. It counts once in each step that uses it, so limits are the same warm or cold.
    size_t step  # the last in which it counted


cdef struct Start:
    # A terminal that may be read at a position.
    int terminal
    int frame
    int position
    int state  # one that it is read from, for messages
    int first_reader  # in a chart, the items that read it are `readers[first_reader:end_reader]`
    int end_reader
    Shift shift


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
    cdef vector[Shift] word_shifts  # ...and the move over that word
    cdef size_t most_items
    cdef size_t most_work
    cdef size_t step  # It goes up for each step, and never comes back.
    cdef size_t work  # what the last shift or merge adds to this step's

    cdef int begin(self) except -1 nogil
    cdef int move(self, int start, int terminal) except -1 nogil
    cdef int merge(self, vector[int]* positions) except -1 nogil
    cdef int list_items(self, int position, vector[Item]* items) except -1 nogil
    cdef int list_returns(self, Item ended, vector[Item]* items) except -1 nogil
    cdef int begin_scratch(self) except -1 nogil
    cdef void end_scratch(self) noexcept nogil
    cdef size_t nbytes(self) noexcept nogil
    cdef int offer(self, int position, int terminal, int frame, int state) except -1 nogil
    cdef int find_shift(self, int start, int terminal, Shift* found) except -1 nogil
    cdef int shift_word(self, int start, int word) except -1 nogil
    cdef int refuse(self, const char* limit) except -1 with gil


cdef inline int use_shift(Machine machine, Shift* shift_) noexcept nogil:
    machine.work = shift_.work if shift_.step != machine.step else 0
    shift_.step = machine.step
    return shift_.position


cdef inline int shift(Machine machine, int start) except -1 nogil:
    # The position after a start.
    cdef Shift found
    if machine.starts[start].shift.position < 0:
        machine.find_shift(start, machine.starts[start].terminal, &found)
        machine.starts[start].shift = found
    return use_shift(machine, &machine.starts[start].shift)
