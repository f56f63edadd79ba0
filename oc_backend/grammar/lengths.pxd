from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport Expressions, Facts


cdef inline bint fits(const Facts* facts, int least, int most) noexcept nogil:
    # Whether a live node has a text of least to most code points. `settle` has measured it if that is needed.
    cdef int length, i
    if most < facts.shortest or least > facts.longest:
        return False
    if least <= facts.shortest or most >= facts.longest or facts.gapless:
        return True
    for i in range(min(most - least, facts.known) + 1):
        length = least + i
        if length >= facts.known:
            length = facts.known - facts.period + (length - facts.known) % facts.period
        if facts.lengths[length]:
            return True
    return False


cdef int explore(Expressions store, int root, bint whole, vector[int]* nodes, object limits) except -1 nogil
cdef int settle(Expressions store, int root, int* least, int* most, int* work, object limits) except -1 nogil
