"""The counts that one run of a rule keeps, and the guards that read them.

A frame is interned, so a parser item holds it as one number. A guard lets a terminal through only if its array or
object can still be finished afterwards. That is what makes counts and required keys free of dead ends.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound

from oc_backend.core.network.network cimport word_terminal
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.core.tokens.words cimport LEVEL_BITS, WordList
from oc_backend.grammar.terminals cimport (
    CHECK_COUNT, CLOSE_OBJECT, COUNT, KEY, MORE_KEYS, NO_ACTION, OPEN_FRAME, OTHER_KEY,
)
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport intern, length_of, sequence_of


cdef struct Tally:
    # The start of a frame. A bit for each loose key that has been taken comes after it.
    int count  # of items or keys
    int cap  # of an array: where the count stops rising
    int place  # of an object: the next ordered key
    int witnesses  # the conditions that undeclared keys have met, as bits
    int others  # undeclared keys taken, where there are only so many
    int loose  # loose keys taken
    int loose_required

cdef enum:
    TALLY = 7  # ints in one
    KEYS_PER_INT = 16
    OTHER = -1  # in place of a declared key's number


cdef inline bint has_loose_key(const int* frame, int length, int loose) noexcept nogil:
    cdef int at = TALLY + loose // KEYS_PER_INT
    return at < length and frame[at] >> (loose % KEYS_PER_INT) & 1


cdef inline int add_loose_key(vector[int]* frame, int loose) except -1 nogil:
    cdef size_t at = TALLY + loose // KEYS_PER_INT
    frame.resize(max(frame.size(), at + 1))
    frame[0][at] |= 1 << (loose % KEYS_PER_INT)
    return 0


cdef inline int missing(const ObjectLayout* layout, const Tally* tally) noexcept nogil:
    return (
        layout.required_from[tally.place] + layout.loose_required - tally.loose_required
        + (tally.witnesses != layout.witnesses)
    )


cdef inline int64_t available(const ObjectLayout* layout, const Tally* tally) noexcept nogil:
    return <int64_t>layout.keys - tally.place - tally.loose + layout.others - tally.others


cdef inline bint is_in_turn(const ObjectLayout* layout, int place, int later) noexcept nogil:
    """Whether one can go on from a place in the order to another, passing over no required key."""
    return place <= later and layout.required_from[later] == layout.required_from[place]


cdef inline int out_of_turn(
    const ObjectLayout* layout, int place, const WordList* words, int low, int high
) noexcept nogil:
    """The size of the largest block from `low`, and below `high`, that has no key in turn; or 0."""
    cdef int level, size, largest = 0
    cdef int* block
    cdef int* key
    for level in range(words.levels):
        size = 1 << LEVEL_BITS * (level + 1)
        if low & (size - 1) or size > high - low:
            break
        block = words.blocks + level * words.count + low
        key = lower_bound(block, block + size, place)
        if key < block + size and is_in_turn(layout, place, min(key[0], layout.ordered)):
            break
        largest = size
    return largest


cdef inline bint take(const ObjectLayout* layout, Tally* tally, int key, int witnesses) noexcept nogil:
    """Add a key to the tally, and tell whether it may come now and leaves an object that can be finished."""
    cdef int place = key if 0 <= key < layout.ordered else layout.ordered
    if not is_in_turn(layout, tally.place, place):
        return False
    tally.place = place + (place < layout.ordered)
    tally.count += 1
    if key == OTHER:
        if tally.others >= layout.others:
            return False
        tally.others += layout.others != UNBOUNDED
        tally.witnesses |= witnesses
    elif key >= layout.ordered:
        tally.loose += 1
        tally.loose_required += layout.required[key]
    return (
        <int64_t>tally.count + missing(layout, tally) <= layout.most
        and tally.count + available(layout, tally) >= layout.least
    )


@cython.final
cdef class Frames:
    def __cinit__(self, Network network):
        self.network = network
        self.scratch.resize(TALLY)
        intern(&self.frames, self.scratch.data(), TALLY)

    cdef bint allows(self, const Terminal* terminal, int frame) noexcept nogil:
        cdef Tally tally = (<Tally*>sequence_of(&self.frames, frame))[0]
        cdef const ObjectLayout* layout
        if terminal.action == COUNT or terminal.action == CHECK_COUNT:
            return terminal.least_count <= tally.count <= terminal.most_count
        if terminal.action < MORE_KEYS:
            return True
        layout = &self.network.objects[terminal.table]
        if terminal.action == MORE_KEYS:
            return tally.count < layout.most and available(layout, &tally) > 0
        if terminal.action == CLOSE_OBJECT:
            return tally.count >= layout.least and not missing(layout, &tally)
        if terminal.action == OTHER_KEY:
            return take(layout, &tally, OTHER, terminal.witnesses)
        return self.allows_any(terminal, frame, 0, terminal.words.count)

    cdef bint allows_any(self, const Terminal* terminal, int frame, int low, int high) noexcept nogil:
        """Whether any word of a KEY terminal, from `low` and below `high`, may come now."""
        cdef const int* stored = sequence_of(&self.frames, frame)
        cdef const ObjectLayout* layout = &self.network.objects[terminal.table]
        cdef int length = length_of(&self.frames, frame), key, skipped
        cdef Tally tally
        while low < high:
            skipped = out_of_turn(layout, (<Tally*>stored).place, &terminal.words, low, high)
            if skipped:
                low += skipped
                continue
            key, low = terminal.words.spans[low].index, low + 1
            if key < layout.ordered or not has_loose_key(stored, length, key - layout.ordered):
                tally = (<Tally*>stored)[0]
                if take(layout, &tally, key, 0):
                    return True
        return False

    cdef int after(self, int terminal, int frame) except -1 nogil:
        """The frame once the terminal, which it allows, has been read."""
        cdef int leader = self.network.terminals[terminal].leader, key = terminal - word_terminal(leader, 0)
        cdef const Terminal* entry = &self.network.terminals[leader]
        cdef const int* stored = sequence_of(&self.frames, frame)
        cdef const ObjectLayout* layout
        cdef Tally tally = (<Tally*>stored)[0]
        if entry.action in (NO_ACTION, CHECK_COUNT, MORE_KEYS):
            return frame
        if entry.action == CLOSE_OBJECT or (entry.action == OPEN_FRAME and not entry.most_count):
            return EMPTY_FRAME
        self.scratch.assign(stored, stored + (TALLY if entry.action == OPEN_FRAME else length_of(&self.frames, frame)))
        if entry.action == OPEN_FRAME:
            memset(&tally, 0, sizeof(tally))
            tally.cap = entry.most_count
        elif entry.action == COUNT:
            tally.count += tally.count < tally.cap
        else:
            layout = &self.network.objects[entry.table]
            take(layout, &tally, key, entry.witnesses)
            if layout.most == UNBOUNDED:
                tally.count = min(tally.count, layout.least)
            if entry.action == KEY and key >= layout.ordered:
                add_loose_key(&self.scratch, key - layout.ordered)
        memcpy(self.scratch.data(), &tally, sizeof(tally))
        return intern(&self.frames, self.scratch.data(), self.scratch.size())
