"""The LR(0) automaton of a network.

A rule is read as ordinary productions by making a nonterminal of each join, a state that several edges enter: the
join stands for all that the rule has read so far. Between joins a rule is a tree, so every state lies at one depth,
and an edge into a join or an end is a reduction of known length. A rule that lists its alternatives has no joins, and
gives exactly its textbook productions.
"""

cimport cython
from libcpp.algorithm cimport sort, unique

from oc_backend.core.network.network cimport (
    BEGINNING, NO_RULE, SKIP, RuleState, call_of, callee, is_call, is_edge_before, is_end, rule_ending_at,
)
from oc_backend.support.interner cimport Interner, count_of, intern, length_of, sequence_of

cdef enum:
    LEAST_WORK = 400_000
    WORK_PER_EDGE = 40
    USUAL_STEPS = 32


@cython.final
@cython.no_gc
cdef class Automaton:
    cdef int go(self, int cell, int symbol) noexcept nogil:
        """The cell after a symbol that this one can read."""
        cdef int low = self.cells[cell].first_move, high = self.cells[cell].end_move - 1, middle
        while low < high:
            middle = (low + high) >> 1
            if self.moves[middle].symbol < symbol:
                low = middle + 1
            else:
                high = middle
        return self.moves[low].target

    cdef int after(self, int base, int target) noexcept nogil:
        """The cell that a reduction pushes on the one that it uncovers."""
        return self.entries[target] if self.entries[target] >= 0 else self.go(base, call_of(rule_ending_at(target)))


@cython.final
cdef class Builder:
    """An item is a network state, or the complement of the number of a reduction."""

    cdef Network network
    cdef Automaton automaton
    cdef Interner kernels  # the items that each cell starts from
    cdef Interner reductions
    cdef vector[int] depths  # for each state, the symbols on the stack since its rule began, a join counting as one
    cdef vector[int] visits  # the last cell whose closure held the state
    cdef vector[int] items
    cdef vector[int] reduced
    cdef vector[Edge] steps  # each leads to an item

    cdef int find_joins(self) except -1:
        cdef int count = self.network.states.size(), state, i
        cdef vector[int] arrivals = vector[int](count)
        cdef RuleState place
        for place in self.network.states:
            for i in range(place.first_edge, place.end_edge if place.rule != NO_RULE else 0):
                arrivals[self.network.edges[i].target] += 1
        self.automaton.entries.assign(count, -1)
        self.depths.assign(count, 0)
        self.visits.assign(count, -1)
        state = BEGINNING
        intern(&self.kernels, &state, 1)
        for state in range(count):
            if arrivals[state] > 1 and not is_end(self.network, state):
                self.automaton.entries[state] = intern(&self.kernels, &state, 1)
                self.depths[state] = 1
        return 0

    cdef int item_after(self, int state, Edge edge) except? -1:
        cdef int[2] key = [edge.target, self.depths[state] + (edge.symbol != SKIP)]
        if self.automaton.entries[edge.target] >= 0 or is_end(self.network, edge.target):
            return ~intern(&self.reductions, key, 2)
        self.depths[edge.target] = key[1]
        return edge.target

    cdef int close(self, int number, Cell* cell) except -1:
        """List the cell's reductions, and its steps."""
        cdef const int* kernel = sequence_of(&self.kernels, number)
        cdef Edge edge
        cdef int item, i
        self.items.assign(kernel, kernel + length_of(&self.kernels, number))
        item = self.items.back()
        cell.state = item if item >= 0 else sequence_of(&self.reductions, ~item)[0]
        cell.first_item = self.automaton.items.size()
        for item in self.items:
            if item >= 0:
                self.automaton.items.push_back(Reduction(item, self.depths[item]))
            else:
                self.automaton.items.push_back((<Reduction*>sequence_of(&self.reductions, ~item))[0])
        cell.end_item = self.automaton.items.size()
        self.steps.clear()
        self.reduced.clear()
        while not self.items.empty():
            item = self.items.back()
            self.items.pop_back()
            self.automaton.work -= 1
            if item < 0:
                self.reduced.push_back(~item)
            elif self.visits[item] != number:
                self.visits[item] = number
                for i in range(self.network.states[item].first_edge, self.network.states[item].end_edge):
                    edge = self.network.edges[i]
                    if edge.symbol == SKIP:
                        self.items.push_back(self.item_after(item, edge))
                    else:
                        self.steps.push_back(Edge(edge.symbol, self.item_after(item, edge)))
                    if is_call(edge.symbol):
                        self.items.push_back(callee(edge.symbol))
        if self.reduced.size() > 1:
            sort(self.reduced.begin(), self.reduced.end())
            self.reduced.erase(unique(self.reduced.begin(), self.reduced.end()), self.reduced.end())
        cell.first_reduction = self.automaton.reductions.size()
        for item in self.reduced:
            self.automaton.reductions.push_back((<Reduction*>sequence_of(&self.reductions, item))[0])
        cell.end_reduction = self.automaton.reductions.size()
        return 0

    cdef int add_cell(self) except -1:
        cdef Cell cell
        cdef size_t i
        cdef int symbol, target
        self.close(self.automaton.cells.size(), &cell)
        self.automaton.work -= self.steps.size()
        if self.steps.size() > 1:
            sort(self.steps.begin(), self.steps.end(), is_edge_before)
        cell.first_move = cell.first_terminal = self.automaton.moves.size()
        for i in range(self.steps.size()):
            symbol = self.steps[i].symbol
            if self.items.empty() or self.items.back() != self.steps[i].target:
                self.items.push_back(self.steps[i].target)
            if i + 1 == self.steps.size() or self.steps[i + 1].symbol != symbol:
                target = intern(&self.kernels, self.items.data(), self.items.size())
                self.automaton.moves.push_back(Edge(symbol, target))
                cell.first_terminal += symbol < 0
                self.items.clear()
        cell.end_move = self.automaton.moves.size()
        self.automaton.cells.push_back(cell)
        return 0


cdef Automaton build_automaton(Network network):
    """The automaton, which is unfinished if its `work` is below zero."""
    cdef Builder builder = Builder()
    cdef Automaton automaton = Automaton()
    builder.network = automaton.network = network
    builder.automaton = automaton
    automaton.work = LEAST_WORK + WORK_PER_EDGE * network.edges.size()
    # Most states become one cell, and most edges one move.
    automaton.cells.reserve(network.states.size() + network.states.size() // 2)
    automaton.items.reserve(automaton.cells.capacity())
    automaton.moves.reserve(network.edges.size() + network.edges.size() // 4)
    automaton.reductions.reserve(network.states.size() // 2)
    builder.steps.reserve(USUAL_STEPS)
    builder.items.reserve(USUAL_STEPS)
    builder.find_joins()
    while automaton.cells.size() < count_of(&builder.kernels) and automaton.work >= 0:
        builder.add_cell()
    return automaton
