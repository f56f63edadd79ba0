from libc.stdint cimport uint8_t

from oc_backend.support.arena cimport Arena


cdef struct ObjectLayout:
    # An `ObjectTable`, as frames read it. Keys go by their place in its list.
    int keys  # how many are declared
    int ordered  # the first so many come in order; the others are *loose*
    int least
    int most
    int others  # how many undeclared keys there are to choose from
    int witnesses  # the conditions that undeclared keys must meet, as bits
    int loose_required
    uint8_t* required  # for each key
    int* required_from  # for each ordered key and their end, how many required ones are left from there on


cdef ObjectLayout load_object(Arena* arena, table) except *
