from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.support.storage cimport Interner


cdef struct Item:
    int state
    int frame
    int link  # where the rule returns to; each machine has its own meaning


cdef inline int carry(Item item, int position) noexcept nogil:
    # The item's link, seen from a later position.
    return position if item.link < 0 else item.link


cdef class Chart(Machine):
    cdef Interner sets
    cdef vector[Item] items  # of the set being closed
    cdef vector[Item] kept
    cdef vector[Item] offers
    cdef vector[int] slots  # for each state, where its first item was put
    cdef Interner crowded  # the items whose state has several
    cdef bint keeps_calls

    cdef int add(self, int state, int frame, int link) except -1 nogil
    cdef int call(self, Item item, int rule, int target) except -1 nogil
    cdef int finish(self, Item item) except -1 nogil
    cdef int close(self) except -1 nogil
    cdef int settle(self) except -1 nogil
