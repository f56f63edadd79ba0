# The store of facts: a set of 64-bit fingerprints that can forget its newest members.
#
# A member has its lowest bit set, so that 0 marks an empty slot.

from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from oc_backend.support.integers cimport mix

cdef enum:  # What a fact is about, with its scope if it has one. A string's prefix is its bare hash.
    # Values, whose facts are also their fingerprints.
    WHOLE_STRING
    ARRAY
    OBJECT
    LITERAL
    DOUBLE
    LONG_INTEGER  # one that no double equals
    # What the scanner learns, to tell when no rule can object.
    LEADING  # some remembered number starts with these digits
    ALL_DIGITS  # ...or has just these
    WATCHED_STRING  # some rule may refuse this string
    # What rules learn.
    ITEM  # an array's offset
    USED_KEY  # an object's offset
    DECLARED_KEY  # an object table
    IMPORTED  # a slot
    USED_VALUE  # an array's offset
    DEFINED  # a pool's root

cdef enum:
    KIND_BITS = 8


cdef cppclass FactSet:
    vector[uint64_t] slots  # probed linearly
    vector[uint64_t] log  # the members in order of arrival


cdef inline uint64_t fact(int kind, int scope, uint64_t about) noexcept nogil:
    return mix(<uint64_t>scope << KIND_BITS | kind, about)


cdef inline size_t slot_for(const FactSet* facts, uint64_t member) noexcept nogil:
    cdef size_t mask = facts.slots.size() - 1, at = (member >> 8) & mask
    while facts.slots[at] and facts.slots[at] != member:
        at = (at + 1) & mask
    return at


cdef inline bint holds(const FactSet* facts, uint64_t member) noexcept nogil:
    return not facts.log.empty() and facts.slots[slot_for(facts, member | 1)] != 0


cdef inline int make_room(FactSet* facts, size_t count) except -1 nogil:
    # Members go back in the order of arrival, so the newest is never on another's probe path and can just be cleared.
    cdef size_t size = 64
    cdef uint64_t member
    while size < 2 * count:
        size *= 2
    if size > facts.slots.size():
        facts.slots.assign(size, 0)
        for member in facts.log:
            facts.slots[slot_for(facts, member)] = member
    return 0


cdef inline int learn(FactSet* facts, uint64_t member) except -1 nogil:
    cdef size_t at
    if 2 * facts.log.size() >= facts.slots.size():
        make_room(facts, 2 * facts.log.size())
    at = slot_for(facts, member | 1)
    if not facts.slots[at]:
        facts.log.push_back(member | 1)
        facts.slots[at] = member | 1
    return 0


cdef inline void forget(FactSet* facts, size_t count) noexcept nogil:
    while facts.log.size() > count:
        facts.slots[slot_for(facts, facts.log.back())] = 0
        facts.log.pop_back()
