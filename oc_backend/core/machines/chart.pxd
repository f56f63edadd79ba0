from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport ITEM_INTS, Item, Machine
from oc_backend.support.interner cimport Interner, length_of, sequence_of
from oc_backend.support.sorting cimport Triple

cdef enum:
    NO_LINK = -1
    ITEM_WORK = 3


cdef struct Offer:
    int terminal
    int frame
    int item  # one that reads it, by its place in the position


cdef inline int carry(Item item, int position) noexcept nogil:
    # The item's link, seen from a later position.
    return position if item.link == NO_LINK else item.link


cdef class Chart(Machine):
    cdef Interner sets  # each position's kept items, sorted
    cdef vector[int] readers  # see `Start`
    cdef vector[Item] items  # of the set being closed
    cdef vector[Item] kept  # those of them that a later move can use
    cdef vector[Offer] offers
    cdef vector[Triple] spare  # for sorting items and offers
    cdef vector[int] slots  # for each state, where its first item was put
    cdef Interner crowded  # the items whose state has several
    cdef bint keeps_calls  # an item that calls a rule is kept, for that rule to return to

    cdef int add(self, int state, int frame, int link) except -1 nogil
    cdef int call(self, Item item, int rule, int target) except -1 nogil
    cdef int finish(self, Item item) except -1 nogil
    cdef int close(self) except -1 nogil
    cdef int settle(self) except -1 nogil


cdef inline const Item* items_of(Chart chart, int position) noexcept nogil:
    return <const Item*>sequence_of(&chart.sets, position)


cdef inline int item_count(Chart chart, int position) noexcept nogil:
    return length_of(&chart.sets, position) // ITEM_INTS
