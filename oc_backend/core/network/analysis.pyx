"""Fixpoints over a network: which edges can lead to an end, which states are nullable, and what follows a terminal."""

from libc.stdint cimport uint8_t
from libc.string cimport memcmp
from libcpp.algorithm cimport sort

from oc_backend.core.network.network cimport SKIP, Edge, Place, Terminal, is_end
from oc_backend.support.storage cimport ByteSet, add_bytes


cdef cppclass Graph:
    # Lists of numbers for each node, as chains through two arrays.
    vector[int] heads
    vector[int] links
    vector[int] values


cdef inline int connect(Graph* graph, int node, int value) except -1:
    graph.links.push_back(graph.heads[node])
    graph.values.push_back(value)
    graph.heads[node] = graph.values.size() - 1
    return 0


cdef int find_finishing(vector[Arc]* arcs, Graph* users, vector[int] ends, bint reading, uint8_t* found) except -1:
    """Mark the states from which an end is reached, with or without `reading` terminals. `ends` is the work list."""
    cdef Arc arc
    cdef int state, link
    for state in ends:
        found[state] = True
    while not ends.empty():
        link = users.heads[ends.back()]
        ends.pop_back()
        while link >= 0:
            arc, link = arcs[0][users.values[link]], users.links[link]
            if not found[arc.source] and found[arc.target] and (
                reading if arc.symbol >= 0 else arc.symbol == SKIP or found[-2 - arc.symbol]
            ):
                found[arc.source] = True
                ends.push_back(arc.source)
    return 0


cdef bint is_before(const Edge& left, const Edge& right) noexcept nogil:
    return left.symbol < right.symbol or (left.symbol == right.symbol and left.target < right.target)


cdef int arrange(Network network, vector[Arc]* arcs, int count) except -1:
    """Fill in the network's places, edges and rules from the arcs that can lead to an end. False if none does."""
    cdef Graph users
    cdef vector[int] ends = vector[int](1, 1)
    cdef vector[uint8_t] useful = vector[uint8_t](count), nullable = vector[uint8_t](count)
    cdef Place* place
    cdef Arc arc
    cdef int i, total = 0
    users.heads.assign(count, -1)
    for i in range(<int>arcs.size()):
        arc = arcs[0][i]
        connect(&users, arc.target, i)
        if arc.symbol < SKIP:
            connect(&users, -2 - arc.symbol, i)
            ends.push_back(-1 - arc.symbol)
    find_finishing(arcs, &users, ends, True, useful.data())
    if not useful[0]:
        return False
    find_finishing(arcs, &users, ends, False, nullable.data())
    network.places.resize(count)
    for i in range(<int>arcs.size()):
        arc = arcs[0][i]
        if useful[arc.target] and (arc.symbol >= SKIP or useful[-2 - arc.symbol]):
            network.places[arc.source].end_edge += 1
        else:
            arcs[0][i].source = -1
    for i in range(count):
        place = &network.places[i]
        place.first_edge, place.rule, place.nullable = total, -1, nullable[i]
        total += place.end_edge
        place.end_edge = place.first_edge
    network.edges.resize(total)
    for arc in arcs[0]:
        if arc.source >= 0:
            network.edges[network.places[arc.source].end_edge] = Edge(arc.symbol, arc.target)
            network.places[arc.source].end_edge += 1
    for i in range(count):
        place = &network.places[i]
        if place.end_edge - place.first_edge > 1:
            sort(network.edges.begin() + place.first_edge, network.edges.begin() + place.end_edge, is_before)
        place.first_terminal = place.first_edge
        while place.first_terminal < place.end_edge and network.edges[place.first_terminal].symbol < 0:
            place.first_terminal += 1
    find_rules(network)
    find_tails(network, arcs, &users)
    return True


cdef int find_rules(Network network) except -1:
    cdef vector[int] pending = vector[int](1, 0)
    cdef Place place
    cdef Edge edge
    cdef int i
    network.places[0].rule = 0
    network.rules.push_back(0)
    while not pending.empty():
        place = network.places[pending.back()]
        pending.pop_back()
        for i in range(place.first_edge, place.end_edge):
            edge = network.edges[i]
            if network.places[edge.target].rule < 0:
                network.places[edge.target].rule = place.rule
                pending.push_back(edge.target)
            if edge.symbol < SKIP and network.places[-2 - edge.symbol].rule < 0:
                network.places[-2 - edge.symbol].rule = -2 - edge.symbol
                network.rules.push_back(-2 - edge.symbol)
                pending.push_back(-2 - edge.symbol)
    return 0


cdef int find_tails(Network network, vector[Arc]* arcs, Graph* users) except -1:
    cdef vector[int] pending
    cdef Place* place
    cdef Arc arc
    cdef int rule, link
    for rule in network.rules:
        pending.push_back(rule + 1)
    while not pending.empty():
        network.places[pending.back()].tail = True
        link = users.heads[pending.back()]
        pending.pop_back()
        while link >= 0:
            arc, link = arcs[0][users.values[link]], users.links[link]
            if arc.source >= 0 and arc.symbol == SKIP:
                place = &network.places[arc.source]
                if place.end_edge - place.first_edge == 1:
                    pending.push_back(arc.source)
    return 0


cdef inline bint absorb(ByteSet* into, const ByteSet* more) noexcept nogil:
    cdef ByteSet before = into[0]
    add_bytes(into, more)
    return memcmp(&before, into, sizeof(ByteSet)) != 0


cdef int find_follow(Network network) except -1:
    """Node `2 * state` is what the rest of the rule starts with, and the next node adds what may follow the rule."""
    cdef int count = network.places.size(), state, i, node, link
    cdef vector[ByteSet] sets = vector[ByteSet](2 * count)
    cdef vector[int] pending
    cdef Graph flows
    cdef Place place
    cdef Edge edge
    cdef Terminal* terminal
    flows.heads.assign(2 * count, -1)
    for state in range(count):
        place = network.places[state]
        if place.rule < 0 or is_end(network, state):
            continue
        connect(&flows, 2 * state, 2 * state + 1)
        if place.nullable:
            connect(&flows, 2 * place.rule + 3, 2 * state + 1)
        for i in range(place.first_edge, place.first_terminal):
            edge = network.edges[i]
            if edge.symbol < SKIP:
                connect(&flows, 2 * (-2 - edge.symbol), 2 * state)
                connect(&flows, 2 * edge.target + 1, 2 * (-2 - edge.symbol) + 3)
            if edge.symbol == SKIP or network.places[-2 - edge.symbol].nullable:
                connect(&flows, 2 * edge.target, 2 * state)
        for i in range(place.first_terminal, place.end_edge):
            terminal = &network.terminals[network.terminals[network.edges[i].symbol].leader]
            add_bytes(&sets[2 * state], &terminal.starts)
        if place.first_terminal < place.end_edge:
            pending.push_back(2 * state)
    while not pending.empty():
        node = pending.back()
        pending.pop_back()
        link = flows.heads[node]
        while link >= 0:
            if absorb(&sets[flows.values[link]], &sets[node]):
                pending.push_back(flows.values[link])
            link = flows.links[link]
    for state in range(count):
        place = network.places[state]
        for i in range(place.first_terminal, place.end_edge if place.rule >= 0 else 0):
            edge = network.edges[i]
            terminal = &network.terminals[network.terminals[edge.symbol].leader]
            add_bytes(&terminal.follow, &sets[2 * edge.target + 1])
    return 0
