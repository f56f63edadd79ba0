"""Every run of consecutive chunks of a text, or every quote of some texts, as a suffix array.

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
    HEX_ESCAPE_BYTES = 6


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


cdef int sort_index(SuffixIndex index) except -1:
    index.starts.resize(index.symbols.size())
    with nogil:
        sort_suffixes[uint16_t](index.symbols.data(), index.symbols.size(), TEXT_END + 1, index.starts.data())
    return 0


cdef SuffixIndex index_chunks(chunks):
    """`chunks` are strings, or one string whose characters are the chunks."""
    cdef SuffixIndex index = SuffixIndex()
    cdef Suffixes* suffixes = &index.suffixes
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
            index.symbols.push_back(data[i] | (STARTS_CHUNK if starts else 0))
    index.symbols.push_back(TEXT_END)
    sort_index(index)
    suffixes[0] = Suffixes(index.symbols.data(), index.starts.data(), index.starts.size(), longest, NULL)
    first = first_suffix_from(suffixes, 0, suffixes.count, 0, STARTS_CHUNK)
    suffixes.count = first_suffix_from(suffixes, first, suffixes.count, 0, TEXT_END) - first
    suffixes.starts += first
    return index


cdef int add_quoted_text(SuffixIndex index, str text, bint quoted, const int* reaches) except -1:
    """Its chunks are its characters, as a JSON string spells them if it is `quoted`."""
    cdef vector[uint8_t] data
    cdef vector[int] places  # of each character among the symbols, and then of the end
    cdef int escape_left = 0
    cdef size_t i
    spell(text, quoted, &data)
    for i in range(quoted, data.size() - quoted):
        if escape_left or is_continuation(data[i]):
            index.symbols.push_back(data[i])
            escape_left -= escape_left > 0
            continue
        places.push_back(index.symbols.size())
        index.symbols.push_back(data[i] | STARTS_CHUNK)
        if quoted and data[i] == c"\\":
            escape_left = HEX_ESCAPE_BYTES - 1 if data[i + 1] == c"u" else 1
    places.push_back(index.symbols.size())
    index.symbols.push_back(TEXT_END)
    index.reaches.resize(index.symbols.size(), UNSET)
    for i in range(places.size()):
        if reaches[i] != UNSET:
            index.reaches[places[i]] = places[i + reaches[i]] - places[i]
    return 0


cdef SuffixIndex index_quotes(tuple texts, bint quoted, const int* reaches):
    """`reaches` are the texts' `languages.longest_matches`. Only the suffixes that start a quote are kept."""
    cdef SuffixIndex index = SuffixIndex()
    cdef int count = 0, longest = 0, start
    for text in texts:
        add_quoted_text(index, text, quoted, reaches)
        reaches += <Py_ssize_t>len(text) + 1
    sort_index(index)
    with nogil:
        for start in index.starts:
            if index.reaches[start] != UNSET:
                index.starts[count] = start
                count += 1
                longest = max(longest, index.reaches[start])
    index.starts.resize(count)
    index.starts.shrink_to_fit()
    index.suffixes = Suffixes(index.symbols.data(), index.starts.data(), count, longest, index.reaches.data())
    return index
