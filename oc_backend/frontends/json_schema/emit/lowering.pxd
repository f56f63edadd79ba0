cimport cython

from oc_backend.frontends.json_schema.algebra.shapes cimport Form, Node
from oc_backend.frontends.json_schema.emit.drawing cimport Drawing
from oc_backend.frontends.json_schema.emit.tables cimport table_of
from oc_backend.frontends.json_schema.plan cimport objects
from oc_backend.frontends.json_schema.plan.plans cimport ArrayPlan, ObjectPlan, Plan
from oc_backend.grammar cimport expr
from oc_backend.grammar.objects cimport ObjectTable
from oc_backend.grammar.terminals cimport Pattern, Terminal, Words


@cython.final
cdef class _Undrawn:
    cdef readonly int rule
    cdef readonly object arrays, objects
    cdef readonly bint compared


@cython.final
cdef class _Exits:
    cdef readonly Drawing drawing
    cdef readonly int table, hub, end, comma_roles
    cdef readonly dict states

    cpdef int state_for(self, tuple checks) except -1


cdef class Lowering(Drawing):
    cdef bint embeds, needless_escapes
    cdef dict _symbols, _compared_symbols, _rules
    cdef list _undrawn

    @cython.locals(undrawn=_Undrawn, array=ArrayPlan, plan=ObjectPlan)
    cpdef finish(self)

    @cython.locals(plan=Plan, found=list, known=dict)
    cpdef list symbols(self, Node node, bint compared)

    cpdef list scalars(self, Plan plan, bint compared)

    @cython.locals(form=Form)
    cpdef list composites(self, Node node, Plan plan, bint compared)

    @cython.locals(plan=ObjectPlan)
    cdef _note_lost_keys(self, Node node, plans, bint are_possible)

    @cython.locals(object_table=ObjectTable, kinds=dict, keys=tuple, related=dict, word=int, kind=int, layers=int)
    cpdef draw_object(self, ObjectPlan plan, int start, int end, bint compared)

    cpdef entry(self, dict entries, key, Node node, bint compared, int after)
    cpdef known_keys(self, keys)
    cpdef list usable(self, ObjectPlan plan)
    cpdef other_keys(self, ObjectPlan plan, others)


cdef _lexemes(Plan plan, bint compared, bint takes_any_escape, limits)
