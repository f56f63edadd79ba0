"""Quick looks at JSON. If a text and what was parsed from it differ in their count of members, a key was repeated."""

from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_FindChar, PyUnicode_Tailmatch
from libcpp.vector cimport vector


cdef inline Py_ssize_t find(str text, Py_UCS4 letter, Py_ssize_t start) except -2:
    return PyUnicode_FindChar(text, letter, start, len(text), 1)


def holds_any(str text not None, tuple words not None):
    """Whether one of the words is in the text. They all start with one letter, and it is quick if that is rare."""
    cdef Py_UCS4 first = words[0][0]
    cdef Py_ssize_t at = find(text, first, 0)
    while at >= 0:
        for word in words:
            if PyUnicode_Tailmatch(text, word, at, len(text), -1):
                return True
        at = find(text, first, at + 1)
    return False


cdef inline bint is_escaped(str text, Py_ssize_t at) except -1:
    cdef Py_ssize_t backslashes = 0
    while text[at - 1 - backslashes] == "\\":
        backslashes += 1
    return backslashes % 2


def in_text(str text not None):
    """For valid JSON, where each colon outside a string follows a key."""
    cdef Py_ssize_t count = 0, at = 0
    while at < len(text):
        if text[at] == '"':
            at = find(text, '"', at + 1)
            while at > 0 and is_escaped(text, at):
                at = find(text, '"', at + 1)
            if at < 0:
                raise ValueError("a string is not closed")
        count += text[at] == ":"
        at += 1
    return count


def in_value(root):
    cdef Py_ssize_t count = 0
    cdef vector[PyObject*] pending  # The root keeps them alive.
    pending.push_back(<PyObject*>root)
    while not pending.empty():
        value = <object>pending.back()
        pending.pop_back()
        if isinstance(value, dict):
            count += len(<dict>value)
            for inner in (<dict>value).values():
                if type(inner) is not str:
                    pending.push_back(<PyObject*>inner)
        elif type(value) is list:
            for inner in <list>value:
                if type(inner) is not str:
                    pending.push_back(<PyObject*>inner)
    return count
