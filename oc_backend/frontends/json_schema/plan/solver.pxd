cimport cython

from oc_backend.frontends.json_schema.algebra.shapes cimport Arrays, Form, Node
from oc_backend.frontends.json_schema.algebra.strings cimport Strings, meet_strings, writable_words
from oc_backend.frontends.json_schema.plan cimport objects
from oc_backend.frontends.json_schema.plan.planner cimport Planner
from oc_backend.frontends.json_schema.plan.plans cimport ArrayPlan, ObjectPlan, Plan

cdef dict _USUAL
cdef set _USUAL_LIVE


cdef class Solver(Planner):
    cdef dict _inexhaustible
    cdef list _undecided

    @cython.locals(node=Node, whole=Form, form=Form, plan=Plan)
    cpdef bint solve(self, Node root) except -1

    cdef _record(self, Node node, Plan plan)

    @cython.locals(waiting=list)
    cdef _spread(self)

    cdef bint _is_possible(self, Plan plan) except -1

    @cython.locals(array=Arrays, each=ArrayPlan, record=ObjectPlan)
    cdef _plan_composites(self, Node node, Form form, Plan plan, list members)

    cdef _plan_scalars(self, Form form, Plan plan)
    cdef _plan_numbers(self, tuple shapes, Plan plan)

    @cython.locals(given=Strings)
    cdef _plan_strings(self, tuple shapes, Plan plan)
