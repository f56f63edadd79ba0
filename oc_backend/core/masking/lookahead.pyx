"""Keeps stateful rules free of dead ends, by searching for a way to finish a value that is at risk.

The search is depth-first over bytes. It goes on only while the value could equal a forbidden one, so it fails at most
once for each spelling of each of those.
"""

from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from oc_backend.core.masking.reader cimport ANY_ROLE, drop_saves, restore, save, spend, unwind
from oc_backend.core.rules.memory cimport is_in_number, is_in_string
from oc_backend.support.bytesets cimport (
    NO_BYTE, ByteSet, add_byte, drop_byte, fill_bytes, has_byte, has_no_bytes, next_byte,
)

cdef const uint8_t* CLOSERS = b']}"'
cdef const uint8_t* SPACES = b"\t\n\r "

cdef enum:
    CLOSER_COUNT = 3
    SPACE_COUNT = 4


cdef struct Choices:
    # The bytes that the search has yet to try at one depth.
    ByteSet left
    ByteSet spaces  # Whitespace changes no value, so it is tried last...
    bint needs_spaces  # ...and only if nothing else could be read, or that may have been part of a number.


cdef int go_deeper(Reader reader, vector[Choices]* path) except -1 nogil:
    cdef Choices choices
    cdef int i
    reader.next_bytes(&choices.left)
    fill_bytes(&choices.spaces, False)
    if not is_in_string(&reader.memory.cursor):
        for i in range(SPACE_COUNT):
            if has_byte(&choices.left, SPACES[i]):
                drop_byte(&choices.left, SPACES[i])
                add_byte(&choices.spaces, SPACES[i])
    choices.needs_spaces = True
    path.push_back(choices)
    return save(reader)


cdef int pick(Choices* choices) noexcept nogil:
    """The next byte to try, or NO_BYTE. Closing comes first, since a way out is most often right there."""
    cdef int byte, i
    if choices.needs_spaces and has_no_bytes(&choices.left):
        choices.left, choices.needs_spaces = choices.spaces, False
    byte = next_byte(&choices.left, 0)
    for i in range(CLOSER_COUNT):
        if has_byte(&choices.left, CLOSERS[i]):
            byte = CLOSERS[i]
            break
    if byte != NO_BYTE:
        drop_byte(&choices.left, byte)
    return byte


cdef int find_way_out(Reader reader) except -1 nogil:
    """Whether some bytes take the value out of risk. It leaves the reader as it was."""
    cdef size_t base = reader.saved.size()
    cdef vector[Choices] path
    cdef bint in_number
    cdef int byte
    path.reserve(8)
    go_deeper(reader, &path)
    while not path.empty():
        restore(reader)
        byte, in_number = pick(&path.back()), is_in_number(&reader.memory.cursor)
        if byte == NO_BYTE:
            path.pop_back()
            drop_saves(reader, base + path.size())
            continue
        spend(reader)
        reader.left_risk = False
        if not reader.step(byte, ANY_ROLE):
            continue
        if reader.left_risk or not at_risk(&reader.memory.cursor):
            unwind(reader, base)
            return True
        if not in_number:
            path[path.size() - 1].needs_spaces = False
        go_deeper(reader, &path)
    return False
