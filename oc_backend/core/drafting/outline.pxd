from libc.stdint cimport uint32_t, uint8_t
from libcpp.unordered_map cimport unordered_map

cdef enum:  # phases
    IN_PROSE  # or in anything else that is not a JSON array or object
    BEFORE_KEY
    IN_KEY
    BEFORE_COLON
    BEFORE_VALUE
    IN_STRING
    IN_SCALAR
    AFTER_VALUE

cdef enum:  # trends: how a field's last value compared with the one before
    SEEN_ONCE
    REPEATED
    COUNTED  # one digit rose by one
    VARIED

cdef enum:
    LEVELS = 16  # the innermost so many are kept


cdef struct Stretch:
    # Of the history's text. It is empty where there is none.
    int start
    int end


cdef struct Field:
    # What happened the last time at one key, among the items of that key's array, or at the start of its object.
    Stretch value
    Stretch next_key
    int trend
    int counter  # the offset in the value of the digit that rose
    int members  # that its array or object had, when that closed
    uint8_t follower  # the comma or bracket after the value; 0 if none has come yet

ctypedef unordered_map[uint32_t, Field] Fields


cdef struct Gap:
    # Whitespace between two JSON tokens.
    bint breaks  # it starts with a line feed
    int width  # of the blanks after that


cdef struct Level:
    # An array or object that is open.
    bint is_object
    uint32_t field  # the hash that names its current member's
    Stretch key
    int value_start
    int members  # that have ended
    int line_indent  # of the line that it opened on
    Gap opening  # after its bracket


cdef struct Style:
    # The spacing that the text has used last.
    Gap after_colon
    Gap after_comma  # within a line
    bint has_comma  # Until then, commas are spaced as colons are.
    Gap openings[2]  # after the bracket of an array, and of an object; a break's width is the step of the indent
    bint has_array  # Until then, arrays open as objects do.
    bint has_point  # the last number did
    uint8_t blank  # what lines are indented with


cdef struct Outline:
    int phase
    int depth
    int start  # of the key or the value that is being read
    bint escaped  # the last byte began an escape
    uint8_t last  # the last byte outside strings that was not blank
    Gap gap  # since then
    int line_indent
    Style style
    Level levels[LEVELS]


cdef void begin_outline(Outline* outline) noexcept nogil
cdef int follow(Outline* outline, const uint8_t* text, int at, Fields* fields) except -1 nogil
cdef Gap gap_before(Outline* outline, uint8_t byte) noexcept nogil


cdef inline Level* top(Outline* outline) noexcept nogil:
    return &outline.levels[outline.depth % LEVELS]


cdef inline uint8_t closer_of(const Level* level) noexcept nogil:
    return c"}" if level.is_object else c"]"


cdef inline int length_of(Stretch stretch) noexcept nogil:
    return stretch.end - stretch.start
