"""Sets of literal texts, as sorted bytes. A range of them and a depth is a node of their trie, so none is built."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.string cimport memcmp
from libcpp.algorithm cimport is_sorted, sort

from oc_backend.support.arena cimport allocate, keep

from oc_backend.errors import MalformedError

cdef const char* LETTERS = b"uuuuuuuubtnufruuuuuuuuuuuuuuuuuu"  # what follows the backslash for each control character
cdef const char* DIGITS = b"0123456789abcdef"


cdef inline int compare(const Span& left, const Span& right) noexcept nogil:
    cdef int order = memcmp(left.data, right.data, min(left.length, right.length))
    return order if order else left.length - right.length


cdef bint is_before(const Span& left, const Span& right) noexcept nogil:
    cdef int order = compare(left, right)
    return order < 0 or (order == 0 and left.index < right.index)


cdef void sort_spans(vector[Span]* spans) noexcept nogil:
    if not is_sorted(spans.begin(), spans.end(), is_before):
        sort(spans.begin(), spans.end(), is_before)


cdef int spell(str text, bint quoted, vector[uint8_t]* out) except -1:
    """Append the text as UTF-8; if `quoted`, as the JSON string that `json.dumps` makes of it."""
    cdef Py_ssize_t length, i
    cdef const uint8_t* data
    try:
        data = <const uint8_t*>PyUnicode_AsUTF8AndSize(text, &length)
    except UnicodeEncodeError:
        raise MalformedError(f"{text[:40]!r} holds a lone surrogate, which cannot be written as UTF-8") from None
    if not quoted:
        out.insert(out.end(), data, data + length)
        return 0
    out.push_back(c'"')
    for i in range(length):
        if data[i] < 0x20 or data[i] == c'"' or data[i] == c"\\":
            out.push_back(c"\\")
        out.push_back(LETTERS[data[i]] if data[i] < 0x20 else data[i])
        if data[i] < 0x20 and out.back() == c"u":
            out.insert(out.end(), <size_t>2, <uint8_t>c"0")
            out.push_back(DIGITS[data[i] >> 4])
            out.push_back(DIGITS[data[i] & 15])
    out.push_back(c'"')
    return 0


cdef int load_word_list(Arena* arena, strings, bint quoted, WordList* words) except -1:
    cdef vector[uint8_t] text
    cdef vector[Span] spans
    cdef const uint8_t* data
    cdef size_t i, start, count = 0
    for each in strings:
        start = text.size()
        spell(each, quoted, &text)
        spans.push_back(Span(NULL, text.size() - start, spans.size()))
    data = <const uint8_t*>keep(arena, text.data(), text.size())
    for i in range(spans.size()):
        spans[i].data = data
        data += spans[i].length
    sort_spans(&spans)
    words.nullable = not spans.empty() and not spans[0].length
    for i in range(spans.size()):
        if spans[i].length and (not count or compare(spans[count - 1], spans[i])):
            spans[count] = spans[i]
            count += 1
    words.spans, words.count = <Span*>keep(arena, spans.data(), count * sizeof(Span)), count
    return 0


cdef int sort_blocks(Arena* arena, WordList* words) except -1:
    """Let a search for a range of indexes skip whole blocks. Short lists do without."""
    cdef int level, size, i
    cdef int* indexes
    while words.count >> LEVEL_BITS * (words.levels + 1) >= 4:
        words.levels += 1
    if words.levels:
        words.blocks = <int*>allocate(arena, sizeof(int) * words.levels * words.count)
    for level in range(words.levels):
        indexes, size = words.blocks + level * words.count, 1 << LEVEL_BITS * (level + 1)
        for i in range(words.count):
            indexes[i] = words.spans[i].index
        for i in range(words.count // size):
            sort(indexes + i * size, indexes + (i + 1) * size)
    return 0
