"""The `dfa` tier: a lazy subset construction, for grammars whose calls could all be written out in place.

An item's link is its chain of return addresses. A call that ends its rule pushes nothing, and the certificate allows no
other recursion, so there are finitely many chains.
"""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from oc_backend.core.machines.calls cimport Call, Calls
from oc_backend.core.machines.chart cimport NO_LINK, Chart, item_count, items_of
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.machine cimport ITEM_INTS, Item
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

    cdef int list_items(self, int position, vector[Item]* items) except -1 nogil:
        items.insert(items.end(), items_of(self, position), items_of(self, position) + item_count(self, position))
        return 0

    cdef int list_returns(self, Item ended, vector[Item]* items) except -1 nogil:
        items.push_back((<Item*>sequence_of(&self.returns, ended.link))[0])
        return 0

    cdef size_t nbytes(self) noexcept nogil:
        return Chart.nbytes(self) + interner_bytes(&self.returns)


cdef bint nests_directly(Network network) noexcept:
    """Whether a rule calls itself and has more to read, as that of any JSON value does. It needs no call graph."""
    cdef RuleState place
    cdef Edge edge
    cdef int i
    for place in network.states:
        for i in range(place.first_edge, place.first_terminal if place.rule != NO_RULE else 0):
            edge = network.edges[i]
            if is_call(edge.symbol) and callee(edge.symbol) == place.rule and not network.states[edge.target].tail:
                return True
    return False


def certify(Network network, bint explain):
    """The machine, or else None or, to `explain`, why the grammar is not known to be regular."""
    if not explain and nests_directly(network):
        return None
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
