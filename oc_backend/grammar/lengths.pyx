"""Decides which states of a pattern can still end, and in how many code points.

A plain expression shows this in its syntax. One with intersection, negation or assertions, or under two length
bounds, is explored whole. Every exploration counts all of its states, so it meets the limit alike warm or cold.
"""

from libc.stdint cimport int64_t, uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair

from oc_backend.grammar.derivatives cimport derive
from oc_backend.grammar.expressions cimport NOTHING, VAST
from oc_backend.support.storage cimport UNBOUNDED, Interner, allocate, intern, sequence_of


cdef int64_t most_states(limits) except -1 with gil:
    return limits.automaton_states


cdef int refuse(limits) except -1 with gil:
    advice = "Simplify the pattern, or do not combine it with others, lookaheads or both length bounds"
    raise limits.exceeded("automaton_states", hint=advice)


cdef int explore(Expressions store, int root, bint whole, vector[int]* nodes, object limits) except -1 nogil:
    """List the nodes that `root` leads to, and set their `index`. Unless `whole`, stop at plain ones.

    Returns the work done.
    """
    cdef size_t at = 0, most = most_states(limits)
    cdef int64_t work = 0, effort = 0
    cdef Facts* facts
    cdef Facts* target
    cdef int i
    nodes.assign(1, root)
    store.facts[root].index = 0
    while at < nodes.size():
        if whole or store.facts[nodes[0][at]].opaque:
            facts = derive(store, nodes[0][at])
            effort += facts.effort
            work += facts.move_count + store.nodes.ends[nodes[0][at]] - (
                sequence_of(&store.nodes, nodes[0][at]) - store.nodes.data.data()
            )
            for i in range(facts.move_count):
                target = store.facts[facts.moves[i].target]
                if <size_t>target.index >= nodes.size() or nodes[0][target.index] != facts.moves[i].target:
                    target.index = nodes.size()
                    nodes.push_back(facts.moves[i].target)
            if nodes.size() > most or <size_t>max(work // 64, effort // 256) > most:
                refuse(limits)
        at += 1
    return nodes.size() + max(work // 8, effort // 32)


cdef int list_sources(Expressions store, vector[int]* nodes, bint whole, vector[vector[int]]* sources) except -1 nogil:
    cdef Facts* facts
    cdef int at, i, target
    sources.resize(nodes.size())
    for at in range(<int>nodes.size()):
        facts = store.facts[nodes[0][at]]
        for i in range(facts.move_count if whole or facts.opaque else 0):
            target = store.facts[facts.moves[i].target].index
            if sources[0][target].empty() or sources[0][target].back() != at:
                sources[0][target].push_back(at)
    return 0


cdef int find_bounds(Expressions store, vector[int]* nodes) except -1 nogil:
    """Set `live`, `shortest` and `longest` of the opaque nodes."""
    cdef vector[vector[int]] sources
    cdef vector[int] shortest = vector[int](nodes.size(), -1), longest = vector[int](nodes.size(), 0)
    cdef vector[int] waiting = vector[int](nodes.size(), 0), ready
    cdef priority_queue[pair[int, int]] nearest
    cdef Facts* facts
    cdef int at, source, length
    list_sources(store, nodes, False, &sources)
    for at in range(<int>nodes.size()):
        facts = store.facts[nodes[0][at]]
        if not facts.opaque:
            nearest.push(pair[int, int](-facts.shortest, at))
            longest[at] = facts.longest
        elif facts.nullable:
            nearest.push(pair[int, int](0, at))
    while not nearest.empty():
        length, at = -nearest.top().first, nearest.top().second
        nearest.pop()
        if shortest[at] < 0:
            shortest[at] = length
            for source in sources[at]:
                waiting[source] += 1
                nearest.push(pair[int, int](-length - (length != UNBOUNDED), source))
    for at in range(<int>nodes.size()):
        if shortest[at] >= 0 and not waiting[at]:
            ready.push_back(at)
    while not ready.empty():  # What this never reaches leads to a cycle.
        at = ready.back()
        ready.pop_back()
        for source in sources[at]:
            longest[source] = max(longest[source], longest[at] + (longest[at] != UNBOUNDED))
            waiting[source] -= 1
            if not waiting[source]:
                ready.push_back(source)
    for at in range(<int>nodes.size()):
        facts = store.facts[nodes[0][at]]
        if facts.opaque and shortest[at] >= 0 and not facts.live:
            facts.shortest, facts.longest = shortest[at], UNBOUNDED if waiting[at] else longest[at]
            facts.room = VAST if facts.longest == UNBOUNDED else 0
            facts.live = True
    return 0


cdef int find_lengths(Expressions store, vector[int]* nodes, object limits) except -1 nogil:
    """Set `lengths`. Layer k holds the nodes that end in exactly k steps, and the layers must come round."""
    cdef vector[vector[int]] sources
    cdef Interner layers
    cdef vector[int] layer = vector[int](nodes.size() // 16 + 1, 0)
    cdef int at, source, known = 0, again, length, count
    cdef int64_t work = 0, most = most_states(limits)
    cdef int* last
    cdef uint8_t* lengths
    cdef Facts* facts
    list_sources(store, nodes, True, &sources)
    for at in range(<int>nodes.size()):
        layer[at >> 4] |= (store.facts[nodes[0][at]].nullable != 0) << (at & 15)
    while True:
        again = intern(&layers, layer.data(), layer.size())
        if again < known:
            break
        last = sequence_of(&layers, known)
        known += 1
        layer.assign(layer.size(), 0)
        for at in range(<int>nodes.size()):
            work += 1
            if last[at >> 4] >> (at & 15) & 1:
                work += sources[at].size()
                for source in sources[at]:
                    layer[source >> 4] |= 1 << (source & 15)
        if work // 2000 > most:
            refuse(limits)
    for at in range(<int>nodes.size()):
        facts = store.facts[nodes[0][at]]
        if facts.lengths or not facts.live:
            continue
        lengths, count = <uint8_t*>allocate(&store.arena, known), 0
        for length in range(known):
            lengths[length] = sequence_of(&layers, length)[at >> 4] >> (at & 15) & 1
            count += lengths[length]
        facts.known, facts.period, facts.lengths = known, known - again, lengths
        if count == min(facts.longest, known - 1) - facts.shortest + 1 and (
            facts.longest != UNBOUNDED or facts.shortest <= again
        ):
            facts.gapless = True
    return 0


cdef int settle(Expressions store, int root, int* least, int* most, int* work, object limits) except -1 nogil:
    """Make `fits` answer for all that `root` leads to, and drop the bounds that say nothing. NOTHING if empty.

    `work` is set to what that counts toward `compile_work`.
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
    if least[0] and most[0] != UNBOUNDED:
        work[0] += explore(store, root, True, &nodes, limits)
        if not facts.lengths:
            find_lengths(store, &nodes, limits)
    return root if fits(facts, least[0], most[0]) else NOTHING
