"""The `earley` tier, which runs any grammar.

An item's link is the position where its rule began, or -1 for its own. Nullable rules are stepped over as they are
predicted (Aycock and Horspool), and a chain of rules that all end together is climbed once and remembered (Leo).
"""

cimport cython
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.core.chart cimport Chart, Item, carry
from oc_backend.core.network cimport SKIP, Edge, Network, Place
from oc_backend.grammar.storage cimport length_of, sequence_of


cdef struct Wait:
    # An item of a position that called a rule, as it will be once that rule has ended.
    int rule
    Item item
    bint climbed  # it has been replaced by the top of its Leo chain


cdef bint is_before(const Wait& left, const Wait& right) noexcept nogil:
    return left.rule < right.rule


@cython.final
cdef class Earley(Chart):
    cdef bint leo
    cdef vector[Wait] waits
    cdef vector[pair[int, int]] spans  # of each position's waits; empty until they are listed
    cdef vector[int] chain

    def __init__(self, Network network, bint leo):
        Chart.__init__(self, network)
        self.leo, self.keeps_calls = leo, True

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        self.add(rule, 0, -1)
        return self.add(target, item.frame, item.link) if self.network.places[rule].nullable else 0

    cdef int finish(self, Item item) except -1 nogil:
        cdef int first, end, i
        if item.link < 0:
            return 0
        self.find_waits(item, &first, &end)
        if self.leo and end - first == 1:
            self.climb(first)
        for i in range(first, end):
            self.add(self.waits[i].item.state, self.waits[i].item.frame, self.waits[i].item.link)
        return 0

    cdef int climb(self, int wait) except -1 nogil:
        """Point a lone wait at the top of the rules that end when its own does."""
        cdef Item top
        cdef int end
        self.chain.clear()
        while True:
            top = self.waits[wait].item
            if self.waits[wait].climbed:
                break
            self.waits[wait].climbed = True
            self.chain.push_back(wait)
            if not self.network.places[top.state].tail:
                break
            self.find_waits(top, &wait, &end)
            if end - wait != 1:
                break
        for wait in self.chain:
            self.waits[wait].item = top
        return 0

    cdef int find_waits(self, Item item, int* first, int* end) except -1 nogil:
        """The waits for the item's rule, at the position where it began."""
        cdef int rule = self.network.places[item.state].rule, low, high, middle
        if <size_t>item.link >= self.spans.size():
            self.spans.resize(self.positions.size())
        if not self.spans[item.link].second:
            self.list_waits(item.link)
        low, high = self.spans[item.link].first, self.spans[item.link].second
        while low < high:
            middle = (low + high) >> 1
            if self.waits[middle].rule < rule:
                low = middle + 1
            else:
                high = middle
        first[0] = low
        while low < self.spans[item.link].second and self.waits[low].rule == rule:
            low += 1
        end[0] = low
        return 0

    cdef int list_waits(self, int position) except -1 nogil:
        cdef const Item* items = <Item*>sequence_of(&self.sets, position)
        cdef int first = self.waits.size(), i, at
        cdef Place place
        cdef Edge edge
        for i in range(length_of(&self.sets, position) // 3):
            place = self.network.places[items[i].state]
            for at in range(place.first_edge, place.first_terminal):
                edge = self.network.edges[at]
                if edge.symbol < SKIP:
                    self.waits.push_back(Wait(
                        -2 - edge.symbol, Item(edge.target, items[i].frame, carry(items[i], position)), False
                    ))
        sort(self.waits.begin() + first, self.waits.end(), is_before)
        self.spans[position] = pair[int, int](first, self.waits.size())
        return 0

    cdef size_t nbytes(self) noexcept nogil:
        return Chart.nbytes(self) + sizeof(Wait) * self.waits.capacity() + 8 * self.spans.capacity()
