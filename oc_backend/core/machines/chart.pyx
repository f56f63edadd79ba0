"""A machine whose position is a set of items. The `dfa` and `earley` tiers differ only in how a rule returns."""

from libc.string cimport memcmp
from libcpp.algorithm cimport unique

from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.machine cimport Start
from oc_backend.core.network.network cimport (
    ACCEPTED, BEGINNING, SKIP, Edge, Network, RuleState, Terminal, callee, first_edge_from, is_end, word_terminal,
)
from oc_backend.grammar.terminals cimport NO_ACTION
from oc_backend.support.interner cimport count_of, intern, interner_bytes, truncate
from oc_backend.support.sorting cimport sort_triples

cdef enum:
    CACHED_ITEMS = 250  # Sorting and storing more than so many in one position waits on memory...
    STORING_WORK = 12  # ...so each further one costs this.


cdef inline bint is_same(const Item& left, const Item& right) noexcept nogil:
    return left.state == right.state and left.frame == right.frame and left.link == right.link


cdef int list_starts(Chart self, int position) except -1 nogil:
    """Offer each terminal that a kept item can read, once for each frame that could matter to it."""
    cdef const Terminal* terminal
    cdef Item item
    cdef Offer offer, last = Offer(-1, -1, -1)
    cdef int number, at, end, leader, frame
    cdef bint allowed = False
    self.positions[position].first = self.positions[position].end = self.listed.size()
    self.offers.clear()
    for number in range(<int>self.kept.size()):
        item = self.kept[number]
        self.positions[position].accepts |= item.state == ACCEPTED
        at, end = self.network.states[item.state].first_terminal, self.network.states[item.state].end_edge
        while at < end:
            leader = self.network.terminals[self.network.edges[at].symbol].leader
            terminal = &self.network.terminals[leader]
            frame = item.frame if terminal.action != NO_ACTION else EMPTY_FRAME
            self.offers.push_back(Offer(leader, frame, number))
            if self.network.edges[at].symbol == leader:
                at += 1
            else:  # Pass over the other words of this KEY terminal.
                at = first_edge_from(self.network, item.state, word_terminal(leader, terminal.words.count))
    sort_triples(<Triple*>self.offers.data(), self.offers.size(), &self.spare)
    for offer in self.offers:
        if offer.terminal != last.terminal or offer.frame != last.frame:
            allowed = self.offer(position, offer.terminal, offer.frame, self.kept[offer.item].state)
            if allowed:
                self.starts.back().first_reader = self.readers.size()
        if allowed and memcmp(&offer, &last, sizeof(Offer)):
            self.readers.push_back(offer.item)
            self.starts.back().end_reader = self.readers.size()
        last = offer
    return 0


cdef class Chart(Machine):
    def __init__(self, Network network):
        Machine.__init__(self, network)
        self.slots.resize(network.states.size())

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        """Add what follows from the item calling a rule, on an edge to `target`."""
        raise NotImplementedError()

    cdef int finish(self, Item item) except -1 nogil:
        """Add what follows from the item reaching its rule's end."""
        raise NotImplementedError()

    cdef int add(self, int state, int frame, int link) except -1 nogil:
        cdef Item item = Item(state, EMPTY_FRAME if self.network.states[state].tail else frame, link)
        cdef size_t slot = self.slots[state], count = count_of(&self.crowded)
        self.work += ITEM_WORK
        if self.work > max(self.most_work, ITEM_WORK * self.most_items):
            self.refuse("step_work")
        if slot >= self.items.size() or self.items[slot].state != state:
            self.slots[state] = self.items.size()
        elif is_same(self.items[slot], item) or <size_t>intern(&self.crowded, <int*>&item, ITEM_INTS) < count:
            return 0
        if self.items.size() >= self.most_items:
            self.refuse("chart_items")
        self.items.push_back(item)
        return 0

    cdef int begin(self) except -1 nogil:
        self.add(BEGINNING, EMPTY_FRAME, NO_LINK)
        return self.close()

    cdef int move(self, int start, int terminal) except -1 nogil:
        cdef Start source = self.starts[start]
        cdef bint acts = self.network.terminals[source.terminal].action != NO_ACTION
        cdef int frame = self.frames.after(terminal, source.frame) if acts else EMPTY_FRAME, i, at, end
        cdef Item item
        cdef const Item* items = items_of(self, source.position)
        self.items.clear()
        truncate(&self.crowded, 0)
        for i in range(source.first_reader, source.end_reader):
            item = items[self.readers[i]]
            at = first_edge_from(self.network, item.state, terminal)
            end = self.network.states[item.state].end_edge
            while at < end and self.network.edges[at].symbol == terminal:
                self.add(self.network.edges[at].target, frame if acts else item.frame, carry(item, source.position))
                at += 1
        return self.close()

    cdef int close(self) except -1 nogil:
        """The position that the added items lead to without reading."""
        cdef size_t at = 0
        cdef Item item
        cdef RuleState place
        cdef Edge edge
        cdef int i
        cdef bint keeps
        self.kept.clear()
        while at < self.items.size():
            item, place = self.items[at], self.network.states[self.items[at].state]
            keeps = item.state == ACCEPTED or place.first_terminal < place.end_edge
            for i in range(place.first_edge, place.first_terminal):
                edge = self.network.edges[i]
                if edge.symbol == SKIP:
                    self.add(edge.target, item.frame, item.link)
                else:
                    self.call(item, callee(edge.symbol), edge.target)
                    keeps |= self.keeps_calls
            if keeps:
                self.kept.push_back(Item(ACCEPTED, EMPTY_FRAME, NO_LINK) if item.state == ACCEPTED else item)
            elif is_end(self.network, item.state):
                self.finish(item)
            at += 1
        if self.kept.size() > CACHED_ITEMS:
            self.work += STORING_WORK * (self.kept.size() - CACHED_ITEMS)
        return self.settle()

    cdef int merge(self, vector[int]* positions) except -1 nogil:
        cdef const Item* items
        cdef int position
        self.kept.clear()
        for position in positions[0]:
            items = items_of(self, position)
            self.kept.insert(self.kept.end(), items, items + item_count(self, position))
        self.work = 2 * ITEM_WORK * self.kept.size()
        position = self.settle()
        positions.assign(1, position)
        return 0

    cdef int settle(self) except -1 nogil:
        """The position of the kept items."""
        cdef int position
        if self.kept.size() > 1:
            sort_triples(<Triple*>self.kept.data(), self.kept.size(), &self.spare)
            self.kept.erase(unique(self.kept.begin(), self.kept.end(), is_same), self.kept.end())
            if self.kept.size() > self.most_items:
                self.refuse("chart_items")
        position = intern(&self.sets, <int*>self.kept.data(), ITEM_INTS * self.kept.size())
        if <size_t>position < self.positions.size():
            return position
        self.positions.resize(position + 1)
        list_starts(self, position)
        return position

    cdef size_t nbytes(self) noexcept nogil:
        cdef size_t scratch = sizeof(int) * self.slots.size() + 3 * sizeof(Item) * self.items.capacity()
        return Machine.nbytes(self) + interner_bytes(&self.sets) + sizeof(int) * self.readers.capacity() + scratch
