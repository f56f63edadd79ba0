"""Finds the rules that can become themselves without reading anything, such as `a: b` with `b: a`."""

from oc_backend.core.network.network cimport SKIP, Edge, RuleState, callee, is_call


cdef int list_idle_calls(Network network, int rule, vector[uint8_t]* seen, vector[int]* called) except -1:
    """List the rules that this one can call before it has read anything, with nothing left to do afterwards."""
    cdef vector[int] pending = vector[int](1, rule)
    cdef RuleState state
    cdef Edge edge
    cdef int i
    while not pending.empty():
        state = network.states[pending.back()]
        pending.pop_back()
        for i in range(state.first_edge, state.first_terminal):
            edge = network.edges[i]
            if is_call(edge.symbol) and network.states[edge.target].tail:
                called.push_back(callee(edge.symbol))
            if not seen[0][edge.target] and (edge.symbol == SKIP or network.states[callee(edge.symbol)].nullable):
                seen[0][edge.target] = True
                pending.push_back(edge.target)
    return 0


cdef int find_idle_cycles(Network network, vector[uint8_t]* cyclic) except -1:
    """Mark, by its start state, each rule that lies on such a cycle or leads to one. The others are peeled off."""
    cdef size_t count = network.states.size()
    cdef vector[vector[int]] callers = vector[vector[int]](count)
    cdef vector[int] calls_left = vector[int](count), peeled, called
    cdef vector[uint8_t] seen = vector[uint8_t](count)
    cdef int rule, other
    cyclic.assign(count, True)
    for rule in network.rules:
        called.clear()
        list_idle_calls(network, rule, &seen, &called)
        calls_left[rule] = called.size()
        for other in called:
            callers[other].push_back(rule)
        if called.empty():
            peeled.push_back(rule)
    while not peeled.empty():
        rule = peeled.back()
        peeled.pop_back()
        cyclic[0][rule] = False
        for other in callers[rule]:
            calls_left[other] -= 1
            if not calls_left[other]:
                peeled.push_back(other)
    return 0
