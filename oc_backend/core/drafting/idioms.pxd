from libc.stdint cimport uint8_t


cdef struct Idiom:
    const uint8_t* ending  # of the text so far, with # for any digit
    int length
    uint8_t byte  # that follows
    float odds


cdef const Idiom* find_idiom(const uint8_t* text, int length) noexcept nogil
