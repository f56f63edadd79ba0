"""Keeps stateful rules free of dead ends, by searching for a way to finish a value that is at risk.

The search is depth-first over bytes, and goes on only while the value could equal a forbidden one. Two things keep it
from trying every way to write such a value. Spellings of a member meet again at the punctuation after it, where the
verdict is remembered. And of the keys that may come in any order, only a required one is tried. It ends at the
latest before an item that can be anything, so it does not follow a recursion down for ever.
"""

from libc.stdint cimport uint32_t, uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.machines.threads cimport Thread, may_come
from oc_backend.core.masking.avoiding cimport judge_listed
from oc_backend.core.masking.reader cimport ANY_ROLE, BYTE_WORK, drop_saves, restore, save, spend, terminal_of, unwind
from oc_backend.core.network.network cimport Terminal
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.core.rules.facts cimport holds, learn
from oc_backend.core.rules.memory cimport BETWEEN, Level, is_in_number, is_in_string
from oc_backend.grammar.terminals cimport BEFORE_EXHAUSTIBLE, BEFORE_INEXHAUSTIBLE, KEY, REMEMBERS
from oc_backend.support.bytesets cimport (
    NO_BYTE, ByteSet, add_byte, drop_byte, fill_bytes, has_byte, has_no_bytes, next_byte,
)
from oc_backend.support.integers cimport mix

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
    uint64_t place  # see `place_of`; 0 if its verdict is not to be remembered


cdef uint64_t place_of(Reader reader) noexcept nogil:
    """A fingerprint of the readings and of the open values, however they were spelled. 0 unless a member starts here.
    """
    cdef const Level* level = &reader.memory.cursor.top
    cdef uint64_t place
    cdef Thread thread
    cdef size_t i
    if reader.memory.cursor.phase != BETWEEN or level.has_value or level.parent < 0:
        return 0
    place = level.wants_key
    while level.parent >= 0:
        place = mix(mix(place, level.contents), level.key if level.is_object and not level.wants_key else 0)
        level = &reader.memory.levels[level.parent]
    for i in range(reader.first, reader.threads.size()):
        thread = reader.threads[i]
        place = mix(mix(place, <uint64_t>thread.state), <uint64_t>thread.start << 32 | <uint32_t>thread.depth)
        place = mix(place, <uint64_t>thread.low << 32 | <uint32_t>thread.high)
    return place | 1


cdef int choose_required_keys(Reader reader) except -1 nogil:
    """Narrow each key that has just been opened to one that its object needs, if one may come now.

    Any way to finish the object has that key somewhere, and means the same with it moved here.
    """
    cdef const Terminal* terminal
    cdef const ObjectLayout* layout
    cdef Thread one
    cdef size_t i
    cdef int at
    for i in range(reader.first, reader.threads.size()):
        one = reader.threads[i]
        terminal = terminal_of(reader, one.start)
        if terminal.action != KEY or not terminal.quoted or one.depth != 1:
            continue
        layout = &reader.network.objects[terminal.table]
        if layout.conditions or layout.ordered:  # Several terminals may then read one key, or passing one loses it.
            continue
        spend(reader, one.high - one.low)
        for at in range(one.low, one.high):
            one.low, one.high = at, at + 1
            if layout.required[terminal.words.spans[at].index] and may_come(reader.machine, terminal, &one):
                reader.threads[i] = one
                break
    return 0


cdef bint has_free_item(Reader reader) noexcept nogil:
    """Whether the text is past a comma that leads to an item with enough values to set all around it apart.

    A comma that REMEMBERS has its role from a rule on the item, which vouches for only one value.
    """
    cdef int roles = BEFORE_INEXHAUSTIBLE | BEFORE_EXHAUSTIBLE | REMEMBERS
    cdef const Level* level = &reader.memory.cursor.top
    cdef size_t i
    if reader.memory.cursor.phase != BETWEEN or level.is_object or level.has_value:
        return False
    for i in range(reader.first, reader.threads.size()):
        if terminal_of(reader, reader.threads[i].start).roles & roles == BEFORE_INEXHAUSTIBLE:
            return True
    return False


cdef int go_deeper(Reader reader, vector[Choices]* path, uint64_t place) except -1 nogil:
    cdef Choices choices
    cdef int i
    reader.next_bytes(&choices.left)
    fill_bytes(&choices.spaces, False)
    if not is_in_string(&reader.memory.cursor):
        for i in range(SPACE_COUNT):
            if has_byte(&choices.left, SPACES[i]):
                drop_byte(&choices.left, SPACES[i])
                add_byte(&choices.spaces, SPACES[i])
    choices.needs_spaces, choices.place = True, place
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


cdef int found_way_out(Reader reader, const vector[Choices]* path, size_t base) except -1 nogil:
    cdef size_t i
    for i in range(path.size()):
        if path[0][i].place:
            learn(&reader.live, path[0][i].place)
    unwind(reader, base)
    return True


cdef int find_way_out(Reader reader) except -1 nogil:
    """Whether some bytes take the value out of risk. It leaves the reader as it was."""
    cdef size_t base = reader.saved.size()
    cdef vector[Choices] path
    cdef uint64_t place
    cdef bint in_number, may_finish
    cdef int byte
    if has_free_item(reader):
        return True
    place = place_of(reader)
    if place and (holds(&reader.live, place) or holds(&reader.dead, place)):
        return holds(&reader.live, place)
    if judge_listed(reader, &may_finish):
        return may_finish
    path.reserve(8)
    go_deeper(reader, &path, place)
    while not path.empty():
        restore(reader)
        byte, in_number = pick(&path.back()), is_in_number(&reader.memory.cursor)
        if byte == NO_BYTE:
            if path.back().place:
                learn(&reader.dead, path.back().place)
            path.pop_back()
            drop_saves(reader, base + path.size())
            continue
        spend(reader, BYTE_WORK)
        reader.left_risk = False
        if not reader.step(byte, ANY_ROLE):
            continue
        if reader.left_risk or not is_at_risk(reader) or has_free_item(reader):
            return found_way_out(reader, &path, base)
        if not in_number:
            path[path.size() - 1].needs_spaces = False
        if byte == c'"' and judge_listed(reader, &may_finish):
            if may_finish:
                return found_way_out(reader, &path, base)
            continue
        if byte == c'"':
            choose_required_keys(reader)
        place = place_of(reader)
        if place and holds(&reader.live, place):
            return found_way_out(reader, &path, base)
        if not place or not holds(&reader.dead, place):
            go_deeper(reader, &path, place)
    return False
