from oc_backend.core.lr cimport Automaton


cdef object find_conflict(Automaton automaton, bint explain)
