"""Whether the text alone tells which terminal was read and where it ended. When in doubt, it does not.

Length bounds are left out, and a search gives up after a fixed number of states, so answers are the same warm or cold.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.algorithm cimport binary_search
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport Lexicon
from oc_backend.core.machines.threads cimport Thread, add_next_bytes, begin_thread, is_whole, step_pattern, step_words
from oc_backend.core.network.network cimport DICTATED, PATTERN, QUOTE, SUBSTRING, TOKENS, WORDS, Terminal
from oc_backend.core.tokens.parts cimport unpack
from oc_backend.core.tokens.trie cimport Tokens, is_text, token_bytes
from oc_backend.core.tokens.words cimport WordList
from oc_backend.grammar.terminals cimport KEY, LONGEST, OTHER_KEY, SPELLS_TOKENS
from oc_backend.support.bytesets cimport (
    NO_BYTE, ByteSet, add_bytes, fill_bytes, has_byte, has_no_bytes, next_byte, share_bytes,
)
from oc_backend.support.integers cimport UNBOUNDED
from oc_backend.support.interner cimport Interner, count_of, intern

cdef enum:
    MOST_STATES = 600


cdef struct Overlap:
    ByteSet after_left  # what the right terminal can go on with where the left one ends
    ByteSet after_right
    bint same  # they share a text


cdef inline int step(Lexicon lexicon, const Terminal* terminal, Thread* thread, int byte) except -1:
    return step_pattern(lexicon, thread, byte) if thread.state else step_words(terminal.words.spans, thread, byte)


cdef Thread unbounded(const Terminal* terminal) noexcept:
    return Thread(terminal.state, 0, 0, UNBOUNDED, 0) if terminal.state else begin_thread(terminal, 0)


cdef int search(Lexicon lexicon, const Terminal* left, const Terminal* right, Overlap* found) except -1:
    """Read both terminals side by side."""
    cdef vector[pair[Thread, Thread]] pending
    cdef pair[Thread, Thread] here, there
    cdef ByteSet ours, theirs
    cdef Interner seen
    cdef int byte
    cdef size_t count
    memset(found, 0, sizeof(Overlap))
    pending.push_back(pair[Thread, Thread](unbounded(left), unbounded(right)))
    while not pending.empty():
        here = pending.back()
        pending.pop_back()
        fill_bytes(&ours, False)
        fill_bytes(&theirs, False)
        add_next_bytes(lexicon, left, &here.first, &ours)
        add_next_bytes(lexicon, right, &here.second, &theirs)
        if not seen.ends.empty():
            found.same |= is_whole(left, &here.first) and is_whole(right, &here.second)
            if is_whole(left, &here.first):
                add_bytes(&found.after_left, &theirs)
            if is_whole(right, &here.second):
                add_bytes(&found.after_right, &ours)
        byte = next_byte(&ours, 0)
        while byte != NO_BYTE:
            there, count = here, count_of(&seen)
            if (
                has_byte(&theirs, byte) and step(lexicon, left, &there.first, byte)
                and step(lexicon, right, &there.second, byte)
                and <size_t>intern(&seen, <int*>&there, sizeof(there) // sizeof(int)) == count
            ):
                pending.push_back(there)
            byte = next_byte(&ours, byte + 1)
        if count_of(&seen) > MOST_STATES or (found.same and left != right):
            memset(found, 255, sizeof(Overlap))
            break
    return 0


cdef int search_once(Lexicon lexicon, const Terminal* left, const Terminal* right, Overlap* found) except -1:
    if left.kind != PATTERN or right.kind != PATTERN:
        return search(lexicon, left, right, found)
    cdef object key = <uint64_t>left.state.number << 32 | <uint64_t>right.state.number << 1 | (left == right)
    known = lexicon.findings.get(key)
    if known is None:
        search(lexicon, left, right, found)
        lexicon.findings[key] = (<char*>found)[:sizeof(Overlap)]
    else:
        memcpy(found, <char*><bytes>known, sizeof(Overlap))
    return 0


cdef int shares_tokens(Network network, const Terminal* whole, const Terminal* other) except -1:
    """Whether a token of a TOKENS terminal could also be read as the other terminal, or start it."""
    cdef Tokens tokens = network.tables.tokens
    cdef vector[uint32_t] ours, theirs
    cdef uint32_t token
    if tokens is None:
        return whole.excludes
    unpack(&whole.tokens, tokens.words, &ours)
    unpack(&other.tokens, tokens.words, &theirs)
    for token in ours:
        if binary_search(theirs.begin(), theirs.end(), token) or (
            (is_text(tokens, token) or other.roles & SPELLS_TOKENS)
            and has_byte(&other.starts, token_bytes(tokens, token)[0])
        ):
            return True
    return False


cdef inline bint are_keys_of_one_object(const Terminal* declared, const Terminal* undeclared) noexcept:
    return declared.action == KEY and undeclared.action == OTHER_KEY and declared.table == undeclared.table


cdef int overlap(Network network, int left, int right) except -1:
    """Whether one of two terminals can end where the other does too, or reads the byte that comes next."""
    cdef const Terminal* one = &network.terminals[left]
    cdef const Terminal* other = &network.terminals[right]
    cdef Overlap found
    if one.kind == TOKENS or other.kind == TOKENS:
        return shares_tokens(network, one, other) if one.kind == TOKENS else shares_tokens(network, other, one)
    if not share_bytes(&one.starts, &other.starts):
        return False
    if one.kind in (DICTATED, QUOTE, SUBSTRING) or other.kind in (DICTATED, QUOTE, SUBSTRING):
        return True
    if are_keys_of_one_object(one, other) or are_keys_of_one_object(other, one):
        return False  # Side memory keeps an object's declared keys out of its undeclared ones.
    search_once(network.tables.lexicon, one, other, &found)
    if found.same:
        return True
    return share_bytes(&found.after_left, &one.follow) or share_bytes(&found.after_right, &other.follow)


cdef bint has_prefix_of_another(const WordList* words) noexcept:
    """The words are sorted, so such a word comes just before one that it starts."""
    cdef int i
    for i in range(1, words.count):
        if words.spans[i - 1].length < words.spans[i].length and not memcmp(
            words.spans[i - 1].data, words.spans[i].data, words.spans[i - 1].length
        ):
            return True
    return False


cdef int runs_on(Network network, int terminal) except -1:
    """Whether the terminal can end, and yet go on with a byte that may also follow it."""
    cdef const Terminal* entry = &network.terminals[terminal]
    cdef Lexicon lexicon = network.tables.lexicon
    cdef Overlap found
    if entry.kind in (TOKENS, DICTATED) or entry.quoted or has_no_bytes(&entry.follow):
        return False
    if entry.kind in (QUOTE, SUBSTRING) or entry.roles & LONGEST:
        return entry.kind in (QUOTE, SUBSTRING)
    if entry.kind == PATTERN and not share_bytes(&lexicon.patterns[entry.pattern].alphabet, &entry.follow):
        return False
    if entry.kind == WORDS and not has_prefix_of_another(&entry.words):
        return False
    search_once(lexicon, entry, entry, &found)
    return share_bytes(&found.after_left, &entry.follow)
