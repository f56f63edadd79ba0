"""The `dfa` tier: a lazy subset construction, for grammars whose calls could all be written out in place.

An item's link is its chain of return addresses. A call that ends its rule pushes nothing, and the certificate allows no
other recursion, so there are finitely many chains.
"""

cimport cython
from libc.stdint cimport int64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.core.machines.chart cimport Chart, Item
from oc_backend.core.network.network cimport SKIP, Edge, Network, Place
from oc_backend.support.storage cimport Interner, intern, interner_bytes, sequence_of


@cython.final
cdef class Dfa(Chart):
    cdef Interner returns

    cdef int call(self, Item item, int rule, int target) except -1 nogil:
        item.state = target
        if item.link >= 0 and self.network.places[target].tail:
            return self.add(rule, 0, item.link)
        return self.add(rule, 0, intern(&self.returns, <int*>&item, 3))

    cdef int finish(self, Item item) except -1 nogil:
        item = (<Item*>sequence_of(&self.returns, item.link))[0]
        return self.add(item.state, item.frame, item.link)

    cdef size_t nbytes(self) noexcept nogil:
        return Chart.nbytes(self) + interner_bytes(&self.returns)


cdef struct Call:
    int callee
    bint pushes


cdef class Calls:
    """The call graph, over rules numbered as in `network.rules`, and its strongly connected groups."""

    cdef vector[vector[Call]] calls
    cdef vector[int64_t] sizes
    cdef vector[int] groups
    cdef vector[int] order  # callees first, and the members of a group together

    def __cinit__(self, Network network):
        cdef vector[int] numbers = vector[int](network.places.size())
        cdef Place place
        cdef Edge edge
        cdef int i
        self.calls.resize(network.rules.size())
        self.sizes.resize(network.rules.size())
        for i in range(<int>network.rules.size()):
            numbers[network.rules[i]] = i
        for place in network.places:
            if place.rule >= 0:
                self.sizes[numbers[place.rule]] += 1
                for i in range(place.first_edge, place.first_terminal):
                    edge = network.edges[i]
                    if edge.symbol < SKIP:
                        self.calls[numbers[place.rule]].push_back(
                            Call(numbers[-2 - edge.symbol], not network.places[edge.target].tail)
                        )
        self.find_groups()

    cdef int find_groups(self) except -1:
        """Tarjan's algorithm, with a stack of its own."""
        cdef vector[int] lowest = vector[int](self.calls.size(), -1), arrival = lowest, waiting
        cdef vector[pair[int, size_t]] path = vector[pair[int, size_t]](1)
        cdef int rule, callee, count = 0
        self.groups = lowest
        while not path.empty():
            rule = path.back().first
            if arrival[rule] < 0:
                arrival[rule] = lowest[rule] = count
                count += 1
                waiting.push_back(rule)
            if path.back().second < self.calls[rule].size():
                callee = self.calls[rule][path.back().second].callee
                if arrival[callee] < 0:
                    path.push_back(pair[int, size_t](callee, 0))
                    continue
                if self.groups[callee] < 0:
                    lowest[rule] = min(lowest[rule], lowest[callee])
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
                caller, callee = network.origin(network.rules[rule]), network.origin(network.rules[call.callee])
                recursive[f"{caller} nests itself" if caller == callee else f"{caller} recurses through {callee}"] = 1
    if recursive:
        return "; ".join(recursive)
    if totals[0] > most:
        return f"written out in place, its rules would have over {most:,} states" if explain else None
    return Dfa(network)
