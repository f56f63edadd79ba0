"""Regular expressions over code points, as flat postfix programs.

An expression is a `bytes` of 64-bit words, operands first. So it hashes, compares and pickles without recursion,
and equal expressions from different constraints find the same shared tables. It describes a whole text: a search
is written with `ANYTHING` on each side.

Each function below appends an `Op` and the words that belong to it. `sequence(text("ab"), optional(text("c")))` is

    TEXT 2 97 98   TEXT 1 99   REPEAT 0 1   SEQUENCE 2
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from oc_backend.grammar.expressions cimport (
    AFTER, AHEAD, AUTOMATON, BOTH, CHARS, EITHER, GREEDY, NEGATE, REPEAT, SEALED, SEQUENCE, STEPS, TEXT, Op,
)

Expr = bytes

UNBOUNDED = 2**31 - 1
LAST_CHAR = 0x10FFFF


cdef bytes program(operands, const uint64_t* words, size_t count):
    """The operands, and then these words."""
    cdef size_t size = count * sizeof(uint64_t)
    cdef bytes operand
    for operand in operands:
        size += len(operand)
    cdef bytes made = PyBytes_FromStringAndSize(NULL, size)
    cdef char* end = PyBytes_AS_STRING(made)
    for operand in operands:
        memcpy(end, PyBytes_AS_STRING(operand), len(operand))
        end += len(operand)
    memcpy(end, words, count * sizeof(uint64_t))
    return made


cdef bytes applied(Op op, bytes operand):
    cdef uint64_t word = op
    return program((operand,), &word, 1)


cdef bytes joined(Op op, parts):
    cdef uint64_t[2] words = [op, len(parts)]
    return parts[0] if len(parts) == 1 else program(parts, words, 2)


cdef bytes listed(operands, vector[uint64_t] words):
    return program(operands, words.data(), words.size())


cpdef bytes chars(ranges):
    """One code point from the inclusive ranges, which may overlap. Surrogates never match."""
    cdef vector[uint64_t] words = vector[uint64_t](2, CHARS)
    for first, last in ranges:
        words.push_back(first)
        words.push_back(last)
    words[1] = words.size() - 2
    return program((), words.data(), words.size())


cpdef bytes text(str literal):
    cdef vector[uint64_t] words = vector[uint64_t](2 + len(literal), TEXT)
    cdef Py_ssize_t i
    words[1] = len(literal)
    for i in range(len(literal)):
        words[2 + i] = <Py_UCS4>literal[i]
    return program((), words.data(), words.size())


cpdef bytes sequence_of(parts):
    return joined(SEQUENCE, parts)


cpdef bytes either_of(parts):
    return joined(EITHER, parts)


def sequence(*parts):
    return joined(SEQUENCE, parts)


def either(*parts):
    return joined(EITHER, parts)


def both(*parts):
    """The texts that every part matches. A part that holds `ahead` must run to the end of the text."""
    return joined(BOTH, parts)


cpdef bytes negate(bytes part):
    """The texts that the part does not match. A part that holds `ahead` must run to the end of the text."""
    return applied(NEGATE, part)


cpdef bytes repeat(bytes part, least=0, most=UNBOUNDED):
    """The part `least` to `most` times. The cost does not depend on the counts."""
    cdef uint64_t[3] words = [REPEAT, least, most]
    return program((part,), words, 3)


def optional(bytes part):
    return repeat(part, 0, 1)


def ahead(bytes rest):
    """Matches no text, where all that follows matches `rest`. `$` is `ahead(EMPTY)`."""
    return applied(AHEAD, rest)


def after(before):
    """Matches no text, where one of these flags of `Before` holds. `^` is `after(Before.START)`."""
    return listed((), [AFTER, before])


def sealed(bytes part):
    """The texts that the part matches as a whole: its `ahead` and `after` see nothing beyond its own ends."""
    return applied(SEALED, part)


def greedy(bytes part):
    """The part, which may not end before a character that it could take. It holds no `ahead` or `after`."""
    return applied(GREEDY, part)


def automaton(arcs):
    """The texts along the paths from state 0 to state 1, for arcs given as source, label and target.

    States are small numbers. No arc leaves state 1, and no label holds `ahead` or `after`. The length of its longest
    text is not worked out, so it must not be put under a least length alone.
    """
    labels = {}
    numbered = sorted([(source, labels.setdefault(label, len(labels)), target) for source, label, target in arcs])
    words = [word for arc in numbered for word in arc]
    return listed(labels, [AUTOMATON, len(labels), len(words)] + words)


def steps(digits, scale, first, last, step, not_multiples=()):
    """The numbers `first, first + step, ...` up to `last`, less the multiples of each of `not_multiples`.

    Each is padded with zeros to `digits` digits (at most 19), and a point goes before the last `scale` of them.
    Trailing zeros of the fraction may be left out, and then a bare point must be. The state is a remainder, so the
    cost does not depend on the step.
    """
    moduli = list(not_multiples)
    return listed((), [STEPS, digits, scale, first, last, step, len(moduli)] + moduli)


cdef size_t length_of(const uint64_t* operator) noexcept:
    """How many words the operator has, itself included."""
    cdef Op op = <Op>operator[0]
    if op in (CHARS, TEXT):
        return 2 + operator[1]
    if op == AUTOMATON:
        return 3 + operator[2]
    if op == STEPS:
        return 7 + operator[6]
    return 3 if op == REPEAT else 2 if op in (SEQUENCE, EITHER, BOTH, AFTER) else 1


cdef size_t operands_of(const uint64_t* operator) noexcept:
    cdef Op op = <Op>operator[0]
    return operator[1] if op in (SEQUENCE, EITHER, BOTH, AUTOMATON) else op not in (CHARS, TEXT, AFTER, STEPS)


def looks_around(bytes expression not None):
    """Whether it holds an assertion that is not sealed, and so would mean something else in a longer expression."""
    cdef vector[uint64_t] words = vector[uint64_t](len(expression) // sizeof(uint64_t))
    cdef vector[bint] stack  # the answer for each operand
    cdef size_t at = 0, _
    cdef bint looks
    memcpy(words.data(), PyBytes_AS_STRING(expression), len(expression))
    while at < words.size():
        looks = <Op>words[at] in (AHEAD, AFTER, GREEDY)
        for _ in range(operands_of(&words[at])):
            looks |= stack.back()
            stack.pop_back()
        stack.push_back(looks & (<Op>words[at] != SEALED))
        at += length_of(&words[at])
    return stack[0]


NOTHING = either()
EMPTY = sequence()
ANY_CHAR = chars([(0, LAST_CHAR)])
ANYTHING = repeat(ANY_CHAR)
SOMETHING = repeat(ANY_CHAR, 1)
