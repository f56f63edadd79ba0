"""Derivatives: for each range of code points, what an expression has left to match after it.

`derive` cuts the code points into ranges that the expression cannot tell apart, and tries one from each.

A lookahead reads a character without consuming it, so each expression has two derivatives: `consume`, where it
takes the character, and `pass_by`, where it matches nothing and only its lookaheads move on. What `pass_by` leaves is
a *guard*: NOTHING if the expression cannot be empty here, EMPTY if it simply can, or else the lookaheads still open.
"""

from libc.stdint cimport uint64_t
from libcpp.algorithm cimport lower_bound, sort, unique
from libcpp.unordered_map cimport unordered_map
from libcpp.unordered_set cimport unordered_set
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.grammar.counts cimport merge_counts
from oc_backend.grammar.expressions cimport (
    AHEAD, AT, BOTH, CHARS, EITHER, EMPTY, FIRST_SURROGATE, GREEDY, LAST_CHAR, LAST_SURROGATE, NEGATE, NEWLINE, NOTHING,
    OTHER, REPEAT, SEALED, SEQUENCE, STATE, STEPS, WORD, Arc, Op, arc_count, arc_of, before_of, body_of, first_factor,
    has_char, head_of, least_of, member_count, member_of, most_of, op_of, other_factors, progression_of,
    range_count, range_of, tail_of,
)
from oc_backend.grammar.facts cimport ANYWHERE, Move
from oc_backend.grammar.progressions cimport Progression, take_character
from oc_backend.support.arena cimport allocate, keep
from oc_backend.support.integers cimport UNBOUNDED, mix
from oc_backend.support.interner cimport Interner, intern

from oc_backend.errors import LimitError

cdef enum:
    MOST_WORK = 1_500_000  # for one node, about 20 ms; a failure is never stored, so it repeats warm or cold
    MANY_WORDS = 4
    MANY_MEMBERS = 64  # A larger union is indexed by first character.
    FEW_CHARS = 4  # as the cases of a letter are
    ANY_FIRST = -1  # as a first character: the member may start with many

ctypedef pair[int, int] Entry  # a first character, and a member of a union that may start with it


cdef struct Trial:
    # One character being tried on a node.
    int code
    int before  # the `Before` of its position
    int work  # spent on this node so far, over all characters
    unordered_map[int, vector[Entry]]* indexes  # of the large unions met so far, each sorted


# A code point where a set starts or has just stopped, and that set's *signature*: a hash of it. The XOR of the
# signatures of all cuts up to a code point stands for the sets that hold that code point.
ctypedef pair[int, uint64_t] Cut


cdef int spend(Trial* trial) except -1 nogil:
    trial.work += 1
    if trial.work > MOST_WORK:
        raise LimitError("one step of a pattern is too costly", hint="Nest fewer counted or optional repeats")
    return 0


cdef int before_next(int code) noexcept nogil:
    """The `Before` of the position that follows this character."""
    if c"a" <= code <= c"z" or c"A" <= code <= c"Z" or c"0" <= code <= c"9" or code == c"_":
        return WORD
    return NEWLINE if code == c"\n" else OTHER


cdef inline int one_fewer(int most) noexcept nogil:
    return most if most == UNBOUNDED else most - 1


cdef inline bint plainly_refuses(Expressions store, int node, int code) noexcept nogil:
    cdef int first = first_factor(store, node)
    return op_of(store, first) == CHARS and not has_char(store, first, code)


cdef inline bint is_word_list(Expressions store, int union_) noexcept nogil:
    """Whether a union is best kept whole: it is large, and is used up before its terms could multiply."""
    cdef const Facts* facts = store.facts[union_]
    if facts.opaque or facts.counted or facts.longest == UNBOUNDED:
        return False
    return member_count(store, union_) >= MANY_WORDS


cdef int push_terms(Expressions store, int guard, int heads, int tail, Trial* trial) except -1 nogil:
    """Push `guard head tail` for each alternative of `heads`, so that equal terms meet in one union."""
    cdef int i
    if op_of(store, heads) != EITHER or is_word_list(store, heads):
        store.stack.push_back(store.sequence(guard, store.sequence(heads, tail)))
        return 0
    for i in range(member_count(store, heads)):
        spend(trial)
        store.stack.push_back(store.sequence(guard, store.sequence(member_of(store, heads, i), tail)))
    return 0


cdef int consume(Expressions store, int node, Trial* trial) except -1 nogil:
    """What is left of the node once it has taken the character."""
    cdef Op op = op_of(store, node)
    cdef int left, i
    cdef size_t base = store.stack.size()
    cdef Progression rest
    spend(trial)
    if op == CHARS:
        return EMPTY if has_char(store, node, trial.code) else NOTHING
    if op == SEQUENCE:
        return consume_sequence(store, node, trial)
    if op == REPEAT:
        return consume_repeat(store, node, trial)
    if op == EITHER and member_count(store, node) > MANY_MEMBERS:
        return consume_indexed(store, node, trial)
    if op == EITHER or op == BOTH:
        for i in range(member_count(store, node)):
            if op == EITHER and plainly_refuses(store, member_of(store, node, i), trial.code):
                spend(trial)
                continue
            left = consume(store, member_of(store, node, i), trial)
            store.stack.push_back(left)
        return store.gather(op, base)
    if op == NEGATE:
        return store.negate(consume(store, body_of(store, node), trial))
    if op == STATE:
        return consume_state(store, node, trial)
    if op == GREEDY:
        return store.greedy(consume(store, body_of(store, node), trial))
    if op == SEALED:
        return store.sealed(consume_whole(store, body_of(store, node), trial))
    if op == STEPS:
        rest = progression_of(store, node)
        return store.progression(&rest) if take_character(&rest, trial.code) else NOTHING
    return NOTHING  # EMPTY and the assertions take no character.


cdef int index_members(Expressions store, int union_, vector[Entry]* index) except -1 nogil:
    cdef int member, first, i, j
    cdef bint is_listed
    for i in range(member_count(store, union_)):
        member = member_of(store, union_, i)
        first = first_factor(store, member)
        is_listed = op_of(store, first) == CHARS and range_count(store, first) <= FEW_CHARS
        for j in range(range_count(store, first) if is_listed else 0):
            is_listed &= range_of(store, first, j).first == range_of(store, first, j).last
        for j in range(range_count(store, first) if is_listed else 1):
            index.push_back(Entry(range_of(store, first, j).first if is_listed else ANY_FIRST, member))
    sort(index.begin(), index.end())
    return 0


cdef int consume_indexed(Expressions store, int union_, Trial* trial) except -1 nogil:
    """Words in a script of thousands of characters would otherwise each be tried on every one of those."""
    cdef vector[Entry]* index = &trial.indexes[0][union_]
    cdef size_t base = store.stack.size(), at
    cdef int[2] codes = [ANY_FIRST, trial.code]
    cdef int code, left
    if index.empty():
        index_members(store, union_, index)
    for code in codes:
        at = lower_bound(index.begin(), index.end(), Entry(code, NOTHING)) - index.begin()
        while at < index.size() and index[0][at].first == code:
            left = consume(store, index[0][at].second, trial)
            store.stack.push_back(left)
            at += 1
    return store.gather(EITHER, base)


cdef int consume_whole(Expressions store, int node, Trial* trial) except -1 nogil:
    """As `consume`, for a node that is a text of its own, and so carries what lies before it if it looks back."""
    cdef int outer = trial.before
    if op_of(store, node) == AT:
        trial.before, node = before_of(store, node), body_of(store, node)
    node = merge_counts(store, consume(store, node, trial), &trial.work)
    trial.before = outer
    return store.at(before_next(trial.code), node)


cdef int list_leading_arcs(Expressions store, int state, vector[Arc]* arcs, Trial* trial) except -1 nogil:
    """The arcs that may take the next character: the state's own, and those after arcs that may be empty."""
    cdef unordered_set[int] seen
    cdef vector[int] pending = vector[int](1, state)
    cdef Arc arc
    cdef int i
    while not pending.empty():
        state = pending.back()
        pending.pop_back()
        for i in range(arc_count(store, state)):
            spend(trial)
            arc = arc_of(store, state, i)
            arcs.push_back(arc)
            if store.facts[arc.label].nullable and arc.target != EMPTY and seen.insert(arc.target).second:
                pending.push_back(arc.target)
    return 0


cdef int consume_state(Expressions store, int state, Trial* trial) except -1 nogil:
    cdef size_t base = store.stack.size()
    cdef vector[Arc] arcs
    cdef Arc arc
    list_leading_arcs(store, state, &arcs, trial)
    for arc in arcs:
        if not plainly_refuses(store, arc.label, trial.code):
            push_terms(store, EMPTY, consume(store, arc.label, trial), arc.target, trial)
    return store.gather(EITHER, base)


cdef inline int consume_sequence(Expressions store, int node, Trial* trial) except -1 nogil:
    """Any factor may take the character, if all before it pass by."""
    cdef size_t base = store.stack.size()
    cdef int guard = EMPTY, head
    while guard != NOTHING and op_of(store, node) == SEQUENCE:
        head, node = head_of(store, node), tail_of(store, node)
        push_terms(store, guard, consume(store, head, trial), node, trial)
        guard = store.sequence(guard, pass_by(store, head, trial))
    if guard != NOTHING:
        push_terms(store, guard, consume(store, node, trial), EMPTY, trial)
    return store.gather(EITHER, base)


cdef inline int consume_repeat(Expressions store, int node, Trial* trial) except -1 nogil:
    """One round takes the character, and the other rounds follow it."""
    cdef size_t base = store.stack.size()
    cdef int body = body_of(store, node), least = least_of(store, node), most = most_of(store, node), guard
    cdef int this_round = consume(store, body, trial)
    if this_round == NOTHING:
        return NOTHING
    push_terms(store, EMPTY, this_round, store.repeat(body, max(least - 1, 0), one_fewer(most)), trial)
    if least > 1:  # Rounds that match nothing here can make up the count, and use up at least one more.
        guard = pass_by(store, body, trial)
        push_terms(store, guard, this_round, store.repeat(body, 0, one_fewer(one_fewer(most))), trial)
    return store.gather(EITHER, base)


cdef int pass_by(Expressions store, int node, Trial* trial) except -1 nogil:
    """The guard under which the node matches the empty text just before the character."""
    cdef Op op = op_of(store, node)
    cdef int guard = EMPTY, i
    cdef size_t base = store.stack.size()
    # A lookahead inside BOTH or NEGATE runs to the end of the text (see `expr.both`), so it is never passed by.
    if not store.facts[node].looks_ahead or op == BOTH or op == NEGATE:
        return EMPTY if store.facts[node].nullable & trial.before else NOTHING
    spend(trial)
    if op == AHEAD:
        return store.ahead(consume(store, body_of(store, node), trial))
    if op == GREEDY:
        if not store.facts[node].nullable:
            return NOTHING
        return EMPTY if consume(store, body_of(store, node), trial) == NOTHING else NOTHING
    if op == REPEAT:
        return pass_by(store, body_of(store, node), trial) if least_of(store, node) else EMPTY
    if op == EITHER:
        for i in range(member_count(store, node)):
            guard = pass_by(store, member_of(store, node, i), trial)
            store.stack.push_back(guard)
        return store.gather(EITHER, base)
    while guard != NOTHING and op_of(store, node) == SEQUENCE:
        guard = store.sequence(guard, pass_by(store, head_of(store, node), trial))
        node = tail_of(store, node)
    return NOTHING if guard == NOTHING else store.sequence(guard, pass_by(store, node, trial))


cdef int leading_sets(Expressions store, int node, vector[int]* found, Trial* trial) except -1 nogil:
    """Collect the CHARS and STEPS nodes that may test the next character, and the AT nodes that remember its kind."""
    cdef vector[Arc] arcs
    cdef Arc arc
    cdef Op op
    cdef int head, i
    spend(trial)
    while op_of(store, node) == SEQUENCE:
        head, node = head_of(store, node), tail_of(store, node)
        leading_sets(store, head, found, trial)
        if not store.facts[head].nullable and not store.facts[head].looks_ahead:
            return 0
    op = op_of(store, node)
    if op == CHARS or op == STEPS:
        found.push_back(node)
    elif op == EITHER or op == BOTH:
        for i in range(member_count(store, node)):
            leading_sets(store, member_of(store, node, i), found, trial)
    elif op == NEGATE or op == REPEAT or op == AHEAD or op == GREEDY or op == SEALED:
        leading_sets(store, body_of(store, node), found, trial)
    elif op == AT:
        found.push_back(node)
        leading_sets(store, body_of(store, node), found, trial)
    elif op == STATE:
        list_leading_arcs(store, node, &arcs, trial)
        for arc in arcs:
            leading_sets(store, arc.label, found, trial)
    return 0


cdef inline int add_cuts(vector[Cut]* cuts, int first, int last, uint64_t signature) except -1 nogil:
    cuts.push_back(Cut(first, signature))
    cuts.push_back(Cut(last + 1, signature))
    return 0


cdef int find_cuts(Expressions store, int node, vector[Cut]* cuts, Trial* trial) except -1 nogil:
    """List, in order, the code points at which the node's derivative may change."""
    cdef vector[int] sets
    cdef int member, code, i
    sets.reserve(MANY_MEMBERS)
    cuts.reserve(MANY_MEMBERS)
    leading_sets(store, node, &sets, trial)
    sort(sets.begin(), sets.end())
    sets.erase(unique(sets.begin(), sets.end()), sets.end())
    for member in sets:
        if op_of(store, member) == STEPS:  # The point and each digit are sets of their own.
            for code in range(c".", c"9" + 1):
                add_cuts(cuts, code, code, mix(member, code))
        elif op_of(store, member) == AT:  # So is each kind of `Before`.
            for code in range(0x80):
                if before_next(code) != OTHER:
                    add_cuts(cuts, code, code, mix(member, before_next(code)))
        else:
            for i in range(range_count(store, member)):
                add_cuts(cuts, range_of(store, member, i).first, range_of(store, member, i).last, mix(member, 0))
    add_cuts(cuts, 0, FIRST_SURROGATE - 1, 0)  # A negation has moves where no set does.
    add_cuts(cuts, LAST_SURROGATE + 1, LAST_CHAR, 0)
    sort(cuts.begin(), cuts.end())
    return 0


cdef int derive_by_first_set(Expressions store, int node, Facts* facts) except -1 nogil:
    """For a plain node that starts with a set, as the rest of a word does: each of its ranges leads to what follows."""
    cdef int chars = first_factor(store, node), count = range_count(store, chars), work = 0, i
    cdef int rest = merge_counts(store, other_factors(store, node), &work)
    cdef Move* moves = <Move*>allocate(&store.arena, count * sizeof(Move))
    for i in range(count):
        moves[i] = Move(range_of(store, chars, i).first, range_of(store, chars, i).last, rest)
    facts.moves, facts.move_count, facts.effort = moves, count, work + 1
    return 0


cdef Facts* derive(Expressions store, int node) except NULL nogil:
    """The node's facts with its moves filled in: sorted ranges, each to a node other than NOTHING."""
    cdef Facts* facts = store.facts[node]
    cdef vector[Cut] cuts
    cdef Interner signatures
    cdef vector[int] targets  # one for each
    cdef vector[Move] moves
    cdef unordered_map[int, vector[Entry]] indexes
    cdef Trial trial = Trial(code=0, before=ANYWHERE, work=0, indexes=&indexes)
    cdef Move move
    cdef uint64_t signature = 0
    cdef int number
    cdef size_t i
    if facts.moves:
        return facts
    store.stack.clear()  # An error may have left operands there.
    if not facts.opaque and op_of(store, first_factor(store, node)) == CHARS:
        derive_by_first_set(store, node, facts)
        return facts
    find_cuts(store, node, &cuts, &trial)
    targets.reserve(cuts.size())
    moves.reserve(cuts.size())
    for i in range(cuts.size() - 1):
        signature ^= cuts[i].second
        move.first, move.last = cuts[i].first, cuts[i + 1].first - 1
        if move.first > move.last or FIRST_SURROGATE <= move.first <= LAST_SURROGATE:
            continue
        number = intern(&signatures, <int*>&signature, sizeof(signature) // sizeof(int))
        if <size_t>number == targets.size():
            trial.code = move.first
            targets.push_back(consume_whole(store, node, &trial))
        move.target = targets[number]
        if not moves.empty() and moves.back().target == move.target and moves.back().last + 1 == move.first:
            moves.back().last = move.last
        elif move.target != NOTHING:
            moves.push_back(move)
    facts.moves = <Move*>keep(&store.arena, moves.data(), moves.size() * sizeof(Move))
    facts.move_count, facts.effort = moves.size(), trial.work
    return facts


cdef int heeds_what_follows(Expressions store, int node) except -1 nogil:
    """Whether a text that ends at this node could match or not by what comes after it."""
    cdef vector[Cut] cuts
    cdef unordered_map[int, vector[Entry]] indexes
    cdef Trial trial = Trial(code=0, before=ANYWHERE, work=0, indexes=&indexes)
    cdef int at_the_end = EMPTY if store.facts[node].nullable else NOTHING
    cdef size_t i
    if not store.facts[node].looks_ahead:
        return False
    find_cuts(store, node, &cuts, &trial)
    if op_of(store, node) == AT:
        trial.before, node = before_of(store, node), body_of(store, node)
    for i in range(cuts.size() - 1):
        trial.code = cuts[i].first
        if trial.code == cuts[i + 1].first or FIRST_SURROGATE <= trial.code <= LAST_SURROGATE:
            continue
        if pass_by(store, node, &trial) != at_the_end:
            return True
    return False
