"""Loads the table of a JSON object."""

from libc.string cimport memset

from oc_backend.grammar.objects cimport ObjectTable
from oc_backend.support.arena cimport allocate


cdef int* keep_ints(Arena* arena, values) except NULL:
    cdef int* kept = <int*>allocate(arena, len(values) * sizeof(int))
    cdef int at
    for at, value in enumerate(values):
        kept[at] = value
    return kept


cdef int load_conditions(Arena* arena, table, ObjectLayout* layout) except -1:
    cdef int at, key
    layout.conditions = len(table.conditions)
    layout.cases = keep_ints(arena, [(1 << count) - 1 for count in table.conditions])
    layout.kinds = <uint8_t*>allocate(arena, layout.keys + 1)
    layout.first_effect = <int*>allocate(arena, (layout.keys + 1) * sizeof(int))
    layout.effects = <Effect*>allocate(arena, (len(table.effects) + 1) * sizeof(Effect))
    memset(layout.kinds, 1, layout.keys)
    for at, effect in enumerate(table.effects):
        key = effect.key
        layout.effects[at] = Effect(effect.condition, effect.if_absent, keep_ints(arena, effect.if_kind))
        layout.kinds[key], layout.first_effect[key + 1] = len(effect.if_kind), at + 1
    for key in range(layout.keys):  # A key without effects ends where the one before it does.
        layout.first_effect[key + 1] = max(layout.first_effect[key + 1], layout.first_effect[key])
    return 0


cdef ObjectLayout load_object(Arena* arena, given) except *:
    cdef ObjectTable table = given
    cdef ObjectLayout layout
    cdef int key, gate_count = 0
    memset(&layout, 0, sizeof(layout))
    layout.keys, layout.ordered, layout.others = len(table.keys), table.ordered, table.others
    layout.least, layout.most = table.least, table.most
    layout.witnesses = (1 << <int>table.witnesses) - 1
    layout.required = <uint8_t*>allocate(arena, layout.keys)
    layout.gates = <int*>allocate(arena, (len(table.gates) + 1) * sizeof(int))
    if table.required:
        required, gates = set(table.required), set(table.gates)
        for key, name in enumerate(table.keys):
            layout.required[key] = name in required
            if name in gates:
                layout.gates[gate_count] = key
                gate_count += 1
            layout.required_count += layout.required[key]
    layout.gates[gate_count] = layout.keys
    if table.conditions:
        load_conditions(arena, table, &layout)
    return layout
