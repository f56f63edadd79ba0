from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from oc_backend.core.machines.machine cimport Machine
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.network.network cimport Terminal
from oc_backend.core.tokens.trie cimport Node


cdef struct Stop:
    # A thread, as it stands once it has read the bytes that lead to a node.
    Thread thread
    const Node* node


cdef struct Finds:
    # Where a walk adds what it finds.
    vector[uint32_t]* tokens  # those that end within the terminal
    vector[Stop]* ends  # where it may be over while some tokens go on
    vector[Stop]* stops  # where each of `tokens` ends; NULL unless these are wanted
    size_t work


cdef int walk_literally(
    Machine machine, const Terminal* terminal, const Thread* thread, const Node* node, Finds* finds
) except -1 nogil
