cdef enum:  # where a copy comes from; the first four are the field's last value, by its trend
    FROM_OUTPUT = 4
    FROM_PROMPT = 5

cdef enum:  # what a copy goes on with
    REST_OF_TOKEN  # a letter or digit after one that was guessed too
    REST_OF_WORD  # a letter, where the model has ended a token
    NEW_WORD
    DIGIT
    SEPARATOR
    ENDING  # the value ends, as its source does

cdef enum:  # the last token of a string that might end
    AFTER_FRAGMENT  # one or two letters
    AFTER_LETTERS
    AFTER_CAPITAL  # a word that starts with one
    AFTER_SPACED  # a space and a word
    AFTER_SPACED_CAPITAL
    AFTER_JOINED  # a mark and a word, such as `.com`
    AFTER_DIGITS
    AFTER_FULL_DIGITS  # as many as a token holds

cdef enum:  # the shape of that string so far
    SHORT_WORD
    ONE_WORD
    FEW_WORDS
    SENTENCE
    FEWER_WORDS  # than the field's last value
    AS_MANY_WORDS
    MORE_WORDS

cdef enum:  # the state of a number that might end
    WHOLE_ONLY
    MAY_TAKE_POINT
    HAS_POINT
    MAY_TAKE_DIGITS  # the model's last token could not have held more

cdef enum:  # what speaks for a comma, or for a bracket
    HAD_COMMA  # this key did, the last time
    HAD_BRACKET
    KEYS_AHEAD
    ONE_KEY_AHEAD
    NO_KEY_AHEAD
    FREE_KEYS
    FIRST_ITEM
    SECOND_ITEM
    LATER_ITEM
    FEWER_ITEMS  # than this array had the last time
    AS_MANY_ITEMS
    COMMA_PASSED_UP  # the model's last token could have held it


cdef struct Odds:
    float copy[6][5][6]  # by source, length in common (see `length_class`) and what comes
    float string_end[8][7]
    float number_end[4]
    float comma[12]
    float counting[2]  # that a digit rises, in a field seen once, and in one that has counted
    float value_start[3]  # as the last time; the only kind of value that may come; one of several
    float point[2]  # in a number, if the field's last one had it; else if the last number anywhere did
    float only_way_on  # the one byte that a string can take but for its end
    float gap


cdef const Odds* odds_table() noexcept nogil


cdef inline int length_class(int length) noexcept nogil:
    return 0 if length < 2 else 1 if length < 5 else 2 if length < 9 else 3 if length < 17 else 4
