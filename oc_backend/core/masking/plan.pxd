# A mask before it is written: the union of some shared parts, with a few tokens added and then a few removed.
#
# The parts belong to the program and its tables, so a plan is good for as long as the reader that it was made for. The
# exceptions are a budget's row and side memory's, which the next mask may overwrite. Neither is in `Planner.plan`.

from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.parts cimport Part, clear_bit, set_bit, write_parts
from oc_backend.support.integers cimport lowest_bit


cdef cppclass Plan:
    vector[Part] parts
    vector[uint32_t] added
    vector[uint32_t] removed


cdef inline void clear_plan(Plan* plan) noexcept nogil:
    plan.parts.clear()
    plan.added.clear()
    plan.removed.clear()


cdef inline void write_plan(Plan* plan, uint32_t* row, int words) noexcept nogil:
    cdef uint32_t token
    write_parts(&plan.parts, row, words)
    for token in plan.added:
        set_bit(row, token)
    for token in plan.removed:
        clear_bit(row, token)


cdef inline bint is_removed(Plan* plan, uint32_t token) noexcept nogil:
    cdef uint32_t removed
    for removed in plan.removed:
        if removed == token:
            return True
    return False


cdef inline bint allows_nothing(Plan* plan, int words) noexcept nogil:
    cdef Part part
    cdef uint32_t token, bits
    cdef int i
    for token in plan.added:
        if not is_removed(plan, token):
            return False
    for part in plan.parts:
        for i in range(0 if part.dense else part.count):
            if not is_removed(plan, part.data[i]):
                return False
    for part in plan.parts:
        for i in range(words if part.dense else 0):
            bits = part.data[i]
            while bits:
                if not is_removed(plan, 32 * i + lowest_bit(bits)):
                    return False
                bits &= bits - 1
    return True
