"""The `dfa` tier: a lazy subset construction, for grammars whose calls could all be written out in place.

An item's link is its chain of return addresses. A call that ends its rule pushes nothing, and the certificate allows no
other recursion, so there are finitely many chains.
"""

cimport cython
from libc.stdint cimport int64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.core.machines.chart cimport ITEM_INTS, NO_LINK, Chart, Item
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.network.network cimport NO_RULE, Edge, Network, RuleState, callee, is_call
from oc_backend.support.interner cimport Interner, intern, interner_bytes, sequence_of


@cython.final
cdef class Dfa(Chart):
    cdef Interner returns  # the item that each link stands for

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        item.state = target
        if item.link != NO_LINK and self.network.states[target].tail:
            return self.add(rule, EMPTY_FRAME, item.link)
        return self.add(rule, EMPTY_FRAME, intern(&self.returns, <int*>&item, ITEM_INTS))

    cdef int finish(self, Item item) except -1 nogil:
        item = (<Item*>sequence_of(&self.returns, item.link))[0]
        return self.add(item.state, item.frame, item.link)

    cdef size_t nbytes(self) noexcept nogil:
        return Chart.nbytes(self) + interner_bytes(&self.returns)


cdef struct Call:
    int callee
    bint pushes  # the caller has more to read afterwards


cdef class Calls:
    """The call graph, over rules numbered as in `network.rules`, and its strongly connected groups."""

    cdef vector[vector[Call]] calls
    cdef vector[int64_t] sizes  # states in each rule
    cdef vector[int] groups
    cdef vector[int] order  # callees first, and the members of a group together

    def __cinit__(self, Network network):
        cdef vector[int] numbers = vector[int](network.states.size())
        cdef RuleState place
        cdef Edge edge
        cdef int i
        self.calls.resize(network.rules.size())
        self.sizes.resize(network.rules.size())
        for i in range(<int>network.rules.size()):
            numbers[network.rules[i]] = i
        for place in network.states:
            if place.rule != NO_RULE:
                self.sizes[numbers[place.rule]] += 1
                for i in range(place.first_edge, place.first_terminal):
                    edge = network.edges[i]
                    if is_call(edge.symbol):
                        self.calls[numbers[place.rule]].push_back(
                            Call(numbers[callee(edge.symbol)], not network.states[edge.target].tail)
                        )
        self.find_groups()

    cdef int find_groups(self) except -1:
        """Tarjan's algorithm, with a stack of its own."""
        cdef vector[int] lowest = vector[int](self.calls.size(), -1), arrival = lowest, waiting
        cdef vector[pair[int, size_t]] path = vector[pair[int, size_t]](1)
        cdef int rule, called, count = 0
        self.groups = lowest
        while not path.empty():
            rule = path.back().first
            if arrival[rule] < 0:
                arrival[rule] = lowest[rule] = count
                count += 1
                waiting.push_back(rule)
            if path.back().second < self.calls[rule].size():
                called = self.calls[rule][path.back().second].callee
                if arrival[called] < 0:
                    path.push_back(pair[int, size_t](called, 0))
                    continue
                if self.groups[called] < 0:
                    lowest[rule] = min(lowest[rule], lowest[called])
                path[path.size() - 1].second += 1
                continue
            path.pop_back()
            while lowest[rule] == arrival[rule] and self.groups[rule] < 0:
                self.groups[waiting.back()] = rule
                self.order.push_back(waiting.back())
                waiting.pop_back()
        return 0


def certify(Network network, bint explain):
    """The machine, or else None or, to `explain`, why the grammar is not known to be regular."""
    cdef Calls graph = Calls(network)
    cdef vector[int64_t] totals = vector[int64_t](graph.calls.size())
    cdef int64_t most = network.tables.lexicon.limits.chart_items
    cdef Call call
    cdef int rule, group
    recursive = {}
    for rule in graph.order:
        group = graph.groups[rule]
        totals[group] += graph.sizes[rule]
        for call in graph.calls[rule]:
            if graph.groups[call.callee] != group:
                totals[group] = min(totals[group] + totals[graph.groups[call.callee]], most + 1)
            elif call.pushes and not explain:
                return None
            elif call.pushes and len(recursive) < 8:
                caller, other = network.origin(network.rules[rule]), network.origin(network.rules[call.callee])
                recursive[f"{caller} nests itself" if caller == other else f"{caller} recurses through {other}"] = 1
    if recursive:
        return "; ".join(recursive)
    if totals[0] > most:
        return f"written out in place, its rules would have over {most:,} states" if explain else None
    return Dfa(network)
