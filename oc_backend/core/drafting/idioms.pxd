from libc.stdint cimport uint8_t


cdef struct Idiom:
    const uint8_t* ending  # of the text so far, with # for any digit
    int length
    const uint8_t* sequel  # it ends with a zero byte
    float odds


cdef const Idiom* find_idiom(const uint8_t* text, int length) noexcept nogil
