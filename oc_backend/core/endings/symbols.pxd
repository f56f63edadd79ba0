# An *ending* is a text that finishes an output. It is a row of symbols: each a byte or a token's id, with these flags.

cdef enum:
    VALUE_BITS = (1 << 24) - 1
    WHOLE_TOKEN = 1 << 24  # the value is a token, to be read as itself
    OPENS_TERMINAL = 1 << 25
    # A terminal with a token limit shares no token with its neighbours, so that it takes no more than it would alone.
    CUT_BEFORE = 1 << 26
    CUT_AFTER = 1 << 27
    # The structure alone cannot vouch for what follows these:
    OPENS_RULED = 1 << 28  # a value under a stateful rule
    OPENS_FREE_KEY = 1 << 29  # an undeclared key, which a character or two make new if it is not
    OPENS_NEW = 1 << 30  # a value that must be new to its pool, though another reading would take an old one

cdef enum:
    NO_ENDING = 1 << 29  # as a length or a weight: none is known. A few of these can be added without overflow.
    MOST_SYMBOLS = 1 << 20  # in a known ending
    FREE_KEY_TOKENS = 3  # what making such a key new can add


cdef inline int flags_in(const int* symbols, size_t count) noexcept nogil:
    # All their flags, and in place of a value how many of them open a ruled one.
    cdef int flags = 0, ruled = 0
    cdef size_t i
    for i in range(count):
        flags |= symbols[i]
        ruled += symbols[i] & OPENS_RULED != 0
    return flags & ~VALUE_BITS | ruled


cdef inline int count_ruled(int flags) noexcept nogil:
    return flags & VALUE_BITS
