cimport cython
from cpython.ref cimport PyObject
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.endings.endings cimport Endings
from oc_backend.core.lexer.tables cimport Tables
from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.masking.recipes cimport Recipes
from oc_backend.core.network.network cimport Network
from oc_backend.core.rules.memory cimport Memory


@cython.final
cdef class Program:
    cdef mutex lock  # guards the machine, the recipes, the endings and `charged`; the rest never changes
    cdef size_t serial  # no other program of this process has had it
    cdef readonly Tables tables
    cdef Network network
    cdef Machine machine
    cdef Recipes recipes
    cdef dict endings  # by stop tokens; made when a budget first needs them. The GIL guards the dict itself.
    cdef vector[PyObject*] all_endings  # the same, guarded by the lock
    cdef Memory given  # None if the grammar needs no side memory
    cdef list owned_rules
    cdef vector[PyObject*] rules  # the same, one for each of the network's checks, for use without the GIL
    cdef vector[int] named  # the special and reserved tokens that the grammar's literals spell, in order
    cdef int origin  # the start of the thread that stands before any text
    cdef size_t charged  # the bytes that it has added to its generation's count
    cdef size_t most_readings
    cdef size_t most_memory
    cdef readonly object limits
    cdef readonly str tier

    cdef Endings endings_for(self, tuple stops)
    cdef void charge(self) noexcept nogil
