"""How timestamps, addresses and the like usually go on, where the request has no text of their kind to copy."""

from libcpp.vector cimport vector

from oc_backend.core.drafting.characters cimport is_digit

from oc_backend.core.drafting.measured import IDIOMS

cdef float REST_OF_SEQUEL = 0.98  # the odds of each byte after the first

cdef list ENDINGS = []  # It owns the bytes that the idioms point to.
cdef vector[vector[Idiom]] BY_LAST_BYTE = vector[vector[Idiom]](256)  # The longest endings come first.


cdef int load_idioms() except -1:
    """Make an idiom of each byte of each sequel, so that one can be taken up in its middle."""
    steps = {}
    for ending, sequel, percent in IDIOMS:
        for at in range(len(sequel)):
            steps[ending + sequel[:at]] = sequel[at], REST_OF_SEQUEL if at else percent / 100
    ENDINGS.extend(sorted(steps, key=len, reverse=True))
    for ending in ENDINGS:
        byte, odds = steps[ending]
        for last in b"0123456789" if ending.endswith(b"#") else ending[len(ending) - 1:]:
            BY_LAST_BYTE[last].push_back(Idiom(ending, len(ending), byte, odds))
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
    """The longest idiom that the text, which is not empty, ends with; or NULL."""
    cdef const vector[Idiom]* idioms = &BY_LAST_BYTE[text[length - 1]]
    cdef size_t i
    for i in range(idioms.size()):
        if ends_with(text, length, &idioms[0][i]):
            return &idioms[0][i]
    return NULL
