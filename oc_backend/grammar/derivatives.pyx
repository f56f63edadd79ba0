"""Derivatives: for each range of code points, what an expression has left to match after it.

A lookahead reads a character without consuming it, so each expression has two derivatives: `consume`, where it
takes the character, and `pass_by`, where it matches nothing and only its lookaheads move on.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort, unique, upper_bound
from libcpp.unordered_map cimport unordered_map
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport (
    AFTER_POINT, AHEAD, ANYWHERE, AT, AT_NEWLINE, AT_OTHER, AT_POINT, AT_WORD, BEFORE_POINT, BOTH, CHARS, EITHER,
    EMPTY, LAST_CHAR, NEGATE, NOTHING, REPEAT, SEQUENCE, STEPS, Move, Progression,
)
from oc_backend.support.storage cimport UNBOUNDED, allocate, length_of, mix, sequence_of

from oc_backend.errors import LimitError

cdef extern from *:
    ctypedef unsigned long long wide "unsigned __int128"

cdef enum:
    MOST_WORK = 20_000_000  # for one state; a failure is never stored, so it repeats warm or cold


cdef struct Reading:
    int code
    int before
    int work


cdef inline int operand(Expressions store, int node, int index) noexcept nogil:
    return sequence_of(&store.nodes, node)[index]


cdef int spend(Reading* reading) except -1 nogil:
    reading.work += 1
    if reading.work > MOST_WORK:
        raise LimitError("one step of a pattern is too costly", hint="Nest fewer counted or optional repeats")
    return 0


cdef int kind_of(int code) noexcept nogil:
    if c"a" <= code <= c"z" or c"A" <= code <= c"Z" or c"0" <= code <= c"9" or code == c"_":
        return AT_WORD
    return AT_NEWLINE if code == c"\n" else AT_OTHER


cdef int push_joined(Expressions store, int guard, int heads, int tail, Reading* reading) except -1 nogil:
    """Push guard, head, tail for each alternative of `heads`, so that equal terms meet in one union."""
    cdef int i
    if operand(store, heads, 0) != EITHER:
        store.stack.push_back(store.sequence(guard, store.sequence(heads, tail)))
        return 0
    for i in range(1, length_of(&store.nodes, heads)):
        spend(reading)
        store.stack.push_back(store.sequence(guard, store.sequence(operand(store, heads, i), tail)))
    return 0


cdef int consume(Expressions store, int node, Reading* reading) except -1 nogil:
    cdef int* key = sequence_of(&store.nodes, node)
    cdef int op = key[0], length = length_of(&store.nodes, node), guard = EMPTY, i, part, heads, least, most
    cdef size_t base = store.stack.size()
    spend(reading)
    if op == CHARS:
        i = upper_bound(key + 1, key + length, reading.code) - key
        return EMPTY if i % 2 == 0 or (i > 1 and key[i - 1] == reading.code) else NOTHING
    if op == SEQUENCE:
        while guard != NOTHING and operand(store, node, 0) == SEQUENCE:
            part, node = operand(store, node, 1), operand(store, node, 2)
            push_joined(store, guard, consume(store, part, reading), node, reading)
            guard = store.sequence(guard, pass_by(store, part, reading))
        if guard != NOTHING:
            push_joined(store, guard, consume(store, node, reading), EMPTY, reading)
        return store.gather(EITHER, base)
    if op == EITHER or op == BOTH:
        for i in range(1, length):
            part = consume(store, operand(store, node, i), reading)
            store.stack.push_back(part)
        return store.gather(op, base)
    if op == NEGATE:
        return store.negate(consume(store, key[1], reading))
    if op == REPEAT:
        part, least, most = key[1], key[2], key[3] - (key[3] != UNBOUNDED)
        heads = consume(store, part, reading)
        if heads == NOTHING:
            return NOTHING
        push_joined(store, EMPTY, heads, store.repeat(part, max(least - 1, 0), most), reading)
        if least > 1:  # Rounds that match nothing here make up the count.
            guard = pass_by(store, part, reading)
            push_joined(store, guard, heads, store.repeat(part, 0, most - (most != UNBOUNDED)), reading)
        return store.gather(EITHER, base)
    if op == STEPS:
        return consume_digit(store, key, reading.code)
    return NOTHING


cdef int pass_by(Expressions store, int node, Reading* reading) except -1 nogil:
    cdef int op = operand(store, node, 0), guard = EMPTY, i
    cdef size_t base = store.stack.size()
    if not store.facts[node].looks_ahead or op == BOTH or op == NEGATE:
        return EMPTY if store.facts[node].nullable & reading.before else NOTHING
    spend(reading)
    if op == AHEAD:
        return store.ahead(consume(store, operand(store, node, 1), reading))
    if op == REPEAT:
        return pass_by(store, operand(store, node, 1), reading) if operand(store, node, 2) else EMPTY
    if op == EITHER:
        for i in range(1, length_of(&store.nodes, node)):
            guard = pass_by(store, operand(store, node, i), reading)
            store.stack.push_back(guard)
        return store.gather(EITHER, base)
    while guard != NOTHING and operand(store, node, 0) == SEQUENCE:
        guard = store.sequence(guard, pass_by(store, operand(store, node, 1), reading))
        node = operand(store, node, 2)
    return NOTHING if guard == NOTHING else store.sequence(guard, pass_by(store, node, reading))


cdef int consume_digit(Expressions store, const int* key, int code) except -1 nogil:
    cdef Progression rest
    cdef uint64_t unit = 1, low
    cdef wide first
    cdef int i, _
    memcpy(&rest, key, sizeof(rest))
    if rest.point == BEFORE_POINT and rest.digits == rest.scale:
        rest.point = AT_POINT
        return store.progression(&rest) if code == c"." else NOTHING
    if not c"0" <= code <= c"9":
        return NOTHING
    rest.digits -= 1
    rest.point = BEFORE_POINT if rest.point == BEFORE_POINT else AFTER_POINT
    for _ in range(rest.digits):
        unit *= 10
    low, first = unit * (code - c"0"), rest.first
    if first < low:
        first += (low - first + rest.step - 1) // rest.step * rest.step
    if first > rest.last or first - low >= unit:
        return NOTHING
    rest.first, rest.last = <uint64_t>(first - low), min(rest.last - low, unit - 1)
    for i in range(8):
        if rest.moduli[i]:
            rest.residues[i] = <uint64_t>((<wide>rest.residues[i] + low) % rest.moduli[i])
    return store.progression(&rest)


cdef int leading_sets(Expressions store, int node, vector[int]* found, Reading* reading) except -1 nogil:
    """Collect the nodes that test the next character."""
    cdef int* key = sequence_of(&store.nodes, node)
    cdef int i
    spend(reading)
    while key[0] == SEQUENCE:
        leading_sets(store, key[1], found, reading)
        if not store.facts[key[1]].nullable and not store.facts[key[1]].looks_ahead:
            return 0
        node = key[2]
        key = sequence_of(&store.nodes, node)
    if key[0] == CHARS or key[0] == STEPS:
        found.push_back(node)
    elif key[0] == EITHER or key[0] == BOTH:
        for i in range(1, length_of(&store.nodes, node)):
            leading_sets(store, key[i], found, reading)
    elif key[0] in (NEGATE, REPEAT, AHEAD):
        leading_sets(store, key[1], found, reading)
    return 0


cdef inline int add_cuts(vector[pair[int, uint64_t]]* cuts, int first, int last, uint64_t name) except -1 nogil:
    cuts.push_back(pair[int, uint64_t](first, name))
    cuts.push_back(pair[int, uint64_t](last + 1, name))
    return 0


cdef int find_cuts(Expressions store, int node, vector[pair[int, uint64_t]]* cuts, Reading* reading) except -1 nogil:
    """The code points where a set starts or stops. The XOR of the names so far tells which sets hold a range."""
    cdef vector[int] sets
    cdef int* key
    cdef int i, member
    leading_sets(store, node, &sets, reading)
    sort(sets.begin(), sets.end())
    sets.erase(unique(sets.begin(), sets.end()), sets.end())
    for member in sets:
        key = sequence_of(&store.nodes, member)
        if key[0] == STEPS:
            for i in range(c".", c"9" + 1):
                add_cuts(cuts, i, i, mix(member, i))
        else:
            for i in range(1, length_of(&store.nodes, member), 2):
                add_cuts(cuts, key[i], key[i + 1], mix(member, 0))
    if store.facts[node].looks_back:
        for i in range(128):
            if kind_of(i) != AT_OTHER:
                add_cuts(cuts, i, i, mix(-1, kind_of(i)))
    add_cuts(cuts, 0, 0xD7FF, 0)
    add_cuts(cuts, 0xE000, LAST_CHAR, 0)
    sort(cuts.begin(), cuts.end())
    return 0


cdef Facts* derive(Expressions store, int node) except NULL nogil:
    """The node's facts with its moves filled in: sorted ranges, each to a node that is not plainly empty."""
    cdef Facts* facts = store.facts[node]
    cdef vector[pair[int, uint64_t]] cuts
    cdef unordered_map[uint64_t, int] targets
    cdef vector[Move] moves
    cdef Reading reading = Reading(0, ANYWHERE, 0)
    cdef Move move
    cdef uint64_t name = 0
    cdef size_t i
    if facts.moves:
        return facts
    store.stack.clear()
    if operand(store, node, 0) == AT:
        reading.before, node = operand(store, node, 2), operand(store, node, 1)
    find_cuts(store, node, &cuts, &reading)
    for i in range(cuts.size() - 1):
        name ^= cuts[i].second
        move.first, move.last = cuts[i].first, cuts[i + 1].first - 1
        if move.first > move.last or 0xD800 <= move.first <= 0xDFFF:
            continue
        if targets.count(name):
            move.target = targets[name]
        else:
            reading.code = move.first
            move.target = store.at(kind_of(move.first), consume(store, node, &reading))
            targets[name] = move.target
        if not moves.empty() and moves.back().target == move.target and moves.back().last + 1 == move.first:
            moves.back().last = move.last
        elif move.target != NOTHING:
            moves.push_back(move)
    facts.moves = <Move*>allocate(&store.arena, moves.size() * sizeof(Move))
    facts.move_count, facts.effort = moves.size(), reading.work
    for i in range(moves.size()):
        facts.moves[i] = moves[i]
    return facts
