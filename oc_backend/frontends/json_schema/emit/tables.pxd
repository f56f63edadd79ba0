from oc_backend.frontends.json_schema.plan cimport objects
from oc_backend.frontends.json_schema.plan.planner cimport Planner
from oc_backend.frontends.json_schema.plan.plans cimport ObjectPlan
from oc_backend.grammar.objects cimport ObjectTable


cpdef tuple table_of(Planner planner, ObjectPlan plan, list classes)
