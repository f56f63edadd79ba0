"""Keeps the derivatives of counted repeats small and few.

A derivative is a union of *terms*, each a sequence of *factors*. Where a text can be split into rounds in many ways, as
by `(\\w+ ?){1,500}`, there is a term for every count that it may have reached, and these differ in nothing else.
"""

from libc.stdint cimport int64_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport (
    BOTH, EITHER, EMPTY, NEGATE, NOTHING, REPEAT, Op, body_of, first_factor, least_of, member_count, member_of, most_of,
    op_of, other_factors, pop,
)
from oc_backend.support.integers cimport UNBOUNDED

cdef enum:
    MOST_COMPARED = 64  # Each term is compared with this many before it, so that the work stays linear.

ctypedef pair[uint64_t, int] ShapedTerm
ctypedef pair[vector[int], int] CountedTerm


cdef int with_counts(Expressions store, int term, int place, int least, int most) except -1 nogil:
    """The term with other counts for the repeat that is its factor number `place`."""
    cdef size_t base = store.stack.size()
    cdef int repeat, _
    for _ in range(place):
        store.stack.push_back(first_factor(store, term))
        term = other_factors(store, term)
    repeat = store.repeat(body_of(store, first_factor(store, term)), least, most)
    term = store.sequence(repeat, other_factors(store, term))
    while store.stack.size() > base:
        term = store.sequence(pop(store), term)
    return term


cdef int joined(Expressions store, int first, int second, int* work) except -1 nogil:
    """One term for the union of two, or NOTHING.

    There is one if they differ only in counts, and either one has all the other's counts, or they differ in a single
    repeat, whose counts together leave no gap.
    """
    cdef int ours = first, theirs = second, place = 0, differing = 0, differing_place = 0, one, other
    cdef int least = 0, most = 0
    cdef bint first_covers = True, second_covers = True, has_gap = False
    while ours != theirs:
        work[0] += 1
        one, other = first_factor(store, ours), first_factor(store, theirs)
        if one != other:
            if op_of(store, one) != REPEAT or op_of(store, other) != REPEAT:
                return NOTHING
            if body_of(store, one) != body_of(store, other):
                return NOTHING
            least = min(least_of(store, one), least_of(store, other))
            most = max(most_of(store, one), most_of(store, other))
            first_covers &= least_of(store, one) == least and most_of(store, one) == most
            second_covers &= least_of(store, other) == least and most_of(store, other) == most
            has_gap = max(least_of(store, one), least_of(store, other)) > (
                <int64_t>min(most_of(store, one), most_of(store, other)) + 1
            )
            differing, differing_place = differing + 1, place
        ours, theirs, place = other_factors(store, ours), other_factors(store, theirs), place + 1
    if first_covers or second_covers:
        return first if first_covers else second
    return with_counts(store, first, differing_place, least, most) if differing == 1 and not has_gap else NOTHING


cdef int push_merged(Expressions store, const ShapedTerm* terms, size_t count, int* work) except -1 nogil:
    """Push terms of one shape, as few as may be. They are taken in the order of their counts, not of their nodes,
    so that the result does not depend on what else the store holds.
    """
    cdef vector[CountedTerm] ordered = vector[CountedTerm](count)
    cdef size_t base = store.stack.size(), i, kept
    cdef int term, factor, both
    for i in range(count):
        ordered[i].second = term = terms[i].second
        while term != EMPTY:
            factor, term = first_factor(store, term), other_factors(store, term)
            work[0] += 1
            if op_of(store, factor) == REPEAT:
                ordered[i].first.push_back(least_of(store, factor))
                ordered[i].first.push_back(-most_of(store, factor))
    sort(ordered.begin(), ordered.end())
    for i in range(count):
        term, kept = ordered[i].second, store.stack.size()
        while kept > base and store.stack.size() - kept < MOST_COMPARED:
            kept -= 1
            both = joined(store, store.stack[kept], term, work)
            if both != NOTHING:
                term = both
                store.stack.erase(store.stack.begin() + kept)
        store.stack.push_back(term)
    return 0


cdef int merge_terms(Expressions store, int node, int* work) except -1 nogil:
    cdef vector[ShapedTerm] terms
    cdef size_t base = store.stack.size(), first = 0, end
    cdef int term, i
    for i in range(member_count(store, node)):
        term = member_of(store, node, i)
        terms.push_back(ShapedTerm(store.facts[term].shape, term))
    sort(terms.begin(), terms.end())
    for end in range(1, terms.size() + 1):
        if end < terms.size() and terms[end].first == terms[first].first:
            continue
        if end == first + 1:
            store.stack.push_back(terms[first].second)
        else:
            push_merged(store, &terms[first], end - first, work)
        first = end
    return store.gather(EITHER, base)


cdef int merge_counts(Expressions store, int node, int* work) except -1 nogil:
    """An equal node in which terms that differ only in their counts are one. What that takes is added to `work`."""
    cdef Op op = op_of(store, node)
    cdef size_t base = store.stack.size()
    cdef int member, i
    if not store.facts[node].counted:
        return node
    if op == EITHER:
        return merge_terms(store, node, work)
    if op == NEGATE:
        return store.negate(merge_counts(store, body_of(store, node), work))
    if op != BOTH:
        return node
    for i in range(member_count(store, node)):
        member = merge_counts(store, member_of(store, node, i), work)
        store.stack.push_back(member)
    return store.gather(BOTH, base)


cdef int clamp_counts(Expressions store, int node, int count) except -1 nogil:
    """A node that fewer than `count` code points cannot tell from this one: its factors' larger counts are dropped.

    So the many states of a long repeat can share one table. Only a plain node is changed.
    """
    cdef size_t base = store.stack.size()
    cdef int part, work = 0, i
    if store.facts[node].opaque or not store.facts[node].counted:
        return node
    if op_of(store, node) == EITHER:
        for i in range(member_count(store, node)):
            part = clamp_counts(store, member_of(store, node, i), count)
            store.stack.push_back(part)
        return merge_counts(store, store.gather(EITHER, base), &work)
    while store.facts[node].counted:
        part, node = first_factor(store, node), other_factors(store, node)
        if op_of(store, part) == REPEAT and most_of(store, part) > count:
            part = store.repeat(body_of(store, part), min(least_of(store, part), count), UNBOUNDED)
        store.stack.push_back(part)
    while store.stack.size() > base:
        node = store.sequence(pop(store), node)
    return node
