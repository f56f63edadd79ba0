# Numbers sequences of ints densely, in order of arrival.
#
# The standard maps allocate for each entry, which costs more than a whole warm mask, so every memo is an Interner.
# A struct without padding serves as a key. Interning may move every sequence, so no pointer into one outlives it.

from libc.stdint cimport uint32_t, uint64_t
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from oc_backend.support.integers cimport UNBOUNDED

cdef enum:
    SLOTS_PER_REMOVAL = 64  # Removing one sequence takes as long as clearing so many slots.


cdef cppclass Interner:
    vector[int] data  # the sequences, one after another
    vector[int] ends  # where each ends in `data`
    vector[uint64_t] slots  # probed linearly: a hash in the high half, a number plus one in the low; 0 is empty


cdef inline int* sequence_of(Interner* table, int index) noexcept nogil:
    return table.data.data() + (table.ends[index - 1] if index else 0)


cdef inline int length_of(Interner* table, int index) noexcept nogil:
    return table.ends[index] - (table.ends[index - 1] if index else 0)


cdef inline size_t count_of(Interner* table) noexcept nogil:
    return table.ends.size()


cdef inline uint32_t hash_in(uint64_t slot) noexcept nogil:
    return slot >> 32


cdef inline int number_in(uint64_t slot) noexcept nogil:
    return <int><uint32_t>slot - 1


cdef inline uint32_t hash_of(const int* key, int length) noexcept nogil:
    cdef uint64_t value = length
    cdef int i
    for i in range(length):
        value = (value ^ <uint32_t>key[i]) * 0x9E3779B97F4A7C15ULL
        value ^= value >> 29
    return <uint32_t>(value >> 16)


cdef inline bint is_same_key(const int* one, const int* other, int length) noexcept nogil:
    # Most keys are too short to be worth a call, and those with one hash are nearly always the same.
    cdef int differences = 0, i
    for i in range(length):
        differences |= one[i] ^ other[i]
    return not differences


cdef inline size_t slot_of(Interner* table, const int* key, int length, uint32_t code) noexcept nogil:
    # The slot that holds the key, or the empty one where it belongs.
    cdef size_t mask = table.slots.size() - 1, at = code & mask
    cdef int index
    while table.slots[at]:
        if hash_in(table.slots[at]) == code:
            index = number_in(table.slots[at])
            if length_of(table, index) == length and is_same_key(sequence_of(table, index), key, length):
                break
        at = (at + 1) & mask
    return at


cdef inline int grow_slots(Interner* table) except -1 nogil:
    cdef vector[uint64_t] old
    cdef size_t at, mask = (table.slots.size() * 2 if table.slots.size() else 64) - 1
    cdef uint64_t slot
    if table.data.size() > UNBOUNDED // 2:
        raise MemoryError()
    table.ends.reserve((mask + 1) // 2)
    table.data.reserve(mask + 1)
    old.resize(mask + 1)
    old.swap(table.slots)
    for slot in old:
        if slot:
            at = hash_in(slot) & mask
            while table.slots[at]:
                at = (at + 1) & mask
            table.slots[at] = slot
    return 0


cdef inline int find(Interner* table, const int* key, int length) noexcept nogil:
    # The sequence's number, or -1.
    if table.slots.empty():
        return -1
    return number_in(table.slots[slot_of(table, key, length, hash_of(key, length))])


cdef inline int intern(Interner* table, const int* key, int length) except -1 nogil:
    cdef uint32_t code = hash_of(key, length)
    cdef size_t at
    if table.ends.size() * 2 >= table.slots.size():
        grow_slots(table)
    at = slot_of(table, key, length, code)
    if not table.slots[at]:
        table.data.insert(table.data.end(), key, key + length)
        table.ends.push_back(table.data.size())
        table.slots[at] = (<uint64_t>code << 32) | table.ends.size()
    return number_in(table.slots[at])


cdef inline void truncate(Interner* table, size_t count) noexcept nogil:
    # Forgets the newest sequences, closing each gap by shifting later slots back.
    cdef size_t hole, at, mask = table.slots.size() - 1
    cdef int length
    cdef int* key
    if not count and table.ends.size() * SLOTS_PER_REMOVAL > table.slots.size():
        fill(table.slots.begin(), table.slots.end(), <uint64_t>0)
        table.ends.clear()
        table.data.clear()
    while table.ends.size() > count:
        key, length = sequence_of(table, table.ends.size() - 1), length_of(table, table.ends.size() - 1)
        hole = slot_of(table, key, length, hash_of(key, length))
        at = (hole + 1) & mask
        while table.slots[at]:
            if (at - hash_in(table.slots[at])) & mask >= (at - hole) & mask:
                table.slots[hole] = table.slots[at]
                hole = at
            at = (at + 1) & mask
        table.slots[hole] = 0
        table.ends.pop_back()
        table.data.erase(table.data.end() - length, table.data.end())


cdef inline size_t interner_bytes(Interner* table) noexcept nogil:
    return 4 * (table.data.capacity() + table.ends.capacity()) + 8 * table.slots.capacity()
