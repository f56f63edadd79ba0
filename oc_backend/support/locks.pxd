# Locks that are safe beside the GIL, atomic operations, and a memo that threads share.
#
# The core's locks, in the order in which they may be taken:
#
#   Program.lock      one constraint's positions, frames, recipes and endings; let go while a table is built
#   Tables.building   the table builder, with its arena and its notes on pattern states
#   Lexicon.lock      expressions, and new pattern states and rows
#   SharedMemo.lock   one lookup or one insertion; nothing is taken under it
#
# The GIL is outside this order. A lock's holder may need the GIL to raise, so nobody waits for a lock while holding it.
# Nor may a holder take the GIL otherwise, as Cython does to test a result that only might mean an error. So a `nogil`
# function has one result that always does, and `make lint` checks that.

from cpython.pystate cimport PyThreadState
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.support.interner cimport Interner, count_of, find, intern

cdef extern from "Python.h" nogil:
    int PyGILState_Check()
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState*)

cdef extern from * nogil:
    void* atomic_load "__atomic_load_n"(void**, int)
    void atomic_store "__atomic_store_n"(void**, void*, int)
    size_t load_size "__atomic_load_n"(size_t*, int)
    void store_size "__atomic_store_n"(size_t*, size_t, int)
    size_t atomic_add "__atomic_add_fetch"(size_t*, size_t, int)
    int RELAXED "__ATOMIC_RELAXED"
    int ACQUIRE "__ATOMIC_ACQUIRE"
    int RELEASE "__ATOMIC_RELEASE"


cdef inline PyThreadState* release_gil() noexcept nogil:
    # Lets go of the GIL if this thread has it. Give the result to `retake_gil`.
    return PyEval_SaveThread() if PyGILState_Check() else NULL


cdef inline void retake_gil(PyThreadState* thread) noexcept nogil:
    if thread:
        PyEval_RestoreThread(thread)


cdef inline void acquire(mutex* lock) noexcept nogil:
    cdef PyThreadState* thread
    if not lock.try_lock():
        thread = release_gil()
        lock.lock()
        retake_gil(thread)


cdef inline bint is_held(mutex* lock) noexcept nogil:
    # For assertions, and for a process that has just been forked: any other answer is stale at once.
    if not lock.try_lock():
        return True
    lock.unlock()
    return False


cdef inline int assert_held(mutex* lock) except -1 nogil:
    # It is compiled only into the sanitizer build, as all assertions are.
    assert is_held(lock)
    return 0


cdef cppclass SharedMemo:
    # Pointers by key. What they point to is complete before it is remembered, and never changes.
    mutex lock
    Interner keys
    vector[void*] values


cdef inline void* recall(SharedMemo* memo, const void* key, size_t size) noexcept nogil:
    cdef int number
    cdef void* value
    acquire(&memo.lock)
    number = find(&memo.keys, <const int*>key, size // sizeof(int))
    value = memo.values[number] if number >= 0 else NULL
    memo.lock.unlock()
    return value


cdef inline int remember(SharedMemo* memo, const void* key, size_t size, void* value) except -1 nogil:
    # The key must be new: the caller holds whichever lock lets it make values.
    acquire(&memo.lock)
    try:
        memo.values.resize(count_of(&memo.keys) + 1)
        memo.values[intern(&memo.keys, <const int*>key, size // sizeof(int))] = value
    finally:
        memo.lock.unlock()
    return 0
