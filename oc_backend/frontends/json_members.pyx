"""Counts the members of JSON objects, in a text and in what was parsed from it. If they differ, a key was repeated."""


def in_text(str text not None):
    """For valid JSON, where each colon outside a string follows a key."""
    cdef Py_ssize_t count = 0
    cdef bint in_string = False, escaped = False
    cdef Py_UCS4 letter
    for letter in text:
        if escaped:
            escaped = False
        elif letter == "\\":
            escaped = True
        elif letter == '"':
            in_string = not in_string
        elif letter == ":" and not in_string:
            count += 1
    return count


def in_value(value):
    cdef Py_ssize_t count = 0
    cdef list pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            count += len(<dict>value)
            for inner in (<dict>value).values():
                if type(inner) is not str:
                    pending.append(inner)
        elif type(value) is list:
            pending += <list>value
    return count
