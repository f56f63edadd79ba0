"""Fixpoints over a network: which edges can lead to an end, which states are nullable, and what follows a terminal."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp
from libcpp.algorithm cimport sort

from oc_backend.core.network.network cimport (
    ACCEPTED, BEGINNING, NO_RULE, SKIP, Edge, RuleState, Terminal, callee, end_of, is_call, is_edge_before, is_end,
)
from oc_backend.support.bytesets cimport ByteSet, add_bytes


cdef cppclass Graph:
    # Lists of numbers for each node, as chains through two arrays.
    vector[int] heads
    vector[int] links
    vector[int] values


cdef int prepare(Graph* graph, size_t nodes, size_t room) except -1:
    graph.heads.assign(nodes, -1)
    graph.links.reserve(room)
    graph.values.reserve(room)
    return 0


cdef inline int connect(Graph* graph, int node, int value) except -1:
    graph.links.push_back(graph.heads[node])
    graph.values.push_back(value)
    graph.heads[node] = graph.values.size() - 1
    return 0


cdef int find_finishing(vector[Arc]* arcs, Graph* users, vector[int] ends, bint reading, uint8_t* found) except -1:
    """Mark the states from which an end is reached, with or without `reading` terminals. `ends` is the work list."""
    cdef Arc arc
    cdef int state, link
    ends.reserve(users.heads.size())
    for state in ends:
        found[state] = True
    while not ends.empty():
        link = users.heads[ends.back()]
        ends.pop_back()
        while link >= 0:
            arc, link = arcs[0][users.values[link]], users.links[link]
            if not found[arc.source] and found[arc.target] and (
                reading if arc.symbol >= 0 else arc.symbol == SKIP or found[callee(arc.symbol)]
            ):
                found[arc.source] = True
                ends.push_back(arc.source)
    return 0


cdef int arrange(Network network, vector[Arc]* arcs, int count) except -1:
    """Fill in the network's states, edges and rules from the arcs that can lead to an end. False if none does."""
    cdef Graph users  # for each state, the arcs that lead to it or call the rule that it starts
    cdef vector[int] ends = vector[int](1, ACCEPTED)
    cdef vector[uint8_t] useful = vector[uint8_t](count), nullable = vector[uint8_t](count)
    cdef RuleState* place
    cdef Arc arc
    cdef int i, total = 0
    prepare(&users, count, 2 * arcs.size())
    for i in range(<int>arcs.size()):
        arc = arcs[0][i]
        connect(&users, arc.target, i)
        if is_call(arc.symbol):
            connect(&users, callee(arc.symbol), i)
            ends.push_back(end_of(callee(arc.symbol)))
    find_finishing(arcs, &users, ends, True, useful.data())
    if not useful[BEGINNING]:
        return False
    find_finishing(arcs, &users, ends, False, nullable.data())
    network.states.resize(count)
    for i in range(<int>arcs.size()):
        arc = arcs[0][i]
        if useful[arc.target] and (not is_call(arc.symbol) or useful[callee(arc.symbol)]):
            network.states[arc.source].end_edge += 1
        else:
            arcs[0][i].source = -1
    for i in range(count):
        place = &network.states[i]
        place.first_edge, place.rule, place.nullable = total, NO_RULE, nullable[i]
        total += place.end_edge
        place.end_edge = place.first_edge
    network.edges.resize(total)
    for arc in arcs[0]:
        if arc.source >= 0:
            network.edges[network.states[arc.source].end_edge] = Edge(arc.symbol, arc.target)
            network.states[arc.source].end_edge += 1
    for i in range(count):
        place = &network.states[i]
        if place.end_edge - place.first_edge > 1:
            sort(network.edges.begin() + place.first_edge, network.edges.begin() + place.end_edge, is_edge_before)
        place.first_terminal = place.first_edge
        while place.first_terminal < place.end_edge and network.edges[place.first_terminal].symbol < 0:
            place.first_terminal += 1
    find_rules(network)
    find_tails(network, arcs, &users)
    return True


cdef int find_rules(Network network) except -1:
    """Give each state that can be reached its rule."""
    cdef vector[int] pending = vector[int](1, BEGINNING)
    cdef RuleState place
    cdef Edge edge
    cdef int i
    pending.reserve(network.states.size())
    network.states[BEGINNING].rule = BEGINNING
    network.rules.push_back(BEGINNING)
    while not pending.empty():
        place = network.states[pending.back()]
        pending.pop_back()
        for i in range(place.first_edge, place.end_edge):
            edge = network.edges[i]
            if network.states[edge.target].rule == NO_RULE:
                network.states[edge.target].rule = place.rule
                pending.push_back(edge.target)
            if is_call(edge.symbol) and network.states[callee(edge.symbol)].rule == NO_RULE:
                network.states[callee(edge.symbol)].rule = callee(edge.symbol)
                network.rules.push_back(callee(edge.symbol))
                pending.push_back(callee(edge.symbol))
    return 0


cdef int find_tails(Network network, vector[Arc]* arcs, Graph* users) except -1:
    """Mark the ends, and the states whose only edge skips to a marked one."""
    cdef vector[int] pending
    cdef RuleState* place
    cdef Arc arc
    cdef int rule, link
    for rule in network.rules:
        pending.push_back(end_of(rule))
    while not pending.empty():
        network.states[pending.back()].tail = True
        link = users.heads[pending.back()]
        pending.pop_back()
        while link >= 0:
            arc, link = arcs[0][users.values[link]], users.links[link]
            if arc.source >= 0 and arc.symbol == SKIP:
                place = &network.states[arc.source]
                if place.end_edge - place.first_edge == 1:
                    pending.push_back(arc.source)
    return 0


cdef inline bint absorb(ByteSet* into, const ByteSet* more) noexcept nogil:
    cdef ByteSet before = into[0]
    add_bytes(into, more)
    return memcmp(&before, into, sizeof(ByteSet)) != 0


# The sets of bytes that `find_follow` works out, two for each state.
cdef inline int first(int state) noexcept:
    """What the rest of the state's rule can start with."""
    return 2 * state


cdef inline int onward(int state) noexcept:
    """What can come next at the state: that, or what follows the rule if it can end there."""
    return 2 * state + 1


cdef int list_flows(Network network, int state, Graph* flows) except -1:
    """Connect each set to those that must hold all of it, as far as this state's edges say."""
    cdef RuleState place = network.states[state]
    cdef Edge edge
    cdef int i
    connect(flows, first(state), onward(state))
    if place.nullable:
        connect(flows, onward(end_of(place.rule)), onward(state))
    for i in range(place.first_edge, place.first_terminal):
        edge = network.edges[i]
        if is_call(edge.symbol):
            connect(flows, first(callee(edge.symbol)), first(state))
            connect(flows, onward(edge.target), onward(end_of(callee(edge.symbol))))
        if edge.symbol == SKIP or network.states[callee(edge.symbol)].nullable:
            connect(flows, first(edge.target), first(state))
    return 0


cdef inline Terminal* leader_of(Network network, Edge edge) noexcept:
    return &network.terminals[network.terminals[edge.symbol].leader]


cdef int find_follow(Network network) except -1:
    """Set each terminal's `follow`."""
    cdef int count = network.states.size(), state, i, node, link
    cdef vector[ByteSet] sets = vector[ByteSet](2 * count)
    cdef vector[int] pending
    cdef Graph flows
    cdef RuleState place
    prepare(&flows, sets.size(), 2 * count)
    pending.reserve(2 * count)
    for state in range(count):
        place = network.states[state]
        if place.rule == NO_RULE or is_end(network, state):
            continue
        list_flows(network, state, &flows)
        for i in range(place.first_terminal, place.end_edge):
            add_bytes(&sets[first(state)], &leader_of(network, network.edges[i]).starts)
        if place.first_terminal < place.end_edge:
            pending.push_back(first(state))
    while not pending.empty():
        node = pending.back()
        pending.pop_back()
        link = flows.heads[node]
        while link >= 0:
            if absorb(&sets[flows.values[link]], &sets[node]):
                pending.push_back(flows.values[link])
            link = flows.links[link]
    for place in network.states:
        if place.rule != NO_RULE:
            for i in range(place.first_terminal, place.end_edge):
                add_bytes(&leader_of(network, network.edges[i]).follow, &sets[onward(network.edges[i].target)])
    return 0
