"""The value of a JSON number, for comparing. Integers compare exactly, and all else as the double that it parses to."""

from libc.stdio cimport snprintf
from libc.stdlib cimport atoi, strtod
from libc.string cimport memcmp, memcpy
from libcpp.string cimport string, to_string

from oc_backend.core.rules.facts cimport DOUBLE, LONG_INTEGER, fact
from oc_backend.core.tokens.hashing cimport hash_bytes

cdef enum:
    EXACT_DIGITS = 15  # A double holds any integer of so many digits...
    EXACT_POWER = 22  # ...and the powers of ten up to this.

cdef double TENS[EXACT_POWER + 1]
TENS[:] = [float(10 ** power) for power in range(EXACT_POWER + 1)]


cdef int read_numeral(const uint8_t* text, int length, Numeral* numeral) except -1 nogil:
    cdef int at = 0, point = -1, count = 0, exponent = 0
    cdef uint64_t digits = 0, bits
    cdef string plain
    cdef char[400] exact
    while at < length and text[at] not in b"eE":
        if text[at] == c".":
            point = at
        elif text[at] != c"-":
            digits, count = 10 * digits + text[at] - c"0", count + 1
        at += 1
    if at < length:
        plain.assign(<const char*>text + at + 1, length - at - 1)
        exponent = atoi(plain.c_str())
    exponent -= at - point - 1 if point >= 0 else 0
    if count <= EXACT_DIGITS and -EXACT_POWER <= exponent <= 0:  # The quotient is rounded only once.
        numeral.value = (-1 if text[0] == c"-" else 1) * (digits / TENS[-exponent])
    else:  # Without its point, the text means the same in every locale.
        plain.assign(<const char*>text, at)
        if point >= 0:
            plain.erase(point, 1)
        numeral.value = strtod(plain.append(b"e").append(to_string(exponent)).c_str(), NULL)
        if point < 0 and at == length and (
            snprintf(exact, sizeof(exact), "%.0f", numeral.value) != length or memcmp(exact, text, length)
        ):
            numeral.fingerprint = fact(LONG_INTEGER, 0, hash_bytes(text, length))
            return 0
    if numeral.value == 0:  # -0 is 0.
        numeral.value = 0
    memcpy(&bits, &numeral.value, sizeof(bits))
    numeral.fingerprint = fact(DOUBLE, 0, bits)
    return 0
