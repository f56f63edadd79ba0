# Sets of bytes, as 256 bits.

from libc.stdint cimport uint64_t, uint8_t

from oc_backend.support.integers cimport lowest_bit

cdef enum:
    NO_BYTE = 256


cdef struct ByteSet:
    uint64_t words[4]


cdef inline bint has_byte(const ByteSet* bytes_, uint8_t byte) noexcept nogil:
    return (bytes_.words[byte >> 6] >> (byte & 63)) & 1


cdef inline void add_byte(ByteSet* bytes_, uint8_t byte) noexcept nogil:
    bytes_.words[byte >> 6] |= 1ULL << (byte & 63)


cdef inline void drop_byte(ByteSet* bytes_, uint8_t byte) noexcept nogil:
    bytes_.words[byte >> 6] &= ~(1ULL << (byte & 63))


cdef inline void fill_bytes(ByteSet* bytes_, bint every) noexcept nogil:
    cdef int i
    for i in range(4):
        bytes_.words[i] = ~0ULL if every else 0


cdef inline void add_bytes(ByteSet* bytes_, const ByteSet* more) noexcept nogil:
    cdef int i
    for i in range(4):
        bytes_.words[i] |= more.words[i]


cdef inline bint share_bytes(const ByteSet* a, const ByteSet* b) noexcept nogil:
    return (
        a.words[0] & b.words[0] | a.words[1] & b.words[1] | a.words[2] & b.words[2] | a.words[3] & b.words[3]
    ) != 0


cdef inline int next_byte(const ByteSet* bytes_, int byte) noexcept nogil:
    # The first member from `byte` up, or NO_BYTE.
    cdef uint64_t rest
    while byte < NO_BYTE:
        rest = bytes_.words[byte >> 6] >> (byte & 63)
        if rest:
            return byte + lowest_bit(rest)
        byte = (byte | 63) + 1
    return NO_BYTE


cdef inline bint has_no_bytes(const ByteSet* bytes_) noexcept nogil:
    return not (bytes_.words[0] | bytes_.words[1] | bytes_.words[2] | bytes_.words[3])
