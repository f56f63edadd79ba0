cimport cython

cpdef enum Encoding:  # how a lexeme's code points become bytes
    UTF8 = 0
    JSON = 1  # in quotes, as json.dumps(ensure_ascii=False) writes them
    ANY_JSON = 2  # in quotes, with every escape; for free strings only

cpdef enum Action:  # what a terminal asks of its rule's frame, and does to it
    NO_ACTION = 0
    OPEN_FRAME = 1  # starts a frame, whose count stops rising at `most`
    COUNT = 2  # needs `least` <= count <= `most`, then adds one
    CHECK_COUNT = 3  # needs `least` <= count <= `most`
    # The rest are judged by the object table number `table`.
    MORE_KEYS = 4  # needs some key that may still follow
    KEY = 5  # word i is key i with its `value_kind`, and reads as the terminal i + 1 places after this one
    OTHER_KEY = 6  # an undeclared key, which meets the demands whose bits are in `witnesses`
    CLOSE_OBJECT = 7  # needs that nothing is missing

cpdef enum Role:  # bits that say what a terminal's text is to the rest of the core
    SPELLS_TOKENS = 1  # a special token spelled in Grammar.names may stand for some of its text
    PROSE = 2  # not part of the JSON that side memory follows
    REMEMBERS = 4  # the bracket of an array, or the colon of a property, whose values a rule compares
    BEFORE_INEXHAUSTIBLE = 8  # leads to a value under a rule, with more choices than side memory can hold
    BEFORE_EXHAUSTIBLE = 16  # leads to a value or key under a rule, whose choices can be used up
    ENDLESS_KEY = 32  # an undeclared key, whose every prefix can go on endlessly; it must be new to its object
    EXHAUSTIBLE_KEY = 64  # any other undeclared key
    LONGEST = 128  # a UTF-8 pattern that may not end before a byte on which its expression could go on
    BY_WORD = 256  # distinct words, none empty, that each read as a terminal of their own, as those of a KEY do
    JUDGED = 512  # its checks may refuse it, where an array has few values left
    LEADS_TO_RULE = 1024  # the colon, comma or bracket before a value whose every byte a rule judges
    ONE_SPELLING = 2048  # no two of its texts have one value
    BEFORE_NEW = 4096  # leads to a value that must be new to its pool


cdef class Lexeme:
    cdef tuple fields  # the subclass's, in the order that its constructor takes them
    cdef Py_hash_t known_hash  # 0 until asked for


@cython.final
cdef class Pattern(Lexeme):
    cdef readonly bytes expression
    cdef readonly int encoding
    cdef readonly int least
    cdef readonly int most


@cython.final
cdef class Words(Lexeme):
    cdef readonly tuple strings
    cdef readonly int encoding


@cython.final
cdef class TokenSet(Lexeme):
    cdef readonly tuple tokens
    cdef readonly bint exclude
    cdef readonly bint specials


@cython.final
cdef class Substring(Lexeme):
    cdef readonly object chunks
    cdef object index  # the core's, kept here so that it outlives a generation of tables


@cython.final
cdef class Imported(Lexeme):
    cdef readonly int slot
    cdef readonly int encoding


@cython.final
cdef class Quote(Lexeme):
    cdef readonly tuple texts
    cdef readonly Pattern pattern
    cdef readonly bytes reaches
    cdef object index  # as for a Substring


@cython.final
cdef class Dictated(Lexeme):
    pass


@cython.final
cdef class Terminal:
    cdef readonly Lexeme lexeme
    cdef readonly int roles
    cdef readonly int action
    cdef readonly int least
    cdef readonly int most
    cdef readonly int table
    cdef readonly int witnesses
    cdef readonly tuple checks
    cdef readonly int most_tokens
    cdef readonly int value_kind
    cdef readonly int judge
