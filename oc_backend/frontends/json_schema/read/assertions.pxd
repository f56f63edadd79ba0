cimport cython

from oc_backend.frontends.json_schema.algebra.operations cimport Algebra
from oc_backend.frontends.json_schema.algebra.shapes cimport Arrays, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings cimport Strings
from oc_backend.frontends.json_schema.read.references cimport Resource, escape


cdef class Reader:
    cpdef Node node(self, schema, Resource resource, str where, int mode=*)


@cython.final
cdef class Keywords:
    cdef readonly Algebra algebra
    cdef readonly dict given
    cdef readonly Resource resource
    cdef readonly str where
    cdef readonly bint narrow
    cdef Reader reader
    cdef int mode

    cdef Node read(self, schema, str where)
    cpdef Node node(self, str keyword)
    cpdef dict mapping(self, str keyword)
    cpdef tuple names(self, str keyword, value, str step=*)
    cdef count(self, str keyword, default)
    cdef number(self, str keyword)
    cdef str format_name(self)
    cpdef Strings strings(self)
    cdef bound(self, str keyword, str exclusive, bint is_upper)
    cpdef numbers(self, typed)
    cpdef Arrays arrays(self, bint annotate)

    @cython.locals(key=str, for_each=list)
    cpdef Objects objects(self, bint annotate)
