from oc_backend.core.machines.lalr.lr cimport Automaton


cdef object find_conflict(Automaton automaton, bint explain)
