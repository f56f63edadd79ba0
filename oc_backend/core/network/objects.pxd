from libc.stdint cimport uint8_t

from oc_backend.support.arena cimport Arena


cdef struct Effect:
    # Which cases of a condition each outcome of a key strikes out, as bits.
    int condition
    int if_absent
    int* if_kind


cdef struct ObjectLayout:
    # An `ObjectTable`, as frames read it. Keys go by their place in its list, and an undeclared one by `keys`.
    int keys  # how many are declared
    int ordered  # of the first so many, one that is passed over is lost
    int least
    int most
    int others  # how many undeclared keys there are to choose from
    int witnesses  # the demands that undeclared keys must meet, as bits
    int required_count
    uint8_t* required  # for each key
    int* gates  # the keys that later ones wait for, and last `keys`
    # The rest is set only if there are conditions.
    int conditions
    int* cases  # of each condition, as bits
    uint8_t* kinds  # how many kinds of value each key has
    int* first_effect  # of each key, and last their end
    Effect* effects


cdef ObjectLayout load_object(Arena* arena, table) except *
