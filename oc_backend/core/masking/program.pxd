cimport cython
from libcpp.mutex cimport mutex
from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.rules.memory cimport Memory
from oc_backend.core.network.network cimport Network
from oc_backend.core.masking.recipes cimport Recipes
from oc_backend.core.lexer.tables cimport Tables


@cython.final
cdef class Program:
    cdef mutex lock
    cdef readonly Tables tables
    cdef Network network
    cdef Machine machine
    cdef Recipes recipes
    cdef Memory given
    cdef vector[int] named  # the special tokens that the grammar's literals spell
    cdef int origin  # the start of the thread that stands before any text
    cdef size_t charged
    cdef size_t most_readings
    cdef size_t most_memory
    cdef readonly object limits
    cdef readonly str tier

    cdef void charge(self) noexcept nogil
