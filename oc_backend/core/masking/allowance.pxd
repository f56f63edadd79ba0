# How much work the tables of one mask may take.
#
# Each set of `patternProperties` that a key can match is a class of keys with a table of its own, and a key is read as
# all of them at once. So a grammar with many classes is allowed `table_work` several times.

from libcpp.unordered_set cimport unordered_set

from oc_backend.core.network.network cimport UNDECLARED_KEY, Network

cdef enum:
    KEY_CLASSES = 10  # For so many, it is allowed once more...
    MOST_TIMES = 20  # ...up to so many times in all.


cdef inline size_t table_allowance(Network network) except? 0:
    cdef size_t work = network.tables.lexicon.limits.table_work, i
    cdef unordered_set[int] patterns
    for i in range(network.terminals.size()):
        if network.terminals[i].roles & UNDECLARED_KEY:
            patterns.insert(network.terminals[i].pattern)
    return min(work, <size_t>1 << 56) * min(1 + patterns.size() // KEY_CLASSES, <size_t>MOST_TIMES)
