"""One request's prompt and output as bytes, with an index of where each few bytes have occurred.

It matches bytes and not tokens, since a name in the prompt has a space before it, and in the answer a quote. For the
same reason, all bytes that can stand before a word count as one.
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcmp

from oc_backend.support.bytesets cimport has_byte

cdef enum:
    LEAST_BUCKETS = 1024
    BYTES_PER_BUCKET = 4  # at most
    MOST_TRIED = 16  # places, from the newest back
    LONGEST_MATCH = 24
    HASHED = 3  # bytes


cdef inline uint8_t folded(uint8_t byte) noexcept nogil:
    return c" " if byte in b"\"'\n\t($:[" else byte


cdef inline size_t bucket(History self, const uint8_t* end) noexcept nogil:
    """By the bytes before `end`. A word's first byte is hashed without the word before it."""
    cdef const uint8_t* data = end - HASHED
    cdef uint32_t last = folded(data[2]), middle = folded(data[1]), first = 0 if middle == c" " else folded(data[0])
    return ((first << 16 | middle << 8 | last) * 2654435761ULL >> 16) & (self.newest.size() - 1)


@cython.final
cdef class History:
    def __cinit__(self):
        self.text.resize(MARGIN, BREAK)

    cdef int index(self) except -1 nogil:
        """Take in the new text. The index depends on the text alone, and not on the steps in which it came."""
        cdef size_t buckets = LEAST_BUCKETS, number
        cdef int at
        while buckets * BYTES_PER_BUCKET < self.text.size():
            buckets *= 4
        if buckets != self.newest.size():
            self.newest.assign(buckets, 0)
            self.indexed = MARGIN
        self.earlier.resize(self.text.size())
        for at in range(self.indexed, <int>self.text.size()):
            number = bucket(self, self.text.data() + at)
            self.earlier[at], self.newest[number] = self.newest[number], at
        self.indexed = self.text.size()
        return 0

    cdef void forget_output(self) noexcept nogil:
        while self.indexed > self.output_start:
            self.indexed -= 1
            self.newest[bucket(self, self.text.data() + self.indexed)] = self.earlier[self.indexed]
        self.text.erase(self.text.begin() + self.output_start, self.text.end())

    cdef Match find(self, const ByteSet* wanted) noexcept nogil:
        """The longest match that a wanted byte follows, and of those the newest."""
        cdef const uint8_t* text = self.text.data()
        cdef const uint8_t* end = text + self.text.size()
        cdef int at = self.newest[bucket(self, end)], length, _
        cdef Match best = Match(0, 1, False)
        for _ in range(MOST_TRIED):
            if not at:
                break
            length = 0
            while length < min(at, LONGEST_MATCH) and folded(text[at - length - 1]) == folded(end[-length - 1]):
                length += 1
            if has_byte(wanted, text[at]):
                if length > best.length:
                    best = Match(at, length, False)
                elif length == best.length and text[at] != text[best.source]:
                    best.contested = True
            at = self.earlier[at]
        return best

    cdef bint prompt_has(self, const uint8_t* word, int length) noexcept nogil:
        cdef const uint8_t* text = self.text.data()
        cdef int at, _
        if length < HASHED or self.output_start == MARGIN:
            return False
        at = self.newest[bucket(self, word + HASHED)]
        for _ in range(MOST_TRIED):
            if not at:
                break
            if at - HASHED + length <= self.output_start and memcmp(text + at - HASHED, word, length) == 0:
                return True
            at = self.earlier[at]
        return False
