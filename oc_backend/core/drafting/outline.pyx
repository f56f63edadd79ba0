"""Follows the JSON in an output, to learn how it is spaced and what each field held the last time.

It reads the text and not the grammar, so it serves a schema, a tool call amid prose and a grammar for JSON alike. A
byte that JSON could not have there sends it back to prose. It only informs guesses, so it may be wrong.
"""

from libc.string cimport memchr, memset

from oc_backend.core.drafting.characters cimport is_blank, is_digit, is_in_scalar

cdef enum:
    USUAL_INDENT = 2


cdef void begin_outline(Outline* outline) noexcept nogil:
    memset(outline, 0, sizeof(Outline))
    outline.style.after_colon.width = 1
    outline.style.blank = c" "


cdef inline uint32_t mixed(uint32_t name, uint8_t byte) noexcept nogil:
    return (name ^ byte) * 16777619U


cdef void note_value(Field* field, const uint8_t* text, Stretch value) noexcept nogil:
    cdef const uint8_t* old = text + field.value.start
    cdef const uint8_t* new = text + value.start
    cdef int at
    if length_of(field.value) == length_of(value):
        field.trend = REPEATED
        for at in range(length_of(value)):
            if old[at] != new[at]:
                if field.trend == COUNTED or not is_digit(old[at]) or new[at] != old[at] + 1:
                    field.trend = VARIED
                    break
                field.trend, field.counter = COUNTED, at
    elif length_of(field.value):
        field.trend = VARIED
    field.value = value


cdef int end_value(Outline* outline, const uint8_t* text, int end, Fields* fields) except -1 nogil:
    cdef Level* level = top(outline)
    outline.phase = AFTER_VALUE if outline.depth else IN_PROSE
    level.members += 1
    if fields and outline.depth:
        note_value(&fields[0][level.field], text, Stretch(level.value_start, end))
    return 0


cdef int end_key(Outline* outline, const uint8_t* text, int end, Fields* fields) except -1 nogil:
    cdef Level* level = top(outline)
    cdef int at
    level.key = Stretch(outline.start, end)
    if fields:
        fields[0][level.field].next_key = level.key
    level.field = 0
    for at in range(outline.start, end):
        level.field = mixed(level.field, text[at])
    outline.phase = BEFORE_COLON
    return 0


cdef void open_level(Outline* outline, uint8_t bracket) noexcept nogil:
    cdef uint32_t field = mixed(top(outline).field, bracket)
    outline.depth += 1
    cdef Level* level = top(outline)
    memset(level, 0, sizeof(Level))
    level.is_object, level.field, level.line_indent = bracket == c"{", field, outline.line_indent
    outline.phase = BEFORE_KEY if level.is_object else BEFORE_VALUE


cdef void note_gap(Outline* outline, uint8_t byte) noexcept nogil:
    """Learn from the gap that ends before this byte."""
    cdef Style* style = &outline.style
    cdef Level* level = top(outline)
    cdef Gap gap = outline.gap
    if gap.breaks:
        outline.line_indent = gap.width
    if outline.last == c":":
        style.after_colon = gap
    elif outline.last == c"," and not gap.breaks:
        style.after_comma, style.has_comma = gap, True
    elif outline.last in b"[{" and byte != closer_of(level):
        level.opening = gap
        gap.width -= level.line_indent if gap.breaks else 0
        style.openings[level.is_object] = gap
        style.has_array |= not level.is_object


cdef int read_between(Outline* outline, const uint8_t* text, int at, Fields* fields) except -1 nogil:
    """Read a byte that is not blank, between two JSON tokens."""
    cdef Level* level = top(outline)
    cdef uint8_t byte = text[at]
    cdef Field* field
    if fields and outline.phase == AFTER_VALUE:
        field = &fields[0][level.field]
        field.follower = byte
        if byte != c",":
            field.members = level.members
    outline.start = at
    if byte == closer_of(level):
        outline.depth -= 1
        end_value(outline, text, at + 1, fields)
    elif outline.phase == AFTER_VALUE and byte == c",":
        outline.phase = BEFORE_KEY if level.is_object else BEFORE_VALUE
    elif outline.phase == BEFORE_KEY and byte == c'"':
        outline.phase = IN_KEY
    elif outline.phase == BEFORE_COLON and byte == c":":
        outline.phase = BEFORE_VALUE
    elif outline.phase == BEFORE_VALUE and byte in b"[{":
        level.value_start = at
        open_level(outline, byte)
    elif outline.phase == BEFORE_VALUE and (byte == c'"' or is_in_scalar(byte)):
        level.value_start = at
        outline.phase = IN_STRING if byte == c'"' else IN_SCALAR
    else:
        outline.phase, outline.depth = IN_PROSE, 0
    return 0


cdef int follow(Outline* outline, const uint8_t* text, int at, Fields* fields) except -1 nogil:
    """Read text[at]. `fields` is NULL for a guess, which teaches nothing."""
    cdef uint8_t byte = text[at]
    if outline.phase == IN_KEY or outline.phase == IN_STRING:
        if byte == c"\n":
            outline.phase, outline.depth = IN_PROSE, 0
        elif byte == c'"' and not outline.escaped and outline.phase == IN_KEY:
            end_key(outline, text, at + 1, fields)
        elif byte == c'"' and not outline.escaped:
            end_value(outline, text, at + 1, fields)
        outline.escaped = byte == c"\\" and not outline.escaped
        return 0
    if outline.phase == IN_SCALAR:
        if is_in_scalar(byte):
            return 0
        if is_digit(text[at - 1]):
            outline.style.has_point = memchr(text + outline.start, c".", at - outline.start) != NULL
        end_value(outline, text, at, fields)
    if outline.phase == IN_PROSE:
        if byte in b"[{":
            outline.line_indent = 0
            open_level(outline, byte)
    elif byte == c"\n":
        outline.gap = Gap(True, 0)
        return 0
    elif is_blank(byte):
        outline.gap.width += 1
        if outline.gap.breaks:
            outline.style.blank = byte
        return 0
    else:
        note_gap(outline, byte)
        read_between(outline, text, at, fields)
    outline.last, outline.gap = byte, Gap(False, 0)
    return 0


cdef Gap gap_before(Outline* outline, uint8_t byte) noexcept nogil:
    """The whitespace that the text would put before this byte, which starts a JSON token."""
    cdef const Style* style = &outline.style
    cdef const Level* level = top(outline)
    cdef Gap gap
    if byte == closer_of(level):
        return Gap(True, level.line_indent) if level.opening.breaks else level.opening
    if outline.last == c":":
        return style.after_colon
    if outline.last == c",":
        return level.opening if level.opening.breaks else style.after_comma if style.has_comma else style.after_colon
    if outline.last not in b"[{":
        return Gap(False, 0)
    gap = style.openings[level.is_object or not style.has_array]
    if outline.gap.breaks and not gap.breaks:  # The first indent. Its last space goes with the next token.
        return Gap(True, max(level.line_indent + USUAL_INDENT, outline.gap.width + outline.gap.width % 2))
    gap.width += level.line_indent if gap.breaks else 0
    return gap
