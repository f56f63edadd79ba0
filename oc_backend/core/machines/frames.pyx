"""The counts that one run of a rule keeps, and the guards that read them.

A frame is interned, so a parser item holds it as one number. A guard lets a terminal through only if its array or
object can still be finished afterwards. That is what makes counts, required keys and conditions free of dead ends.

A key is *gone* once it has been written, or passed over for good. A frame is a row of ints, without trailing zeros:

    | Tally | for each condition, its cases that are struck out | a bit for each key that is gone |

All keys before `Tally.place` are gone, so the bits begin at the int that holds that key. Keys that come in their order
need none.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound

from oc_backend.core.network.network cimport word_terminal
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.core.tokens.words cimport LEVEL_BITS, WordList
from oc_backend.grammar.terminals cimport CHECK_COUNT, CLOSE_OBJECT, COUNT, KEY, MORE_KEYS, NO_ACTION, OPEN_FRAME
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport intern, length_of, sequence_of


cdef struct Tally:
    int count  # of items or keys
    int cap  # of an array: where the count stops rising
    int place  # of an object: the first key that is not gone
    int gone  # how many declared keys are
    int gates  # how many have been written
    int required  # likewise
    int witnesses  # the demands that undeclared keys have met, as bits
    int others  # undeclared keys written, where there are only so many

cdef enum:
    TALLY = 8  # ints in one
    KEYS_PER_INT = 16


cdef struct Frame:
    # An object's frame, to be read.
    const ObjectLayout* layout
    const Tally* tally
    const int* ints
    int length


cdef inline Frame frame_of(Frames self, const Terminal* terminal, int number) noexcept nogil:
    cdef const int* ints = sequence_of(&self.frames, number)
    return Frame(&self.network.objects[terminal.table], <const Tally*>ints, ints, length_of(&self.frames, number))


cdef inline int int_of_key(const ObjectLayout* layout, int place, int key) noexcept nogil:
    return TALLY + layout.conditions + key // KEYS_PER_INT - place // KEYS_PER_INT


cdef inline int bit_of_key(int key) noexcept nogil:
    return 1 << (key % KEYS_PER_INT)


cdef inline bint is_gone(const Frame* frame, int key) noexcept nogil:
    cdef int at = int_of_key(frame.layout, frame.tally.place, key)
    return key < frame.tally.place or (at < frame.length and frame.ints[at] & bit_of_key(key))


cdef inline int struck(const Frame* frame, int condition) noexcept nogil:
    return frame.ints[TALLY + condition] if TALLY + condition < frame.length else 0


cdef inline int missing(const ObjectLayout* layout, const Tally* tally) noexcept nogil:
    return layout.required_count - tally.required + (tally.witnesses != layout.witnesses)


cdef inline int64_t available(const ObjectLayout* layout, const Tally* tally) noexcept nogil:
    return <int64_t>layout.keys - tally.gone + layout.others - tally.others


cdef inline int last_in_turn(const ObjectLayout* layout, const Tally* tally) noexcept nogil:
    return layout.gates[tally.gates]


cdef inline int out_of_turn(const Frame* frame, const WordList* words, int low, int high) noexcept nogil:
    """The size of the largest block from `low`, and below `high`, that has no key in turn; or 0."""
    cdef int level, size, largest = 0, place = frame.tally.place
    cdef int* block
    cdef int* key
    for level in range(words.levels):
        size = 1 << LEVEL_BITS * (level + 1)
        if low & (size - 1) or size > high - low:
            break
        block = words.blocks + level * words.count + low
        key = lower_bound(block, block + size, place)
        if key < block + size and key[0] <= last_in_turn(frame.layout, frame.tally):
            break
        largest = size
    return largest


cdef inline bint count_key(const ObjectLayout* layout, Tally* tally, int key, int witnesses) noexcept nogil:
    """Count a key that is not gone, and tell whether it may come now and leaves counts that can be met.

    `place` moves past the keys that are passed over, but not yet past this one.
    """
    cdef int passed_over = max(min(key, layout.ordered) - tally.place, 0)
    if key > last_in_turn(layout, tally):
        return False
    tally.place += passed_over
    tally.gone += passed_over
    tally.count += 1
    if key == layout.keys:
        if tally.others >= layout.others:
            return False
        tally.others += layout.others != UNBOUNDED
        tally.witnesses |= witnesses
    else:
        tally.gone += 1
        tally.gates += key == last_in_turn(layout, tally)
        tally.required += layout.required[key]
    return (
        <int64_t>tally.count + missing(layout, tally) <= layout.most
        and tally.count + available(layout, tally) >= layout.least
    )


cdef void strike(const Frame* frame, int* cases, int absent_end, int key, int kind) noexcept nogil:
    """Add to `cases` those that fail if `key` has this kind, and no more keys come from before `absent_end`."""
    cdef const ObjectLayout* layout = frame.layout
    cdef int absent, at
    for absent in range(frame.tally.place, absent_end):
        if not is_gone(frame, absent):
            for at in range(layout.first_effect[absent], layout.first_effect[absent + 1]):
                cases[layout.effects[at].condition] |= layout.effects[at].if_absent
    if key < layout.keys:
        for at in range(layout.first_effect[key], layout.first_effect[key + 1]):
            cases[layout.effects[at].condition] |= layout.effects[at].if_kind[kind]


cdef bint collect(const Frame* frame, int* striking, int first_key, int end_key) noexcept nogil:
    """Whether each condition on these keys has a case left, beside those in `striking`, where it is then cleared."""
    cdef const ObjectLayout* layout = frame.layout
    cdef bint all_left = True
    cdef int at, condition
    for at in range(layout.first_effect[first_key], layout.first_effect[end_key]):
        condition = layout.effects[at].condition
        all_left &= (striking[condition] | struck(frame, condition)) != layout.cases[condition]
        striking[condition] = 0
    return all_left


cdef bint keeps_cases(Frames self, const Frame* frame, int absent_end, int key, int kind) noexcept nogil:
    """Whether each condition has a case left after what `strike` describes."""
    cdef bint all_left = True
    strike(frame, self.striking.data(), absent_end, key, kind)
    if key < frame.layout.keys:
        all_left = collect(frame, self.striking.data(), key, key + 1)
    return collect(frame, self.striking.data(), frame.tally.place, absent_end) and all_left


cdef inline bint allows_key(Frames self, const Frame* frame, int key, int kind, int witnesses) noexcept nogil:
    cdef Tally tally = frame.tally[0]
    if key < frame.layout.keys and is_gone(frame, key) or not count_key(frame.layout, &tally, key, witnesses):
        return False
    if not frame.layout.conditions:
        return True
    if key < frame.layout.keys and kind >= frame.layout.kinds[key]:
        return False
    return keeps_cases(self, frame, tally.place, key, kind)


cdef bint allows_more(Frames self, const Frame* frame) noexcept nogil:
    cdef const ObjectLayout* layout = frame.layout
    cdef int key, kind
    if not layout.conditions:
        return frame.tally.count < layout.most and available(layout, frame.tally) > 0
    if allows_key(self, frame, layout.keys, 0, 0):
        return True
    for key in range(frame.tally.place, layout.keys):
        for kind in range(layout.kinds[key]):
            if allows_key(self, frame, key, kind, 0):
                return True
    return False


cdef bint allows_close(Frames self, const Frame* frame) noexcept nogil:
    cdef const ObjectLayout* layout = frame.layout
    if frame.tally.count < layout.least or missing(layout, frame.tally):
        return False
    return not layout.conditions or keeps_cases(self, frame, layout.keys, layout.keys, 0)


cdef int write_key(Frames self, const Frame* frame, Tally* tally, int key, int kind, int witnesses) except -1 nogil:
    """Change `tally`, and the rest of the frame in `scratch`, for a key that the frame allows."""
    cdef const ObjectLayout* layout = frame.layout
    cdef int first_bits = TALLY + layout.conditions, old_place = tally.place, at, end
    count_key(layout, tally, key, witnesses)
    if layout.most == UNBOUNDED:
        tally.count = min(tally.count, layout.least)
    self.scratch.resize(max(frame.length, first_bits))
    if layout.conditions:
        strike(frame, self.scratch.data() + TALLY, tally.place, key, kind)
    if key == tally.place and key < layout.keys:
        tally.place += 1
        while is_gone(frame, tally.place):
            self.scratch[int_of_key(layout, old_place, tally.place)] &= ~bit_of_key(tally.place)
            tally.place += 1
    elif key < layout.keys:
        at = int_of_key(layout, old_place, key)
        self.scratch.resize(max(<int>self.scratch.size(), at + 1))
        self.scratch[at] |= bit_of_key(key)
    end = min(int_of_key(layout, old_place, tally.place), <int>self.scratch.size())
    self.scratch.erase(self.scratch.begin() + first_bits, self.scratch.begin() + end)
    while self.scratch.size() > TALLY and not self.scratch.back():
        self.scratch.pop_back()
    return 0


@cython.final
@cython.no_gc
cdef class Frames:
    def __cinit__(self, Network network):
        cdef size_t at
        self.network = network
        self.scratch.resize(TALLY)
        intern(&self.frames, self.scratch.data(), TALLY)
        for at in range(network.objects.size()):
            self.striking.resize(max(<int>self.striking.size(), network.objects[at].conditions))

    cdef bint allows(self, const Terminal* terminal, int frame) noexcept nogil:
        cdef Frame stored
        if terminal.action == COUNT or terminal.action == CHECK_COUNT:
            return terminal.least_count <= (<Tally*>sequence_of(&self.frames, frame)).count <= terminal.most_count
        if terminal.action < MORE_KEYS:
            return True
        if terminal.action == KEY:
            return self.allows_any(terminal, frame, 0, terminal.words.count)
        stored = frame_of(self, terminal, frame)
        if terminal.action == MORE_KEYS:
            return allows_more(self, &stored)
        if terminal.action == CLOSE_OBJECT:
            return allows_close(self, &stored)
        return allows_key(self, &stored, stored.layout.keys, 0, terminal.witnesses)

    cdef bint allows_any(self, const Terminal* terminal, int frame, int low, int high) noexcept nogil:
        """Whether any word of a KEY terminal, from `low` and below `high`, may come now."""
        cdef Frame stored = frame_of(self, terminal, frame)
        cdef int skipped
        while low < high:
            skipped = out_of_turn(&stored, &terminal.words, low, high)
            if not skipped and allows_key(self, &stored, terminal.words.spans[low].index, terminal.value_kind, 0):
                return True
            low += max(skipped, 1)
        return False

    cdef int after(self, int terminal, int frame) except -1 nogil:
        """The frame once the terminal, which it allows, has been read."""
        cdef int leader = self.network.terminals[terminal].leader, key
        cdef const Terminal* entry = &self.network.terminals[leader]
        cdef const int* ints = sequence_of(&self.frames, frame)
        cdef Tally tally = (<Tally*>ints)[0]
        cdef Frame stored
        if entry.action in (NO_ACTION, CHECK_COUNT, MORE_KEYS):
            return frame
        if entry.action == CLOSE_OBJECT or (entry.action == OPEN_FRAME and not entry.most_count):
            return EMPTY_FRAME
        self.scratch.assign(ints, ints + (TALLY if entry.action == OPEN_FRAME else length_of(&self.frames, frame)))
        if entry.action == OPEN_FRAME:
            memset(&tally, 0, sizeof(tally))
            tally.cap = entry.most_count
        elif entry.action == COUNT:
            tally.count += tally.count < tally.cap
        else:
            stored = frame_of(self, entry, frame)
            key = terminal - word_terminal(leader, 0) if entry.action == KEY else stored.layout.keys
            write_key(self, &stored, &tally, key, entry.value_kind, entry.witnesses)
        memcpy(self.scratch.data(), &tally, sizeof(tally))
        return intern(&self.frames, self.scratch.data(), self.scratch.size())
