"""Loads the table of a JSON object."""

from oc_backend.support.arena cimport allocate


cdef ObjectLayout load_object(Arena* arena, table) except *:
    cdef ObjectLayout layout
    cdef int key
    layout.keys, layout.ordered, layout.others = len(table.keys), table.ordered, table.others
    layout.least, layout.most = table.least, table.most
    layout.witnesses, layout.loose_required = (1 << <int>table.witnesses) - 1, 0
    layout.required = <uint8_t*>allocate(arena, layout.keys)
    layout.required_from = <int*>allocate(arena, (layout.ordered + 1) * sizeof(int))
    if table.required:
        names = set(table.required)
        for key, name in enumerate(table.keys):
            layout.required[key] = name in names
            layout.loose_required += layout.required[key] and key >= layout.ordered
    for key in range(layout.ordered - 1, -1, -1):
        layout.required_from[key] = layout.required_from[key + 1] + layout.required[key]
    return layout
