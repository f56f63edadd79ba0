# Storage that the compiled modules share: an interner, an arena and a lock that is safe beside the GIL.
#
# The standard maps allocate for each entry, which costs more than a whole warm mask, so every memo is an Interner.

from cpython.pystate cimport PyThreadState
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

cdef extern from "Python.h" nogil:
    int PyGILState_Check()
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState*)

cdef extern from * nogil:
    void* atomic_load "__atomic_load_n"(void**, int)
    void atomic_store "__atomic_store_n"(void**, void*, int)
    size_t atomic_add "__atomic_add_fetch"(size_t*, size_t, int)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int ACQUIRE "__ATOMIC_ACQUIRE"
    int RELEASE "__ATOMIC_RELEASE"

cdef enum:
    UNBOUNDED = 2147483647


cdef inline uint64_t mix(uint64_t left, uint64_t right) noexcept nogil:
    cdef uint64_t value = (left ^ (left >> 31)) * 0x9E3779B97F4A7C15ULL + right + 0x632BE59BD9B4E019ULL
    value = (value ^ (value >> 32)) * 0xD6E8FEB86659FD93ULL
    return value ^ (value >> 29)


cdef inline int acquire(mutex* lock) except -1 nogil:
    # The holder may need the GIL to raise, so nobody waits for the lock while holding the GIL.
    cdef PyThreadState* thread
    if lock.try_lock():
        return 0
    if not PyGILState_Check():
        lock.lock()
        return 0
    thread = PyEval_SaveThread()
    lock.lock()
    PyEval_RestoreThread(thread)
    return 0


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
    # The first member from `byte` up, or 256.
    cdef uint64_t rest
    while byte < 256:
        rest = bytes_.words[byte >> 6] >> (byte & 63)
        if rest:
            return byte + lowest_bit(rest)
        byte = (byte | 63) + 1
    return 256


cdef cppclass Interner:
    # Numbers sequences of ints densely, in order of arrival. Interning may move every sequence.
    vector[int] data
    vector[int] ends
    vector[uint64_t] slots  # hash << 32 | id + 1, probed linearly


cdef inline int* sequence_of(Interner* table, int index) noexcept nogil:
    return table.data.data() + (table.ends[index - 1] if index else 0)


cdef inline int length_of(Interner* table, int index) noexcept nogil:
    return table.ends[index] - (table.ends[index - 1] if index else 0)


cdef inline uint32_t hash_of(const int* key, int length) noexcept nogil:
    cdef uint64_t value = length
    cdef int i
    for i in range(length):
        value = (value ^ <uint32_t>key[i]) * 0x9E3779B97F4A7C15ULL
        value ^= value >> 29
    return <uint32_t>(value >> 16)


cdef inline size_t slot_of(Interner* table, const int* key, int length, uint32_t code) noexcept nogil:
    # The slot that holds the key, or the empty one where it belongs.
    cdef size_t mask = table.slots.size() - 1, at = code & mask
    cdef int index
    while table.slots[at]:
        if table.slots[at] >> 32 == code:
            index = <uint32_t>table.slots[at] - 1
            if length_of(table, index) == length and (
                not length or memcmp(sequence_of(table, index), key, length * sizeof(int)) == 0
            ):
                break
        at = (at + 1) & mask
    return at


cdef inline int grow(Interner* table) except -1 nogil:
    cdef vector[uint64_t] old
    cdef size_t at, mask = (table.slots.size() * 2 if table.slots.size() else 64) - 1
    cdef uint64_t slot
    if table.data.size() > UNBOUNDED // 2:
        raise MemoryError()
    old.resize(mask + 1)
    old.swap(table.slots)
    for slot in old:
        if slot:
            at = (slot >> 32) & mask
            while table.slots[at]:
                at = (at + 1) & mask
            table.slots[at] = slot
    return 0


cdef inline int find(Interner* table, const int* key, int length) noexcept nogil:
    if table.slots.empty():
        return -1
    return <int><uint32_t>table.slots[slot_of(table, key, length, hash_of(key, length))] - 1


cdef inline int intern(Interner* table, const int* key, int length) except -1 nogil:
    cdef uint32_t code = hash_of(key, length)
    cdef size_t at
    if table.ends.size() * 2 >= table.slots.size():
        grow(table)
    at = slot_of(table, key, length, code)
    if not table.slots[at]:
        table.data.insert(table.data.end(), key, key + length)
        table.ends.push_back(table.data.size())
        table.slots[at] = (<uint64_t>code << 32) | table.ends.size()
    return <uint32_t>table.slots[at] - 1


cdef inline void truncate(Interner* table, size_t count) noexcept nogil:
    # Forgets the newest sequences, closing each gap by shifting later slots back.
    cdef size_t hole, at, mask = table.slots.size() - 1
    cdef int length
    cdef int* key
    while table.ends.size() > count:
        key, length = sequence_of(table, table.ends.size() - 1), length_of(table, table.ends.size() - 1)
        hole = slot_of(table, key, length, hash_of(key, length))
        at = (hole + 1) & mask
        while table.slots[at]:
            if (at - (table.slots[at] >> 32)) & mask >= (at - hole) & mask:
                table.slots[hole] = table.slots[at]
                hole = at
            at = (at + 1) & mask
        table.slots[hole] = 0
        table.ends.pop_back()
        while length:
            table.data.pop_back()
            length -= 1


cdef inline size_t interner_bytes(Interner* table) noexcept nogil:
    return 4 * (table.data.capacity() + table.ends.capacity()) + 8 * table.slots.capacity()


cdef cppclass Arena:
    # Zeroed memory that never moves and is freed all at once. It must itself start zeroed, as a class member does.
    vector[vector[uint64_t]] chunks
    uint64_t* spare
    size_t left
    size_t nbytes


cdef inline void* allocate(Arena* arena, size_t size) except NULL nogil:
    cdef size_t words = size // 8 + 1, chunk
    if words > arena.left:
        chunk = min(max(arena.nbytes // 16, <size_t>128), <size_t>8192)
        arena.chunks.resize(arena.chunks.size() + 1)
        arena.chunks.back().resize(words if words > chunk // 2 else chunk)
        arena.nbytes += 8 * arena.chunks.back().size()
        if words > chunk // 2:
            return arena.chunks.back().data()
        arena.spare, arena.left = arena.chunks.back().data(), chunk
    arena.spare += words
    arena.left -= words
    return arena.spare - words


cdef inline void* keep(Arena* arena, const void* data, size_t size) except NULL nogil:
    cdef void* copy = allocate(arena, size)
    if size:
        memcpy(copy, data, size)
    return copy
