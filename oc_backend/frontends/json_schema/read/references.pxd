cimport cython


@cython.final
cdef class Resource:
    cdef readonly str uri
    cdef readonly object schema
    cdef readonly str where
    cdef readonly int draft


@cython.final
cdef class Target:
    cdef readonly object schema
    cdef readonly Resource resource
    cdef readonly str where


@cython.final
cdef class References:
    cdef readonly Resource root
    cdef dict _notes, _resources, _anchors, _dynamic, _definitions, _meta_parts
    cdef set _meta_roots

    @cython.locals(uri=str, fragment=str)
    cpdef Target resolve(self, str keyword, reference, Resource resource, str where)

    cdef _add_anchors(self, Target target)


cpdef str escape(str key)
cdef int _draft(dict schema, str where, int inherited) except -1
cdef str _identifier(dict schema, int draft)
cpdef Resource enter(dict schema, Resource resource, str where)


@cython.locals(step=str)
cdef Target _follow(Resource resource, str pointer, start=*, str where=*)
