"""The `earley` tier, which runs any grammar.

An item's link is the position where its rule began, or NO_LINK for its own. Nullable rules are stepped over as they are
predicted (Aycock and Horspool), and a chain of rules that all end together is climbed once and remembered (Leo).
Chains may fork and join, so right recursion is linear even where it is ambiguous.
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memset
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from oc_backend.core.machines.chart cimport NO_LINK, Chart, carry, item_count, items_of
from oc_backend.core.machines.cycles cimport find_idle_cycles
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.machine cimport ITEM_INTS, Item, Start
from oc_backend.core.network.network cimport BEGINNING, Edge, Network, RuleState, callee, is_call
from oc_backend.support.interner cimport truncate

from contextlib import suppress

cdef enum:
    MOST_TOPS = 16  # items that one chain may be remembered to lead to
    KEPT_SCRATCH = 20_000  # Up to so many items, scratch positions stay, since the next mask may want them.
    LARGE_BYTES = 4 << 20  # see `make_room`
    MOST_ROOM = 1 << 30


cdef struct Range:
    int first
    int end


cdef struct Wait:
    # An item of a position that called a rule, as it will be once that rule has ended.
    int rule
    Item item
    int end  # of the waits for that rule, at that position
    uint8_t is_top  # It is never climbed past. Else the tops on a cycle would depend on where a climb first met it.
    uint8_t climbing  # This and the span of `tops` are kept in the first of a rule's waits.
    int first_top
    int end_top


cdef struct Extent:
    # How much of everything there was.
    size_t positions
    size_t set_ints
    size_t starts
    size_t listed
    size_t readers
    size_t words
    size_t waits
    size_t tops


cdef bint is_before(const Wait& left, const Wait& right) noexcept nogil:
    return left.rule < right.rule


@cython.final
cdef class Earley(Chart):
    cdef bint leo
    cdef bint has_room
    cdef vector[Wait] waits
    cdef vector[Range] spans  # of each position's waits; empty until they are listed
    cdef vector[Item] tops  # see `climb`
    cdef vector[Range] chain  # the waits being climbed
    cdef vector[uint8_t] cyclic  # see `find_idle_cycles`
    # While positions are scratch: what there was before, and which of that has since come to point at newer things.
    cdef Extent before
    cdef vector[int] shifted_starts
    cdef vector[int] listed_positions
    cdef vector[int] climbed_waits

    def __init__(self, Network network, bint leo):
        Chart.__init__(self, network)
        self.leo, self.keeps_calls = leo, True
        find_idle_cycles(network, &self.cyclic)

    cdef int begin_scratch(self) except -1 nogil:
        self.before = Extent(
            self.positions.size(), self.sets.data.size(), self.starts.size(), self.listed.size(), self.readers.size(),
            self.word_shifts.size(), self.waits.size(), self.tops.size(),
        )
        return 0

    cdef void end_scratch(self) noexcept nogil:
        if self.sets.data.size() - self.before.set_ints > ITEM_INTS * KEPT_SCRATCH:
            self.drop_scratch()
        memset(&self.before, 0, sizeof(Extent))
        self.shifted_starts.clear()
        self.listed_positions.clear()
        self.climbed_waits.clear()

    cdef void drop_scratch(self) noexcept nogil:
        cdef int number
        for number in self.shifted_starts:
            self.starts[number].shift.position = -1
        for number in self.listed_positions:
            self.spans[number] = Range(0, 0)
        for number in self.climbed_waits:
            self.waits[number].climbing, self.waits[number].first_top, self.waits[number].end_top = False, 0, 0
        truncate(&self.sets, self.before.positions)
        truncate(&self.word_keys, self.before.words)
        self.positions.erase(self.positions.begin() + self.before.positions, self.positions.end())
        self.spans.erase(self.spans.begin() + min(self.before.positions, self.spans.size()), self.spans.end())
        self.starts.erase(self.starts.begin() + self.before.starts, self.starts.end())
        self.listed.erase(self.listed.begin() + self.before.listed, self.listed.end())
        self.readers.erase(self.readers.begin() + self.before.readers, self.readers.end())
        self.word_shifts.erase(self.word_shifts.begin() + self.before.words, self.word_shifts.end())
        self.waits.erase(self.waits.begin() + self.before.waits, self.waits.end())
        self.tops.erase(self.tops.begin() + self.before.tops, self.tops.end())

    cdef int make_room(self) except -1 with gil:
        """Reserve addresses for all that a generation may hold, as no step has time to move a large array.

        Pages that are never written take no memory. If the system refuses all the same, the arrays grow as before.
        """
        cdef size_t most = min(self.network.tables.lexicon.limits.table_bytes, MOST_ROOM)
        self.has_room = True
        with suppress(MemoryError):
            self.sets.data.reserve(most // sizeof(int))
            self.starts.reserve(most // sizeof(Start))
            self.waits.reserve(most // sizeof(Wait))
            self.tops.reserve(most // sizeof(Item))
            self.readers.reserve(most // sizeof(Item))
            self.listed.reserve(most // sizeof(Start))
        return 0

    cdef size_t used_bytes(self) noexcept nogil:
        """In the arrays for which room may be made."""
        return (
            sizeof(int) * (self.sets.data.size() + self.readers.size() + self.listed.size())
            + sizeof(Start) * self.starts.size() + sizeof(Wait) * self.waits.size() + sizeof(Item) * self.tops.size()
        )

    cdef size_t reserved_bytes(self) noexcept nogil:
        return (
            sizeof(int) * (self.sets.data.capacity() + self.readers.capacity() + self.listed.capacity())
            + sizeof(Start) * self.starts.capacity() + sizeof(Wait) * self.waits.capacity()
            + sizeof(Item) * self.tops.capacity()
        )

    cdef int move(self, int start, int terminal) except -1 nogil:
        if not self.has_room and self.used_bytes() > LARGE_BYTES:
            self.make_room()
        if <size_t>start < self.before.starts:
            self.shifted_starts.push_back(start)
        return Chart.move(self, start, terminal)

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        self.add(rule, EMPTY_FRAME, NO_LINK)
        return self.add(target, item.frame, item.link) if self.network.states[rule].nullable else 0

    cdef int finish(self, Item item) except -1 nogil:
        cdef int first, end, i
        if item.link == NO_LINK:
            return 0
        self.find_waits(item, &first, &end)
        if self.leo and 0 < end - first <= MOST_TOPS:
            self.climb(first, end)
            for i in range(self.waits[first].first_top, self.waits[first].end_top):
                self.add(self.tops[i].state, self.tops[i].frame, self.tops[i].link)
        else:
            for i in range(first, end):
                self.add(self.waits[i].item.state, self.waits[i].item.frame, self.waits[i].item.link)
        return 0

    cdef int list_items(self, int position, vector[Item]* items) except -1 nogil:
        """The items of a rule that begins here are left out, since its callers stand for them."""
        cdef Item item
        cdef int i
        for i in range(item_count(self, position)):
            item = items_of(self, position)[i]
            if item.link != NO_LINK or self.network.states[item.state].rule == BEGINNING:
                items.push_back(item)
        return 0

    cdef int list_returns(self, Item ended, vector[Item]* items) except -1 nogil:
        cdef int first, end, i
        self.find_waits(ended, &first, &end)
        for i in range(first, end):
            items.push_back(self.waits[i].item)
        return 0

    cdef int climb(self, int first, int end) except -1 nogil:
        """Find the tops of a rule's waits: the items left once all the rules that end with it have ended."""
        cdef int above, above_end, i
        self.chain.assign(1, Range(first, end))
        while not self.chain.empty():
            first, end = self.chain.back().first, self.chain.back().end
            if self.waits[first].climbing:  # All above it is done, as there are no cycles.
                if not self.waits[first].end_top:
                    self.list_tops(first, end)
                self.chain.pop_back()
                continue
            self.waits[first].climbing = True
            if <size_t>first < self.before.waits:
                self.climbed_waits.push_back(first)
            for i in range(first, end):
                if self.find_above(i, &above, &above_end) and not self.waits[above].climbing:
                    self.chain.push_back(Range(above, above_end))
        return 0

    cdef int find_above(self, int wait, int* first, int* end) except -1 nogil:
        """Whether the wait's item can only end its rule, and few wait for that."""
        if self.waits[wait].is_top:
            return False
        self.find_waits(self.waits[wait].item, first, end)
        return 0 < end[0] - first[0] <= MOST_TOPS

    cdef int list_tops(self, int first, int end) except -1 nogil:
        """All waits stand for themselves if they would have too many tops."""
        cdef int base = self.tops.size(), above, above_end, i, at
        for i in range(first, end):
            if self.find_above(i, &above, &above_end):
                for at in range(self.waits[above].first_top, self.waits[above].end_top):
                    self.add_top(base, self.tops[at])
            else:
                self.add_top(base, self.waits[i].item)
        if <int>self.tops.size() - base > MOST_TOPS:
            self.tops.resize(base)
            for i in range(first, end):
                self.tops.push_back(self.waits[i].item)
        self.waits[first].first_top, self.waits[first].end_top = base, self.tops.size()
        return 0

    cdef int add_top(self, size_t base, Item item) except -1 nogil:
        cdef size_t at
        for at in range(base, self.tops.size()):
            if memcmp(&self.tops[at], &item, sizeof(Item)) == 0:
                return 0
        self.tops.push_back(item)
        return 0

    cdef int find_waits(self, Item item, int* first, int* end) except -1 nogil:
        """The waits for the item's rule, at the position where it began."""
        cdef int rule = self.network.states[item.state].rule, low, high, middle
        if <size_t>item.link >= self.spans.size():
            self.spans.resize(self.positions.size())
        if not self.spans[item.link].end:
            self.list_waits(item.link)
        low, high = self.spans[item.link].first, self.spans[item.link].end
        while low < high:
            middle = (low + high) >> 1
            if self.waits[middle].rule < rule:
                low = middle + 1
            else:
                high = middle
        first[0] = end[0] = low
        if low < self.spans[item.link].end and self.waits[low].rule == rule:
            end[0] = self.waits[low].end
        return 0

    cdef int list_waits(self, int position) except -1 nogil:
        cdef const Item* items = items_of(self, position)
        cdef int first = self.waits.size(), end, i, at
        cdef bint is_top
        cdef Item after
        cdef RuleState place
        cdef Edge edge
        for i in range(item_count(self, position)):
            place = self.network.states[items[i].state]
            for at in range(place.first_edge, place.first_terminal):
                edge = self.network.edges[at]
                if is_call(edge.symbol):
                    is_top = not self.network.states[edge.target].tail or (
                        items[i].link == NO_LINK and self.cyclic[callee(edge.symbol)]
                    )
                    after = Item(edge.target, items[i].frame, carry(items[i], position))
                    self.waits.push_back(Wait(callee(edge.symbol), after, 0, is_top, False, 0, 0))
        if <size_t>position < self.before.positions:
            self.listed_positions.push_back(position)
        sort(self.waits.begin() + first, self.waits.end(), is_before)
        self.spans[position] = Range(first, self.waits.size())
        end = self.waits.size()
        for i in range(end - 1, first - 1, -1):
            if i + 1 < end and self.waits[i].rule != self.waits[i + 1].rule:
                end = i + 1
            self.waits[i].end = end
        return 0

    cdef size_t nbytes(self) noexcept nogil:
        cdef size_t untouched = self.reserved_bytes() - self.used_bytes() if self.has_room else 0
        return (
            Chart.nbytes(self) + sizeof(Wait) * self.waits.capacity() + sizeof(Item) * self.tops.capacity()
            + 8 * self.spans.capacity() - untouched
        )
