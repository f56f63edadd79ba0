cimport cython
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.program cimport Program
from oc_backend.core.network.network cimport Network, Terminal
from oc_backend.core.rules.facts cimport FactSet, forget
from oc_backend.core.rules.memory cimport Cursor, Memory, at_risk
from oc_backend.support.bytesets cimport ByteSet

cdef enum:
    STRUCTURE = -1  # as the blame for a byte that no rule refused
    ANY_ROLE = 0
    # A unit of work is what a node of the trie costs a table, some ten nanoseconds.
    BYTE_WORK = 6
    THREAD_WORK = 2


cdef struct SavePoint:
    # The threads that were current.
    int first
    int end


@cython.final
cdef class Reader:
    cdef Program program
    cdef Network network
    cdef Machine machine
    cdef Memory memory  # None if the grammar needs none
    cdef vector[Thread] threads  # the current ones are those from `first` on; those before belong to save points
    cdef size_t first
    cdef vector[SavePoint] saved
    cdef vector[Cursor] cursors  # side memory's, one for each save point
    cdef size_t work  # toward `step_work`; see `begin_step`
    cdef FactSet live  # the places that searches of this step have found a way out of...
    cdef FactSet dead  # ...and those that have none
    cdef FactSet paid  # the pattern states whose large derivatives it has been charged for...
    cdef size_t paid_step  # ...in this step of the machine
    # What the last byte did.
    cdef vector[int] reached  # the positions at which terminals ended before it
    cdef vector[int] passed  # the checks that allowed the end of a value there
    cdef bint left_risk  # ...and no value around that one is at risk
    cdef int blame  # the last check that refused it
    cdef int blamed_start
    cdef vector[Thread] spare  # scratch

    cdef Reader copy(self)
    cdef void drop_oldest_saves(self, size_t count) noexcept nogil
    cdef int step(self, uint8_t byte, int needed) except -1 nogil
    cdef int read(self, const uint8_t* data, size_t length, int needed) except -1 nogil
    cdef int read_token(self, int token, bint stops) except -1 nogil
    cdef int begin_whole_token(self, int token, bint stops, vector[Thread]* threads) except -1 nogil
    cdef int find_positions(self) except -1 nogil
    cdef int accepts(self) except -1 nogil
    cdef int next_bytes(self, ByteSet* found) except -1 nogil


cdef inline const Terminal* terminal_of(Reader reader, int start) noexcept nogil:
    return &reader.network.terminals[reader.machine.starts[start].terminal]


cdef inline bint is_at_risk(Reader reader) noexcept nogil:
    return reader.memory is not None and at_risk(&reader.memory.cursor)


cdef inline int save(Reader reader) except -1 nogil:
    # Pushes a save point.
    if reader.memory is not None:
        reader.cursors.push_back(reader.memory.cursor)
        reader.memory.save(&reader.cursors.back())
    reader.saved.push_back(SavePoint(reader.first, reader.threads.size()))
    return 0


cdef inline void restore(Reader reader) noexcept nogil:
    # Goes back to the newest save point, and keeps it.
    reader.first = reader.saved.back().first
    reader.threads.erase(reader.threads.begin() + reader.saved.back().end, reader.threads.end())
    if reader.memory is not None:
        reader.memory.restore(&reader.cursors.back())


cdef inline void drop_saves(Reader reader, size_t count) noexcept nogil:
    # Keeps only the first `count` save points, and stays where it is.
    reader.saved.erase(reader.saved.begin() + count, reader.saved.end())
    if reader.memory is not None:
        reader.cursors.erase(reader.cursors.begin() + count, reader.cursors.end())


cdef inline void unwind(Reader reader, size_t count) noexcept nogil:
    # Goes back to where it was when it had only `count` save points.
    if reader.saved.size() > count:
        drop_saves(reader, count + 1)
        restore(reader)
        drop_saves(reader, count)


cdef inline size_t history_bytes(Reader reader) noexcept nogil:
    return sizeof(Thread) * reader.first + (sizeof(SavePoint) + sizeof(Cursor)) * reader.saved.size()


cdef inline void begin_step(Reader reader) noexcept nogil:
    # What a step costs must not depend on earlier ones, so it starts with no memory of their searches.
    reader.work = 0
    reader.machine.step += 1
    forget(&reader.live, 0)
    forget(&reader.dead, 0)


cdef inline int spend(Reader reader, size_t work) except -1 nogil:
    reader.work += work
    return reader.machine.refuse("step_work") if reader.work > reader.machine.most_work else 0
