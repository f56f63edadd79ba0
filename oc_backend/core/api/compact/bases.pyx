"""The sender's copy of the base rows: finds the one nearest to a mask, and makes a base of a mask that is near none.

When the slots are full, the least recently used one is taken. If this step uses them all, the mask goes out whole.
"""

cimport cython
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from oc_backend.core.api.compact.masks cimport EVERYTHING, FIRST_FREE, MOST_FLIPS, NOTHING, WHOLE
from oc_backend.support.integers cimport UNBOUNDED, count_bits, lowest_bit

cdef extern from *:
    ctypedef void simd_void "OC_SIMD void"

cdef enum:
    STRETCH = 16  # words that are compared together
    NO_SLOT = -1


cdef simd_void fold_row(const uint32_t* row, int words, Fold* fold) noexcept nogil:
    cdef uint32_t[2 * FOLD_WORDS] bits
    cdef Py_ssize_t piece, i, length = 2 * FOLD_WORDS, pieces = words // length
    memset(bits, 0, sizeof(bits))
    for piece in range(pieces):
        for i in range(2 * FOLD_WORDS):
            bits[i] ^= row[piece * length + i]
    for i in range(words % length):
        bits[i] ^= row[pieces * length + i]
    memcpy(fold.bits, bits, sizeof(bits))


cdef simd_void find_nearest(const Fold* folds, int count, const Fold* fold, int* nearest) noexcept nogil:
    cdef int least = UNBOUNDED, slot, distance, i
    for slot in range(count):
        distance = 0
        for i in range(FOLD_WORDS):
            distance += count_bits(folds[slot].bits[i] ^ fold.bits[i])
            if distance >= least:
                break
        else:
            least, nearest[0] = distance, slot


cdef simd_void count_tokens(const uint32_t* row, int words, int* tokens) noexcept nogil:
    cdef int i, total = 0
    for i in range(words):
        total += count_bits(row[i])
    tokens[0] = total


cdef simd_void skip_equal(const uint32_t* row, const uint32_t* base, int words, int* at) noexcept nogil:
    """Move past the whole stretches in which two rows are equal."""
    cdef Py_ssize_t first = at[0], i
    cdef uint32_t some
    while first + STRETCH <= words:
        some = 0
        for i in range(STRETCH):
            some |= row[first + i] ^ base[first + i]
        if some:
            break
        first += STRETCH
    at[0] = first


cdef int differ(Bases self, const uint32_t* row, int slot, int most, vector[int]* difference) except -1 nogil:
    """Write the row's difference from a base, and return False if that has over `most` tokens."""
    cdef const uint32_t* base = self.rows[slot].data()
    cdef int at = 0, count = 0, i
    cdef uint32_t bits
    difference.resize(2)
    while at < self.words:
        skip_equal(row, base, self.words, &at)
        for i in range(at, min(at + STRETCH, self.words)):
            bits = row[i] ^ base[i]
            while bits:
                count += 1
                if count > most:
                    return False
                difference.push_back(32 * i + lowest_bit(bits))
                bits &= bits - 1
        at += STRETCH
    difference[0][0], difference[0][1] = slot, count
    return True


cdef int write_whole(Bases self, const uint32_t* row, vector[int]* difference) except -1 nogil:
    difference.assign(1, <int>WHOLE)
    difference.push_back(self.words)
    difference.insert(difference.end(), <const int*>row, <const int*>row + self.words)
    return 0


cdef int free_slot(Bases self) except -2 nogil:
    cdef int slot, oldest = NO_SLOT
    cdef size_t used_in = self.step
    if <int>self.slots.size() < self.most_slots:
        return self.slots.size()
    for slot in range(FIRST_FREE, self.most_slots):
        if self.slots[slot].used_in < used_in:
            oldest, used_in = slot, self.slots[slot].used_in
    return oldest


cdef int write_shortest(
    Bases self, const uint32_t* row, int nearest, int tokens, vector[int]* difference
) except -1 nogil:
    """Folds cannot tell large distances apart, so the base with the closest count of tokens is tried too."""
    cdef vector[int] trial
    cdef int[4] slots = [nearest, NOTHING, NOTHING, EVERYTHING]
    cdef int slot
    for slot in range(<int>self.slots.size()):
        if abs(self.slots[slot].tokens - tokens) < abs(self.slots[slots[1]].tokens - tokens):
            slots[1] = slot
    write_whole(self, row, difference)
    for slot in slots:
        if abs(self.slots[slot].tokens - tokens) < difference[0][1]:
            if differ(self, row, slot, difference[0][1] - 1, &trial):
                difference.swap(trial)
    return 0


cdef int keep(Bases self, int slot, const uint32_t* row) except -1 nogil:
    if slot == <int>self.slots.size():
        self.rows.resize(slot + 1)
        self.folds.resize(slot + 1)
        self.slots.resize(slot + 1)
    self.rows[slot].assign(row, row + self.words)
    self.slots[slot].set_in = self.step
    fold_row(row, self.words, &self.folds[slot])
    count_tokens(row, self.words, &self.slots[slot].tokens)
    return 0


@cython.final
cdef class Bases:
    def __cinit__(self, int words, int most_slots):
        cdef vector[uint32_t] row
        self.words, self.most_slots = words, most_slots
        row.assign(<size_t>words, <uint32_t>0)
        keep(self, NOTHING, row.data())
        row.assign(<size_t>words, ~<uint32_t>0)
        keep(self, EVERYTHING, row.data())

    cdef int describe(self, const uint32_t* row, vector[int]* difference) except -1 nogil:
        """Write the row as a Difference with its items. Its base, if it has one, is then safe for this step."""
        cdef Fold fold
        cdef int slot = NOTHING, nearest = NOTHING, tokens = 0
        fold_row(row, self.words, &fold)
        find_nearest(self.folds.data(), self.folds.size(), &fold, &nearest)
        if not differ(self, row, nearest, MOST_FLIPS, difference):
            count_tokens(row, self.words, &tokens)
            write_shortest(self, row, nearest, tokens, difference)
        if difference[0][0] == WHOLE or difference[0][1] > MOST_FLIPS:
            slot = free_slot(self)
            if slot == NO_SLOT:
                return write_whole(self, row, difference)
            self.change.push_back(slot)
            self.change.insert(self.change.end(), difference.begin(), difference.end())
            keep(self, slot, row)
            difference.assign(1, slot)
            difference.push_back(0)
        self.slots[difference[0][0]].used_in = self.step
        return 0
