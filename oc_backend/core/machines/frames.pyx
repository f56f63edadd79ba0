"""The counts that one run of a rule keeps, and the guards that read them.

A frame is interned, so a parser item holds it as one number. A guard lets a terminal through only if its array or
object can still be finished afterwards. That is what makes counts and required keys free of dead ends.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound

from oc_backend.core.network.network cimport CLOSE, COUNT, COUNTED, KEY, MORE, NO_ACTION, OPEN_FRAME, OTHER_KEY, Shape
from oc_backend.core.tokens.words cimport LEVEL_BITS, Words
from oc_backend.support.storage cimport UNBOUNDED, intern, length_of, sequence_of


cdef struct Tally:
    # A bit for each loose key that has been taken comes after it, 16 to an int.
    int count
    int place  # of an object: the next ordered key; of an array: where the count stops rising
    int witnesses
    int others
    int loose
    int loose_required

cdef enum:
    TALLY = 6
    OTHER = -1


cdef inline int missing(const Shape* shape, const Tally* tally) noexcept nogil:
    return (
        shape.required_from[tally.place] + shape.loose_required - tally.loose_required
        + (tally.witnesses != shape.witnesses)
    )


cdef inline int64_t available(const Shape* shape, const Tally* tally) noexcept nogil:
    return <int64_t>shape.keys - tally.place - tally.loose + shape.others - tally.others


cdef inline bint is_in_turn(const Shape* shape, int place, int later) noexcept nogil:
    """Whether one can go on from a place in the order to another, passing over no required key."""
    return place <= later and shape.required_from[later] == shape.required_from[place]


cdef inline int out_of_turn(const Shape* shape, int place, const Words* words, int low, int high) noexcept nogil:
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
        if key < block + size and is_in_turn(shape, place, min(key[0], shape.ordered)):
            break
        largest = size
    return largest


cdef inline bint take(const Shape* shape, Tally* tally, int key, int witnesses) noexcept nogil:
    """Add a key to the tally, and tell whether it may come now and leaves an object that can be finished."""
    cdef int place = key if 0 <= key < shape.ordered else shape.ordered
    if not is_in_turn(shape, tally.place, place):
        return False
    tally.place = place + (place < shape.ordered)
    tally.count += 1
    if key == OTHER:
        if tally.others >= shape.others:
            return False
        tally.others += shape.others != UNBOUNDED
        tally.witnesses |= witnesses
    elif key >= shape.ordered:
        tally.loose += 1
        tally.loose_required += shape.required[key]
    return (
        <int64_t>tally.count + missing(shape, tally) <= shape.most
        and tally.count + available(shape, tally) >= shape.least
    )


@cython.final
cdef class Frames:
    def __cinit__(self, Network network):
        self.network = network
        self.scratch.resize(TALLY)
        intern(&self.frames, self.scratch.data(), TALLY)

    cdef bint allows(self, const Terminal* terminal, int frame) noexcept nogil:
        cdef Tally tally = (<Tally*>sequence_of(&self.frames, frame))[0]
        cdef const Shape* shape
        if terminal.action == COUNT or terminal.action == COUNTED:
            return terminal.first <= tally.count <= terminal.second
        if terminal.action < MORE:
            return True
        shape = &self.network.shapes[terminal.first]
        if terminal.action == MORE:
            return tally.count < shape.most and available(shape, &tally) > 0
        if terminal.action == CLOSE:
            return tally.count >= shape.least and not missing(shape, &tally)
        if terminal.action == OTHER_KEY:
            return take(shape, &tally, OTHER, terminal.second)
        return self.allows_any(terminal, frame, 0, terminal.words.count)

    cdef bint allows_any(self, const Terminal* terminal, int frame, int low, int high) noexcept nogil:
        """Whether any word of a KEY terminal, from `low` and below `high`, may come now."""
        cdef const int* stored = sequence_of(&self.frames, frame)
        cdef const Shape* shape = &self.network.shapes[terminal.first]
        cdef int words = length_of(&self.frames, frame) - TALLY, key, bit, skipped
        cdef Tally tally
        while low < high:
            skipped = out_of_turn(shape, (<Tally*>stored).place, &terminal.words, low, high)
            if skipped:
                low += skipped
                continue
            key, low = terminal.words.spans[low].index, low + 1
            bit = key - shape.ordered
            if not (0 <= bit < 16 * words and stored[TALLY + (bit >> 4)] >> (bit & 15) & 1):
                tally = (<Tally*>stored)[0]
                if take(shape, &tally, key, 0):
                    return True
        return False

    cdef int after(self, int terminal, int frame) except -1 nogil:
        """The frame once the terminal, which it allows, has been read."""
        cdef int leader = self.network.terminals[terminal].leader, key = terminal - leader - 1, bit
        cdef const Terminal* entry = &self.network.terminals[leader]
        cdef const int* stored = sequence_of(&self.frames, frame)
        cdef const Shape* shape
        cdef Tally tally = (<Tally*>stored)[0]
        if entry.action in (NO_ACTION, COUNTED, MORE):
            return frame
        if entry.action == CLOSE or (entry.action == OPEN_FRAME and not entry.first):
            return 0
        self.scratch.assign(stored, stored + (TALLY if entry.action == OPEN_FRAME else length_of(&self.frames, frame)))
        if entry.action == OPEN_FRAME:
            tally = Tally(0, entry.first, 0, 0, 0, 0)
        elif entry.action == COUNT:
            tally.count += tally.count < tally.place
        else:
            shape = &self.network.shapes[entry.first]
            take(shape, &tally, key, entry.second)
            if shape.most == UNBOUNDED:
                tally.count = min(tally.count, shape.least)
            if entry.action == KEY and key >= shape.ordered:
                bit = key - shape.ordered
                self.scratch.resize(max(self.scratch.size(), <size_t>TALLY + (bit >> 4) + 1))
                self.scratch[TALLY + (bit >> 4)] |= 1 << (bit & 15)
        memcpy(self.scratch.data(), &tally, sizeof(tally))
        return intern(&self.frames, self.scratch.data(), self.scratch.size())
