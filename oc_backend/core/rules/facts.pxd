# A set of 64-bit fingerprints that can forget its newest members.

from libc.stdint cimport uint64_t
from libcpp.vector cimport vector


cdef cppclass FactSet:
    vector[uint64_t] slots  # probed linearly; 0 is empty
    vector[uint64_t] log


cdef inline size_t slot_for(const FactSet* facts, uint64_t fact) noexcept nogil:
    cdef size_t mask = facts.slots.size() - 1, at = (fact >> 8) & mask
    while facts.slots[at] and facts.slots[at] != fact:
        at = (at + 1) & mask
    return at


cdef inline bint holds(const FactSet* facts, uint64_t fact) noexcept nogil:
    return not facts.log.empty() and facts.slots[slot_for(facts, fact | 1)] != 0


cdef inline int make_room(FactSet* facts, size_t count) except -1 nogil:
    # Members go back in the order of arrival, so the newest is never on another's probe path and can just be cleared.
    cdef size_t size = 64
    cdef uint64_t fact
    while size < 2 * count:
        size *= 2
    if size > facts.slots.size():
        facts.slots.assign(size, 0)
        for fact in facts.log:
            facts.slots[slot_for(facts, fact)] = fact
    return 0


cdef inline int learn(FactSet* facts, uint64_t fact) except -1 nogil:
    cdef size_t at
    if 2 * facts.log.size() >= facts.slots.size():
        make_room(facts, 2 * facts.log.size())
    at = slot_for(facts, fact | 1)
    if not facts.slots[at]:
        facts.log.push_back(fact | 1)
        facts.slots[at] = fact | 1
    return 0


cdef inline void forget(FactSet* facts, size_t count) noexcept nogil:
    while facts.log.size() > count:
        facts.slots[slot_for(facts, facts.log.back())] = 0
        facts.log.pop_back()
