"""A network's call graph, and its strongly connected groups."""

cimport cython
from libcpp.utility cimport pair

from oc_backend.core.network.network cimport NO_RULE, Edge, Network, RuleState, callee, is_call


@cython.final
cdef class Calls:
    def __cinit__(self, Network network):
        cdef RuleState place
        cdef Edge edge
        cdef int i
        self.numbers.resize(network.states.size())
        self.calls.resize(network.rules.size())
        self.sizes.resize(network.rules.size())
        for i in range(<int>network.rules.size()):
            self.numbers[network.rules[i]] = i
        for place in network.states:
            if place.rule != NO_RULE:
                self.sizes[self.numbers[place.rule]] += 1
                for i in range(place.first_edge, place.first_terminal):
                    edge = network.edges[i]
                    if is_call(edge.symbol):
                        self.calls[self.numbers[place.rule]].push_back(
                            Call(self.numbers[callee(edge.symbol)], not network.states[edge.target].tail)
                        )
        self.find_groups()

    cdef bint nests_itself(self, int rule) noexcept:
        """Whether the rule calls one that can lead back to it, and has more to read afterwards."""
        cdef Call call
        for call in self.calls[rule]:
            if call.pushes and self.groups[call.callee] == self.groups[rule]:
                return True
        return False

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
