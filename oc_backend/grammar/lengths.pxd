from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport Expressions
from oc_backend.grammar.facts cimport Facts


cdef inline bint has_length(const Facts* facts, int length) noexcept nogil:
    # Whether a measured node has a text of exactly this many code points.
    if length >= facts.known:
        length = facts.known - facts.period + (length - facts.known) % facts.period
    return facts.lengths[length]


cdef inline bint fits(const Facts* facts, int least, int most) noexcept nogil:
    # Whether a live node has a text of least to most code points. `settle` has measured it if that is needed.
    cdef int extra
    if most < facts.shortest or least > facts.longest:
        return False
    if least <= facts.shortest or most >= facts.longest or facts.gapless:
        return True
    for extra in range(min(most - least, facts.known) + 1):  # Any more would only repeat these.
        if has_length(facts, least + extra):
            return True
    return False


cdef int explore(Expressions store, int root, bint whole, vector[int]* nodes, object limits) except -1 nogil
cdef int settle(Expressions store, int root, int* least, int* most, int* work, object limits) except -1 nogil
