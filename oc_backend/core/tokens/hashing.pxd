# The hash of a JSON string's spelling, from its opening quote up to but not including its closing one.

from libc.stdint cimport uint64_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.tokens.words cimport spell

cdef enum:
    EMPTY_HASH = 0x5bd1e995  # before any byte


cdef inline uint64_t hash_byte(uint64_t value, uint8_t byte) noexcept nogil:
    value = (value ^ (byte + 0x100ULL)) * 0x9E3779B97F4A7C15ULL
    return value ^ (value >> 29)


cdef inline uint64_t hash_bytes(const uint8_t* data, size_t length) noexcept nogil:
    cdef uint64_t value = EMPTY_HASH
    cdef size_t i
    for i in range(length):
        value = hash_byte(value, data[i])
    return value


cdef inline uint64_t hash_string(str text) except? 0:
    cdef vector[uint8_t] spelled
    spell(text, True, &spelled)
    return hash_bytes(spelled.data() + 1, spelled.size() - 2)
