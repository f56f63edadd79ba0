cimport cython

from oc_backend.frontends.json_schema.algebra.shapes cimport Objects
from oc_backend.frontends.json_schema.algebra.strings cimport Strings, are_ascii
from oc_backend.frontends.json_schema.plan.planner cimport Planner
from oc_backend.frontends.json_schema.plan.plans cimport ObjectPlan


@cython.locals(whole=Objects)
cpdef list plan_all(Planner planner, shapes)


@cython.locals(values=dict)
cdef ObjectPlan _plan(Planner planner, Objects shape)


@cython.locals(keys=Strings)
cdef bint _is_as_declared(Objects shape) except -1

cpdef bint all_in(some, others) except -1
cpdef count_others(Planner planner, ObjectPlan plan, classes, enough)
cpdef bint is_possible(Planner planner, ObjectPlan plan) except -1
cpdef bint all_values_live(Planner planner, ObjectPlan plan) except -1
cpdef bint may_be_empty(ObjectPlan plan) except -1


@cython.locals(plan=ObjectPlan)
cpdef list close(Planner planner, plans, bint is_root)
