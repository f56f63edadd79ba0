"""A machine whose position is a set of items. The `dfa` and `earley` tiers differ only in how a rule returns."""

from libcpp.algorithm cimport sort, unique

from oc_backend.core.machines.machine cimport Start
from oc_backend.core.network.network cimport NO_ACTION, SKIP, Edge, Network, Place, Terminal, first_edge_from, is_end
from oc_backend.support.storage cimport intern, interner_bytes, length_of, sequence_of, truncate


cdef bint is_before(const Item& left, const Item& right) noexcept nogil:
    if left.state != right.state:
        return left.state < right.state
    return left.frame < right.frame if left.frame != right.frame else left.link < right.link


cdef bint is_same(const Item& left, const Item& right) noexcept nogil:
    return left.state == right.state and left.frame == right.frame and left.link == right.link


cdef class Chart(Machine):
    def __init__(self, Network network):
        Machine.__init__(self, network)
        self.slots.resize(network.places.size())

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        """Add what follows from the item calling a rule, on an edge to `target`."""
        raise NotImplementedError()

    cdef int finish(self, Item item) except -1 nogil:
        """Add what follows from the item reaching its rule's end."""
        raise NotImplementedError()

    cdef int add(self, int state, int frame, int link) except -1 nogil:
        cdef Item item = Item(state, 0 if self.network.places[state].tail else frame, link)
        cdef size_t slot = self.slots[state], count = self.crowded.ends.size()
        self.work += 1
        if self.work > max(self.most_work, self.most_items):
            self.refuse("step_work")
        if slot >= self.items.size() or self.items[slot].state != state:
            self.slots[state] = self.items.size()
        elif is_same(self.items[slot], item) or <size_t>intern(&self.crowded, <int*>&item, 3) < count:
            return 0
        if self.items.size() >= self.most_items:
            self.refuse("chart_items")
        self.items.push_back(item)
        return 0

    cdef int begin(self) except -1 nogil:
        self.add(0, 0, -1)
        return self.close()

    cdef int move(self, int start, int terminal) except -1 nogil:
        cdef Start source = self.starts[start]
        cdef bint acts = self.network.terminals[source.terminal].action != NO_ACTION
        cdef int frame = self.frames.after(terminal, source.frame) if acts else 0, i, at, end, link
        cdef const Item* items = <Item*>sequence_of(&self.sets, source.position)
        self.items.clear()
        self.work = 0
        truncate(&self.crowded, 0)
        for i in range(length_of(&self.sets, source.position) // 3):
            if acts and items[i].frame != source.frame:
                continue
            at = first_edge_from(self.network, items[i].state, terminal)
            end = self.network.places[items[i].state].end_edge
            link = carry(items[i], source.position)
            while at < end and self.network.edges[at].symbol == terminal:
                self.add(self.network.edges[at].target, frame if acts else items[i].frame, link)
                at += 1
        return self.close()

    cdef int close(self) except -1 nogil:
        """The position that the added items lead to without reading."""
        cdef size_t at = 0
        cdef Item item
        cdef Place place
        cdef Edge edge
        cdef int i
        cdef bint keeps
        self.kept.clear()
        while at < self.items.size():
            item, place = self.items[at], self.network.places[self.items[at].state]
            keeps = item.state == 1 or place.first_terminal < place.end_edge
            for i in range(place.first_edge, place.first_terminal):
                edge = self.network.edges[i]
                if edge.symbol == SKIP:
                    self.add(edge.target, item.frame, item.link)
                else:
                    self.call(item, -2 - edge.symbol, edge.target)
                    keeps |= self.keeps_calls
            if keeps:
                self.kept.push_back(Item(1, 0, -1) if item.state == 1 else item)
            elif is_end(self.network, item.state):
                self.finish(item)
            at += 1
        return self.settle()

    cdef int merge(self, vector[int]* positions) except -1 nogil:
        cdef const Item* items
        cdef int position
        self.kept.clear()
        for position in positions[0]:
            items = <Item*>sequence_of(&self.sets, position)
            self.kept.insert(self.kept.end(), items, items + length_of(&self.sets, position) // 3)
        position = self.settle()
        positions.assign(1, position)
        return 0

    cdef int settle(self) except -1 nogil:
        """The position of the kept items."""
        cdef const Terminal* terminal
        cdef Item item
        cdef size_t i
        cdef int position, at, end, symbol
        if self.kept.size() > 1:
            sort(self.kept.begin(), self.kept.end(), is_before)
            self.kept.erase(unique(self.kept.begin(), self.kept.end(), is_same), self.kept.end())
            if self.kept.size() > self.most_items:
                self.refuse("chart_items")
        position = intern(&self.sets, <int*>self.kept.data(), 3 * self.kept.size())
        if <size_t>position < self.positions.size():
            return position
        self.positions.resize(position + 1)
        self.positions[position].first = self.positions[position].end = self.listed.size()
        self.offers.clear()  # terminal, frame and state
        for item in self.kept:
            self.positions[position].accepts |= item.state == 1
            at, end = self.network.places[item.state].first_terminal, self.network.places[item.state].end_edge
            while at < end:
                symbol = self.network.terminals[self.network.edges[at].symbol].leader
                terminal = &self.network.terminals[symbol]
                self.offers.push_back(Item(symbol, item.frame if terminal.action != NO_ACTION else 0, item.state))
                if self.network.edges[at].symbol == symbol:
                    at += 1
                else:
                    at = first_edge_from(self.network, item.state, symbol + terminal.words.count + 1)
        if self.offers.size() > 1:
            sort(self.offers.begin(), self.offers.end(), is_before)
        for i in range(self.offers.size()):
            item = self.offers[i]
            if not i or item.state != self.offers[i - 1].state or item.frame != self.offers[i - 1].frame:
                self.offer(position, item.state, item.frame, item.link)
        return position

    cdef size_t nbytes(self) noexcept nogil:
        return Machine.nbytes(self) + interner_bytes(&self.sets) + 4 * self.slots.size() + 24 * self.items.capacity()
