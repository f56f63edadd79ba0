# Keeps what a compiled constraint holds away from Python's cycle collector.
#
# A full collection visits every object that is tracked, on whichever thread happens to allocate, and a server's cache
# holds thousands of constraints. Nothing that a grammar or a program holds leads back to it, so it is all hidden,
# or of a class that is `no_gc`.

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void*)


cdef inline object hide(held):
    PyObject_GC_UnTrack(<void*>held)
    return held
