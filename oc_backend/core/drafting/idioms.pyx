"""How timestamps, addresses and decimals usually go on, where the request has no text of their kind to copy."""

from libcpp.vector cimport vector

from oc_backend.core.drafting.characters cimport is_digit

# An ending, what follows it, and how often. The first that matches counts.
_LISTED = (
    (b'"20##', b"-", 0.85),
    (b'"20##-', b"01", 0.5),
    (b'"####-##', b"-", 0.95),
    (b'"####-01-', b"01", 0.75),
    (b'"####-##-##', b"T", 0.65),
    (b"#T##", b":", 0.98),
    (b"#T##:", b"00", 0.75),
    (b"#T##:##", b":", 0.98),
    (b"#T##:##:", b"00", 0.95),
    (b"#T##:##:##", b"Z", 0.7),
    (b":##:##.", b"000Z", 0.85),
    (b":##Z", b'"', 0.99),
    (b".###Z", b'"', 0.99),
    (b'"http', b"://", 0.9),
    (b'"https', b"://", 0.95),
    (b"://", b"example", 0.5),
    (b"/example", b".com", 0.85),
    (b"@example", b".com", 0.95),
    (b"#.", b"0", 0.45),
)

cdef vector[Idiom] IDIOMS  # They point into the list.


cdef int load_idioms() except -1:
    for ending, sequel, odds in _LISTED:
        IDIOMS.push_back(Idiom(ending, len(ending), sequel, odds))
    return 0


load_idioms()


cdef inline bint ends_with(const uint8_t* text, int length, const Idiom* idiom) noexcept nogil:
    cdef int at
    if idiom.length > length:
        return False
    text += length - idiom.length
    for at in reversed(range(idiom.length)):
        if not (is_digit(text[at]) if idiom.ending[at] == c"#" else text[at] == idiom.ending[at]):
            return False
    return True


cdef const Idiom* find_idiom(const uint8_t* text, int length) noexcept nogil:
    """The idiom that this value ends with, or NULL."""
    cdef size_t i
    for i in range(IDIOMS.size()):
        if ends_with(text, length, &IDIOMS[i]):
            return &IDIOMS[i]
    return NULL
