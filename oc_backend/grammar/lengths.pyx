"""Decides which states of a pattern can still end, and in how many code points.

A plain expression shows this in its syntax. An opaque one is explored until only plain nodes are left, and any that is
under two length bounds is explored whole. Every exploration counts all of its nodes, derived before or not, so it
meets the limit alike warm or cold.

An exploration lists its nodes, and the functions here speak of a node by its *place* in that list.
"""

from libc.stdint cimport int64_t, uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair

from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport NOTHING
from oc_backend.grammar.facts cimport VAST
from oc_backend.support.arena cimport allocate
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport Interner, intern, length_of, sequence_of

cdef enum:  # How much of each kind of work counts as one of `Limits.automaton_states`,
    SIZE_PER_STATE = 64  # moves, and words of keys
    EFFORT_PER_STATE = 256  # steps of deriving
    VISITS_PER_STATE = 2000  # places and moves visited while measuring lengths

cdef enum:  # and as one step of `Limits.compile_work`.
    SIZE_PER_STEP = 8
    EFFORT_PER_STEP = 32

cdef enum:
    DEAD = -1  # as a shortest length: there is no text
    PLACES_PER_WORD = 16  # in a layer, which is a set of places as bits

ctypedef vector[vector[int]] Sources  # for each place, the places that have a move to it


cdef int64_t most_states(limits) except -1 with gil:
    return limits.automaton_states


cdef int refuse(limits) except -1 with gil:
    advice = "Simplify the pattern, or do not combine it with others, lookaheads or both length bounds"
    raise limits.exceeded("automaton_states", hint=advice)


cdef inline int one_longer(int length) noexcept nogil:
    return length if length == UNBOUNDED else length + 1


cdef inline int enlist(Expressions store, int node, vector[int]* nodes) except -1 nogil:
    """Give the node a place, unless it has one. Its `index` may be left from an earlier exploration."""
    cdef Facts* facts = store.facts[node]
    if <size_t>facts.index >= nodes.size() or nodes[0][facts.index] != node:
        facts.index = nodes.size()
        nodes.push_back(node)
    return 0


cdef int explore(Expressions store, int root, bint whole, vector[int]* nodes, object limits) except -1 nogil:
    """List the nodes that `root` leads to, and set their `index`. Unless `whole`, stop at plain ones.

    Returns what that counts toward `compile_work`.
    """
    cdef size_t place = 0, most = most_states(limits)
    cdef int64_t size = 0, effort = 0
    cdef Facts* facts
    cdef int node, i
    nodes.clear()
    enlist(store, root, nodes)
    while place < nodes.size():
        node = nodes[0][place]
        place += 1
        if not whole and not store.facts[node].opaque:
            continue
        facts = derive(store, node)
        effort += facts.effort
        size += facts.move_count + length_of(&store.nodes, node)
        for i in range(facts.move_count):
            enlist(store, facts.moves[i].target, nodes)
        if nodes.size() > most or <size_t>max(size // SIZE_PER_STATE, effort // EFFORT_PER_STATE) > most:
            refuse(limits)
    return nodes.size() + max(size // SIZE_PER_STEP, effort // EFFORT_PER_STEP)


cdef int list_sources(Expressions store, vector[int]* nodes, bint whole, Sources* sources) except -1 nogil:
    """Reverse the moves that `explore` followed with the same `whole`. Each source is listed once."""
    cdef Facts* facts
    cdef vector[int]* listed
    cdef int place, i
    sources.resize(nodes.size())
    for place in range(<int>nodes.size()):
        facts = store.facts[nodes[0][place]]
        if not whole and not facts.opaque:
            continue
        for i in range(facts.move_count):
            listed = &sources[0][store.facts[facts.moves[i].target].index]
            if listed.empty() or listed.back() != place:
                listed.push_back(place)
    return 0


cdef int find_shortest(Expressions store, vector[int]* nodes, Sources* sources, vector[int]* shortest) except -1 nogil:
    """Dijkstra's search, backwards from the plain nodes and the nodes that may end."""
    cdef priority_queue[pair[int, int]] nearest  # of (-length, place), as the greatest comes first
    cdef Facts* facts
    cdef int place, source, length
    shortest.assign(nodes.size(), DEAD)
    for place in range(<int>nodes.size()):
        facts = store.facts[nodes[0][place]]
        if not facts.opaque:
            nearest.push(pair[int, int](-facts.shortest, place))
        elif facts.nullable:
            nearest.push(pair[int, int](0, place))
    while not nearest.empty():
        length, place = -nearest.top().first, nearest.top().second
        nearest.pop()
        if shortest[0][place] == DEAD:
            shortest[0][place] = length
            for source in sources[0][place]:
                nearest.push(pair[int, int](-one_longer(length), source))
    return 0


cdef int find_longest(
    Expressions store, vector[int]* nodes, Sources* sources, vector[int]* shortest, vector[int]* longest
) except -1 nogil:
    """Finish each live place after all of its live targets. One that is never finished leads to a cycle."""
    cdef vector[int] unfinished_targets = vector[int](nodes.size(), 0), ready
    cdef Facts* facts
    cdef int place, source
    longest.assign(nodes.size(), 0)
    for place in range(<int>nodes.size()):
        facts = store.facts[nodes[0][place]]
        if not facts.opaque:
            longest[0][place] = facts.longest
        if shortest[0][place] != DEAD:
            for source in sources[0][place]:
                unfinished_targets[source] += 1
    for place in range(<int>nodes.size()):
        if shortest[0][place] != DEAD and not unfinished_targets[place]:
            ready.push_back(place)
    while not ready.empty():
        place = ready.back()
        ready.pop_back()
        for source in sources[0][place]:
            longest[0][source] = max(longest[0][source], one_longer(longest[0][place]))
            unfinished_targets[source] -= 1
            if not unfinished_targets[source]:
                ready.push_back(source)
    for place in range(<int>nodes.size()):
        if unfinished_targets[place]:
            longest[0][place] = UNBOUNDED
    return 0


cdef int find_bounds(Expressions store, vector[int]* nodes) except -1 nogil:
    """Set `live`, `shortest`, `longest` and `room` of the opaque nodes."""
    cdef Sources sources
    cdef vector[int] shortest, longest
    cdef Facts* facts
    cdef size_t place
    list_sources(store, nodes, False, &sources)
    find_shortest(store, nodes, &sources, &shortest)
    find_longest(store, nodes, &sources, &shortest, &longest)
    for place in range(nodes.size()):
        facts = store.facts[nodes[0][place]]
        if facts.opaque and shortest[place] != DEAD and not facts.live:
            facts.shortest, facts.longest = shortest[place], longest[place]
            facts.room = VAST if facts.longest == UNBOUNDED else 0
            facts.live = True
    return 0


cdef inline bint in_layer(const int* layer, unsigned int place) noexcept nogil:
    return layer[place // PLACES_PER_WORD] >> (place % PLACES_PER_WORD) & 1


cdef inline void add_to_layer(int* layer, unsigned int place) noexcept nogil:
    layer[place // PLACES_PER_WORD] |= 1 << (place % PLACES_PER_WORD)


cdef int find_layers(Expressions store, vector[int]* nodes, Interner* layers, object limits) except -1 nogil:
    """Layer k holds the places with a text of exactly k code points.

    Each follows from the one before, so they must come round. Returns the number of the layer that comes again.
    """
    cdef Sources sources
    cdef vector[int] layer = vector[int](nodes.size() // PLACES_PER_WORD + 1, 0)
    cdef int64_t visits = 0, most = most_states(limits)
    cdef int place, source, number, count = 0
    cdef const int* previous
    list_sources(store, nodes, True, &sources)
    for place in range(<int>nodes.size()):
        if store.facts[nodes[0][place]].nullable:
            add_to_layer(layer.data(), place)
    while True:
        number = intern(layers, layer.data(), layer.size())
        if number < count:
            return number
        count += 1
        previous = sequence_of(layers, number)
        layer.assign(layer.size(), 0)
        visits += nodes.size()
        for place in range(<int>nodes.size()):
            if in_layer(previous, place):
                visits += sources[place].size()
                for source in sources[place]:
                    add_to_layer(layer.data(), source)
        if visits // VISITS_PER_STATE > most:
            refuse(limits)


cdef int find_lengths(Expressions store, vector[int]* nodes, object limits) except -1 nogil:
    """Set `lengths`, `known` and `period` of the live nodes, and `gapless` where it turns out to hold."""
    cdef Interner layers
    cdef int cycle_start = find_layers(store, nodes, &layers, limits)
    cdef int known = layers.ends.size(), place, length, count
    cdef bint cycle_is_covered
    cdef uint8_t* lengths
    cdef Facts* facts
    for place in range(<int>nodes.size()):
        facts = store.facts[nodes[0][place]]
        if facts.lengths or not facts.live:
            continue
        lengths, count = <uint8_t*>allocate(&store.arena, known), 0
        for length in range(known):
            lengths[length] = in_layer(sequence_of(&layers, length), place)
            count += lengths[length]
        facts.known, facts.period, facts.lengths = known, known - cycle_start, lengths
        cycle_is_covered = facts.longest != UNBOUNDED or facts.shortest <= cycle_start
        if cycle_is_covered and count == min(facts.longest, known - 1) - facts.shortest + 1:
            facts.gapless = True
    return 0


cdef int settle(Expressions store, int root, int* least, int* most, int* work, object limits) except -1 nogil:
    """Make `fits` answer for all that `root` leads to, and drop the length bounds that say nothing.

    Returns `root`, or NOTHING if it has no text within the bounds. `work` is set to what that counts toward
    `compile_work`.
    """
    cdef vector[int] nodes
    cdef Facts* facts = store.facts[root]
    work[0] = 0
    if facts.opaque:
        work[0] += explore(store, root, False, &nodes, limits)
        find_bounds(store, &nodes)
    if not facts.live or least[0] > most[0] or most[0] < facts.shortest or least[0] > facts.longest:
        return NOTHING
    if least[0] <= facts.shortest:
        least[0] = 0
    if most[0] >= facts.longest:
        most[0] = UNBOUNDED
    if least[0] and most[0] != UNBOUNDED:  # Under one bound, `shortest` or `longest` is enough.
        work[0] += explore(store, root, True, &nodes, limits)
        if not facts.lengths:
            find_lengths(store, &nodes, limits)
    return root if fits(facts, least[0], most[0]) else NOTHING
