# Sorts records of three ints, by the first, then the second, then the third.
#
# A parser sorts thousands of its items for each byte of an ambiguous grammar. Their fields span few values, so counting
# takes a few passes where comparing takes a dozen, and the time stays in proportion to the work that is charged.

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

cdef enum:
    FEW_TRIPLES = 40
    DIGITS = 256  # A digit is a byte.


cdef struct Triple:
    int fields[3]


cdef inline bint is_triple_before(const Triple* left, const Triple* right) noexcept nogil:
    if left.fields[0] != right.fields[0]:
        return left.fields[0] < right.fields[0]
    return left.fields[1] < right.fields[1] if left.fields[1] != right.fields[1] else left.fields[2] < right.fields[2]


cdef inline void insert_triples(Triple* triples, size_t count) noexcept nogil:
    cdef Triple moved
    cdef size_t i, at
    for i in range(1, count):
        moved, at = triples[i], i
        while at and is_triple_before(&moved, triples + at - 1):
            triples[at] = triples[at - 1]
            at -= 1
        triples[at] = moved


cdef inline void deal_triples(
    const Triple* source, Triple* target, size_t count, int field, int lowest, int shift
) noexcept nogil:
    # A stable sort by one digit of a field's excess over `lowest`.
    cdef uint32_t[DIGITS] places
    cdef uint32_t total = 0
    cdef int digit
    cdef size_t i
    memset(places, 0, sizeof(places))
    for i in range(count):
        places[(<uint32_t>(source[i].fields[field] - lowest) >> shift) % DIGITS] += 1
    for digit in range(DIGITS):
        places[digit], total = total, total + places[digit]
    for i in range(count):
        digit = (<uint32_t>(source[i].fields[field] - lowest) >> shift) % DIGITS
        target[places[digit]] = source[i]
        places[digit] += 1


cdef inline int sort_triples(Triple* triples, size_t count, vector[Triple]* spare) except -1 nogil:
    # No field is below -1.
    cdef Triple* source = triples
    cdef Triple* target
    cdef int field, lowest, highest, shift
    cdef size_t i
    if count <= FEW_TRIPLES:
        insert_triples(triples, count)
        return 0
    spare.resize(max(spare.size(), count))
    target = spare.data()
    for field in range(2, -1, -1):
        lowest = highest = source[0].fields[field]
        for i in range(count):
            lowest, highest = min(lowest, source[i].fields[field]), max(highest, source[i].fields[field])
        for shift in range(0, 32, 8):
            if (highest - lowest) >> shift:
                deal_triples(source, target, count, field, lowest, shift)
                source, target = target, source
    if source != triples:
        memcpy(triples, source, count * sizeof(Triple))
    return 0
