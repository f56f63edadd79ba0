cimport cython

from oc_backend.frontends.json_schema.algebra.operations cimport Algebra
from oc_backend.frontends.json_schema.algebra.shapes cimport Form, Node
from oc_backend.frontends.json_schema.read.assertions cimport Keywords, Reader
from oc_backend.frontends.json_schema.read.references cimport References, Resource, Target, enter

cdef dict NULLABLE_NODES, TYPE_NODES, USUAL, _KNOWN_IN
cdef frozenset _BESIDE_TYPE, _BESIDE_REFERENCE, _DEPENDENCIES, _WATCHED
cdef int ARRAY, COMBINES, NUMBER, OBJECT, STRING, _ANNOTATE, _TESTING


@cython.final
cdef class SchemaNode(Node):
    cdef Document document
    cdef bint is_reference
    cdef readonly dict schema
    cdef readonly Resource resource
    cdef readonly int mode


cdef class Document(Reader):
    cdef readonly Algebra algebra
    cdef bint narrow, coerce_one_of
    cdef readonly dict notes
    cdef readonly list enums, branches
    cdef readonly References references
    cdef readonly Node root
    cdef dict _nodes, _bare_references

    @cython.locals(node=SchemaNode)
    cpdef Node node(self, schema, Resource resource, str where, int mode=*)

    cdef Form follow(self, SchemaNode node)

    @cython.locals(given=dict, groups=int, keywords=Keywords, narrow=bint, has_unevaluated=bint)
    cdef Form evaluate(self, SchemaNode node)

    @cython.locals(known=dict, groups=int, is_usual=bint)
    cdef tuple _given(self, dict schema, int draft, str where)

    cdef Form _types(self, Keywords keywords)

    @cython.locals(form=Form, listed=Form)
    cdef Form _own(self, Keywords keywords, int groups, bint annotate)

    cdef Form _form(self, Keywords keywords, schema, str where, int mode)
    cdef list _forms(self, Keywords keywords, str keyword, int mode)

    @cython.locals(given=dict)
    cdef Form _combined(self, Keywords keywords, Form own, int mode)


cdef bint _has_any(dict schema, frozenset keywords) except -1
cdef Node _node_of_type(name)
cdef bint _is_list_of_strings(Form form, dict given) except -1
