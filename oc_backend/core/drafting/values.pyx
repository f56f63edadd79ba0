"""Guesses the inside of a key, a value or prose: a listed word, a copy of earlier text, or that the value ends here."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from oc_backend.core.drafting.characters cimport is_digit, is_in_scalar, is_in_word, is_letter, is_lower
from oc_backend.core.drafting.guess cimport end_of, is_fresh
from oc_backend.core.drafting.history cimport BREAK, Match
from oc_backend.core.drafting.idioms cimport Idiom, find_idiom
from oc_backend.core.drafting.odds cimport (
    AFTER_CAPITAL, AFTER_DIGITS, AFTER_FRAGMENT, AFTER_FULL_DIGITS, AFTER_JOINED, AFTER_LETTERS, AFTER_SPACED,
    AFTER_SPACED_CAPITAL, AS_MANY_WORDS, DIGIT, ENDING, FEW_WORDS, FEWER_WORDS, FROM_OUTPUT, FROM_PROMPT, HAS_POINT,
    MAY_TAKE_DIGITS, MAY_TAKE_POINT, MORE_WORDS, NEW_WORD, ONE_WORD, REST_OF_TOKEN, REST_OF_WORD, SENTENCE, SEPARATOR,
    SHORT_WORD, WHOLE_ONLY, length_class,
)
from oc_backend.core.drafting.outline cimport (
    BEFORE_VALUE, COUNTED, IN_KEY, IN_PROSE, IN_SCALAR, IN_STRING, REPEATED, SEEN_ONCE, Field, Stretch, closer_of,
    length_of, top,
)
from oc_backend.core.drafting.structure cimport guess_follower
from oc_backend.core.machines.threads cimport Thread
from oc_backend.core.masking.reader cimport terminal_of
from oc_backend.core.network.network cimport QUOTE, Terminal
from oc_backend.core.tokens.suffixes cimport TEXT_END, end_of_symbol, first_suffix_from, symbol_at
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, drop_byte, fill_bytes, has_byte, next_byte

cdef enum:
    END = NO_BYTE  # in place of a byte: the value ends
    LONGEST_COMPARED = 256  # bytes of a value
    KEY_ENDING = 8  # bytes that an idiom can see of a key
    FRAGMENT_BYTES = 2
    SHORT_WORD_BYTES = 3
    SENTENCE_WORDS = 4

cdef float TRUSTED_COPY = 0.6
# That a quote goes on, after a word and after a sentence. These suit quotes of a sentence or two, and are not measured.
cdef float QUOTE_GOES_ON = 0.95
cdef float QUOTE_TAKES_SENTENCE = 0.35


cdef struct Option:
    int byte
    float odds

cdef Option NO_OPTION = Option(END, 0)


cdef inline bint is_in_string(Guess guess) noexcept nogil:
    return guess.outline.phase == IN_STRING or guess.outline.phase == IN_KEY


cdef inline Stretch written(Guess guess) noexcept nogil:
    """The key or the value so far."""
    return Stretch(end_of(guess) if guess.outline.phase == BEFORE_VALUE else guess.outline.start, end_of(guess))


cdef bint may_end(Guess guess) noexcept nogil:
    if is_in_string(guess):
        return has_byte(&guess.allowed, c'"') and not guess.outline.escaped
    return guess.outline.phase == IN_SCALAR and (
        has_byte(&guess.allowed, c",") or has_byte(&guess.allowed, closer_of(top(&guess.outline)))
    )


cdef bint match_precedent(Guess guess) noexcept nogil:
    """Copy what stood here the last time, if the text so far is the same but for its digits."""
    cdef const uint8_t* text = guess.history.text.data()
    cdef const Field* field = guess.field()
    cdef Stretch old = field.next_key if guess.outline.phase == IN_KEY else field.value, new = written(guess)
    cdef int at
    if not length_of(old) or length_of(new) > min(length_of(old), LONGEST_COMPARED):
        return False
    for at in range(length_of(new)):
        if text[old.start + at] != text[new.start + at]:
            if not (is_digit(text[old.start + at]) and is_digit(text[new.start + at])):
                return False
    guess.match = Match(old.start + length_of(new), length_of(new), False)
    guess.origin = REPEATED if guess.outline.phase == IN_KEY else field.trend
    return True


cdef void find_match(Guess guess) noexcept nogil:
    cdef ByteSet wanted = guess.allowed
    if guess.outline.phase != IN_PROSE:
        if match_precedent(guess) or length_of(written(guess)) <= is_in_string(guess):
            return
        if may_end(guess):
            fill_bytes(&wanted, True)
    guess.match = guess.history.find(&wanted)
    guess.origin = FROM_OUTPUT if guess.match.source >= guess.history.output_start else FROM_PROMPT


cdef bint ends_source(Guess guess) noexcept nogil:
    """Whether the text that is being copied has come to the end of what could be one value."""
    cdef const uint8_t* text = guess.history.text.data()
    cdef int source = guess.match.source
    cdef uint8_t byte = text[source], after = text[source + 1] if source + 1 < end_of(guess) else BREAK
    if not is_in_string(guess):
        return not is_digit(byte) and not (is_in_scalar(byte) and is_digit(after))
    if byte == c'"' or byte < c" ":
        return True
    if guess.origin != FROM_PROMPT:
        return False
    if byte == c" ":  # A name or a code ends where the sentence goes on in small letters.
        return is_lower(after) and is_name(text, written(guess))
    return byte in b".,;:!?)'" and not is_in_word(after)


cdef bint is_name(const uint8_t* text, Stretch value) noexcept nogil:
    """Whether it is a few words, none of them all in small letters."""
    cdef bint is_plain = True
    cdef int at
    for at in range(value.start + 1, min(value.end, value.start + LONGEST_COMPARED)):
        if text[at] == c" " and is_plain:
            return False
        is_plain = text[at] == c" " or (is_plain and is_lower(text[at]))
    return not is_plain


cdef Option counting_option(Guess guess) noexcept nogil:
    """Items are often numbered: after `"Step 1"` comes `"Step 2"`."""
    cdef const uint8_t* text = guess.history.text.data()
    cdef int at = guess.match.source
    cdef bint counts
    if guess.origin == COUNTED:
        counts = guess.match.length == guess.field().counter and text[at] < c"9"
    else:
        counts = guess.origin == SEEN_ONCE and text[at] == c"1" and text[at + 1] == c'"'
        counts = counts and text[at - 1] not in b"123456789"
    return Option(text[at] + 1, guess.odds.counting[guess.origin == COUNTED]) if counts else NO_OPTION


cdef Option copying_option(Guess guess) noexcept nogil:
    cdef uint8_t last = guess.history.text.back()
    cdef int byte, kind, length
    cdef Option counting
    if not guess.match.source:
        find_match(guess)
    if not guess.match.source:
        return NO_OPTION
    byte = guess.history.text[guess.match.source]
    if may_end(guess) and ends_source(guess):
        byte, kind = END, ENDING
    elif byte == BREAK or not has_byte(&guess.allowed, byte):
        return NO_OPTION
    elif is_digit(byte):
        counting = counting_option(guess)
        if counting.odds and has_byte(&guess.allowed, counting.byte):
            return counting
        kind = REST_OF_TOKEN if is_digit(last) and not is_fresh(guess) else DIGIT
    elif is_letter(byte):
        kind = NEW_WORD if not is_letter(last) else REST_OF_WORD if is_fresh(guess) else REST_OF_TOKEN
    else:
        kind = SEPARATOR
    length = 0 if guess.match.contested else length_class(guess.match.length)
    return Option(byte, guess.odds.copy[guess.origin][length][kind])


cdef int count_words(const uint8_t* text, Stretch value) noexcept nogil:
    """Runs of letters, and runs of digits."""
    cdef int count = 0, at
    for at in range(value.start + 1, min(value.end, value.start + LONGEST_COMPARED)):
        if is_in_word(text[at]):
            count += not is_in_word(text[at - 1]) or is_digit(text[at]) != is_digit(text[at - 1])
    return count


cdef inline bint may_take_digits(Guess guess) noexcept nogil:
    """Whether a token of digits could not have held more."""
    return end_of(guess) - guess.last_token_start >= guess.cutter.most_digits


cdef int last_token_kind(Guess guess) noexcept nogil:
    cdef const uint8_t* token = guess.history.text.data() + guess.last_token_start
    if is_digit(guess.history.text.back()):
        return AFTER_FULL_DIGITS if may_take_digits(guess) else AFTER_DIGITS
    if not is_fresh(guess):
        return AFTER_LETTERS
    if end_of(guess) - guess.last_token_start - (not is_letter(token[0])) <= FRAGMENT_BYTES:
        return AFTER_FRAGMENT
    if is_letter(token[0]):
        return AFTER_LETTERS if is_lower(token[0]) else AFTER_CAPITAL
    if token[0] == c" ":
        return AFTER_SPACED if is_lower(token[1]) else AFTER_SPACED_CAPITAL
    return AFTER_JOINED


cdef float string_end_odds(Guess guess) noexcept nogil:
    """A mark at a string's end goes into one token with the quote, so after a mark it does not end."""
    cdef const uint8_t* text = guess.history.text.data()
    cdef Stretch new = written(guess)
    cdef int words = count_words(text, new), shape
    cdef int before = count_words(text, guess.field().value) if guess.outline.phase == IN_STRING else 0
    if not is_in_word(text[new.end - 1]):
        return 0
    if before and before < 2 * SENTENCE_WORDS:
        shape = FEWER_WORDS if words < before else AS_MANY_WORDS if words == before else MORE_WORDS
    elif words > 1:
        shape = FEW_WORDS if words < SENTENCE_WORDS else SENTENCE
    else:
        shape = ONE_WORD if length_of(new) > SHORT_WORD_BYTES + 1 else SHORT_WORD
    return guess.odds.string_end[last_token_kind(guess)][shape]


cdef bint has_point(Guess guess, Stretch number) noexcept nogil:
    cdef int at
    for at in range(number.start, min(number.end, number.start + LONGEST_COMPARED)):
        if guess.history.text[at] == c".":
            return True
    return False


cdef Option number_option(Guess guess) noexcept nogil:
    cdef Stretch old = guess.field().value
    cdef int case = MAY_TAKE_POINT
    if has_byte(&guess.allowed, c"0") and may_take_digits(guess):
        case = MAY_TAKE_DIGITS
    elif has_point(guess, written(guess)):
        case = HAS_POINT
    elif not has_byte(&guess.allowed, c"."):
        case = WHOLE_ONLY
    elif has_point(guess, old) if length_of(old) else guess.outline.style.has_point:
        return Option(c".", guess.odds.point[not length_of(old)])
    return Option(END, guess.odds.number_end[case])


cdef inline int only_byte(const ByteSet* bytes_) noexcept nogil:
    cdef int byte = next_byte(bytes_, 0)
    return byte if byte != NO_BYTE and next_byte(bytes_, byte + 1) == NO_BYTE else NO_BYTE


cdef Option only_way_on(Guess guess) noexcept nogil:
    """As in a quotation, once it is clear from where."""
    cdef ByteSet onward = guess.allowed
    drop_byte(&onward, c'"')
    return NO_OPTION if only_byte(&onward) == NO_BYTE else Option(only_byte(&onward), guess.odds.only_way_on)


cdef Option quoting_option(Guess guess) noexcept nogil:
    """Inside a quote, the byte that most of the passages which are still open go on with."""
    cdef const Thread* thread = &guess.reader.threads[guess.reader.first]
    cdef const Terminal* terminal = terminal_of(guess.reader, thread.start)
    cdef uint8_t last = guess.history.text.back()
    cdef int symbol, first
    cdef float share
    if terminal.kind != QUOTE or not thread.depth:
        return NO_OPTION
    symbol = symbol_at(terminal.suffixes, (thread.low + thread.high) // 2, thread.depth)
    first = first_suffix_from(terminal.suffixes, thread.low, thread.high, thread.depth, symbol)
    share = end_of_symbol(terminal.suffixes, first, thread.high, thread.depth) - first
    share /= thread.high - thread.low
    if symbol == TEXT_END:
        return Option(END, share) if may_end(guess) else NO_OPTION
    if not may_end(guess) or is_in_word(<uint8_t>symbol):
        return Option(<uint8_t>symbol, share)
    if last in b".!?":
        return Option(END, 1 - QUOTE_TAKES_SENTENCE)
    return Option(<uint8_t>symbol, share * QUOTE_GOES_ON)


cdef Option likeliest_option(Guess guess) noexcept nogil:
    cdef Option best = copying_option(guess), ending
    if not best.odds and is_in_string(guess):
        best = only_way_on(guess)
    if not may_end(guess) or (best.odds and not is_fresh(guess)):
        return best
    ending = Option(END, string_end_odds(guess)) if is_in_string(guess) else number_option(guess)
    return ending if ending.odds > best.odds else best


cdef const Idiom* idiom_of_key(Guess guess, Stretch value) noexcept nogil:
    """For a string that has just begun, the idiom that the end of its key leads to."""
    cdef const uint8_t* text = guess.history.text.data()
    cdef Stretch key = top(&guess.outline).key
    cdef int key_bytes = min(length_of(key) - 2, KEY_ENDING), value_bytes = length_of(value) - 1
    cdef uint8_t joined[2 * KEY_ENDING]
    cdef const Idiom* idiom
    if guess.outline.phase != IN_STRING or key_bytes <= 0 or value_bytes >= KEY_ENDING:
        return NULL
    memcpy(joined, text + key.end - 1 - key_bytes, key_bytes)
    joined[key_bytes] = c"="
    memcpy(joined + key_bytes + 1, text + value.start + 1, value_bytes)
    idiom = find_idiom(joined, key_bytes + 1 + value_bytes)
    return idiom if idiom and idiom.length > value_bytes + 1 else NULL


cdef Option idiom_option(Guess guess) noexcept nogil:
    cdef Stretch value = written(guess)
    cdef const Idiom* idiom
    if guess.outline.phase == IN_PROSE or not length_of(value):
        return NO_OPTION
    idiom = idiom_of_key(guess, value)
    if not idiom:
        idiom = find_idiom(guess.history.text.data() + value.start, length_of(value))
    return Option(idiom.byte, idiom.odds) if idiom and has_byte(&guess.allowed, idiom.byte) else NO_OPTION


cdef int guess_text(Guess guess) except -1 nogil:
    """Add a byte or a word."""
    cdef int forced = only_byte(&guess.allowed)
    cdef Option best, idiom
    if guess.reader is not None and not guess.match.source and guess.gather() and guess.listed.is_likely():
        return guess.say_listed()
    if forced != NO_BYTE and not (guess.outline.phase == IN_PROSE and guess.reader.accepts()):
        return guess.say(forced, 1)
    if guess.outline.phase == IN_SCALAR and may_end(guess) and not is_digit(guess.history.text.back()):
        return guess_follower(guess, 1)
    best = quoting_option(guess) if guess.reader is not None else NO_OPTION
    if best.odds > TRUSTED_COPY:
        return guess.say(c'"' if best.byte == END else <uint8_t>best.byte, best.odds)
    best = likeliest_option(guess)
    if not guess.match.source or best.odds < TRUSTED_COPY:  # The request's own text comes before any idiom.
        idiom = idiom_option(guess)
        best = idiom if idiom.odds > best.odds else best
    if not best.odds:
        return False
    if best.byte == END:
        return guess.say(c'"', best.odds) if is_in_string(guess) else guess_follower(guess, best.odds)
    return guess.say(best.byte, best.odds)
