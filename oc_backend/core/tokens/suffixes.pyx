"""Every run of consecutive chunks of a text, as a suffix array.

A range of the suffixes and a depth is a state of the text's suffix automaton, so that is never built. It would take
seven times the memory. The array is sorted in linear time by induction (Nong, Zhang and Chan's SA-IS), so a text that
repeats itself costs no more than another.
"""

cimport cython

from oc_backend.core.tokens.utf8 cimport is_continuation
from oc_backend.core.tokens.words cimport spell

ctypedef fused Symbol:
    uint16_t
    int

cdef enum:
    UNSET = -1


cdef inline bint is_valley(const uint8_t* rises, int at) noexcept nogil:
    """A suffix *rises* if it is less than the next. A valley rises, and the one before it does not."""
    return at > 0 and rises[at] and not rises[at - 1]


cdef int induce(
    const Symbol* text, int length, const uint8_t* rises, const vector[int]* buckets, const vector[int]* valleys,
    int* order,
) except -1 nogil:
    """Sort all suffixes, given the valleys in order. Those of symbol s lie from `buckets[s]` to `buckets[s + 1]`."""
    cdef vector[int] free = buckets[0]
    cdef int i, at
    for i in range(length):
        order[i] = UNSET
    for i in range(<int>valleys.size() - 1, -1, -1):
        at = valleys[0][i]
        free[text[at] + 1] -= 1
        order[free[text[at] + 1]] = at
    free = buckets[0]
    for i in range(-1, length):  # The empty suffix comes before all.
        at = (order[i] if i >= 0 else length) - 1
        if at >= 0 and not rises[at]:
            order[free[text[at]]] = at
            free[text[at]] += 1
    free = buckets[0]
    for i in range(length - 1, -1, -1):
        at = order[i] - 1
        if at >= 0 and rises[at]:
            free[text[at] + 1] -= 1
            order[free[text[at] + 1]] = at
    return 0


cdef bint are_alike(const Symbol* text, int length, const uint8_t* rises, int one, int other) noexcept nogil:
    """Whether two valleys have the same symbols up to the next valley."""
    while text[one] == text[other]:
        one, other = one + 1, other + 1
        if one == length or other == length:
            return False
        if is_valley(rises, one) or is_valley(rises, other):
            return is_valley(rises, one) and is_valley(rises, other) and text[one] == text[other]
    return False


cdef int sort_suffixes(const Symbol* text, int length, int alphabet, int* order) except -1 nogil:
    cdef vector[uint8_t] rises = vector[uint8_t](length)
    cdef vector[int] buckets = vector[int](alphabet + 1), valleys, names, reduced, reduced_order
    cdef int i, last = UNSET, name = -1
    for i in range(length - 2, -1, -1):
        rises[i] = text[i] < text[i + 1] or (text[i] == text[i + 1] and rises[i + 1])
    for i in range(length):
        buckets[text[i] + 1] += 1
        if is_valley(rises.data(), i):
            valleys.push_back(i)
    for i in range(alphabet):
        buckets[i + 1] += buckets[i]
    induce(text, length, rises.data(), &buckets, &valleys, order)
    if valleys.size() < 2:
        return 0
    # That has sorted the stretches from valley to valley. Name each by its rank, and sort the text of those names.
    names.resize(length // 2 + 1)  # No two valleys are neighbours.
    for i in range(length):
        if is_valley(rises.data(), order[i]):
            name += last == UNSET or not are_alike(text, length, rises.data(), last, order[i])
            last = order[i]
            names[last // 2] = name
    for i in valleys:
        reduced.push_back(names[i // 2])
    reduced_order.resize(reduced.size())
    if name + 1 < <int>reduced.size():
        sort_suffixes[int](reduced.data(), reduced.size(), name + 1, reduced_order.data())
    else:
        for i in range(<int>reduced.size()):
            reduced_order[reduced[i]] = i
    for i in range(<int>reduced.size()):
        reduced[i] = valleys[reduced_order[i]]
    return induce(text, length, rises.data(), &buckets, &reduced, order)


@cython.final
cdef class SuffixIndex:
    """Immutable once made."""

    def __cinit__(self, chunks):
        """`chunks` are strings, or one string whose characters are the chunks."""
        cdef bint by_char = isinstance(chunks, str), starts
        cdef vector[uint8_t] data
        cdef int first, longest = 4  # a character's most
        cdef size_t i
        for chunk in (chunks,) if by_char else chunks:
            data.clear()
            spell(chunk, False, &data)
            if not by_char:
                longest = max(longest, <int>data.size())
            for i in range(data.size()):
                starts = not is_continuation(data[i]) if by_char else i == 0
                self.symbols.push_back(data[i] | (STARTS_CHUNK if starts else 0))
        self.symbols.push_back(TEXT_END)
        self.starts.resize(self.symbols.size())
        with nogil:
            sort_suffixes[uint16_t](self.symbols.data(), self.symbols.size(), TEXT_END + 1, self.starts.data())
        self.suffixes = Suffixes(self.symbols.data(), self.starts.data(), self.starts.size(), longest)
        first = first_suffix_from(&self.suffixes, 0, self.suffixes.count, 0, STARTS_CHUNK)
        self.suffixes.count = first_suffix_from(&self.suffixes, first, self.suffixes.count, 0, TEXT_END) - first
        self.suffixes.starts += first
