"""Narrows a mask to the tokens after which an ending is known to fit.

Tokens are judged in groups that lead to one thread: a recipe's shares, split by the state that they leave a pattern in.
The structure's estimate decides for a group, unless a stateful rule or a longest match could lengthen its ending. Then,
unless there is room for the worst that rules can do, real endings are found: for each token of a small group, and for
one of a large group, with a margin for the others.

The caller holds `Program.lock`, which is let go whenever a table must be built.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.endings.spelling cimport flags_for
from oc_backend.core.endings.symbols cimport FREE_KEY_TOKENS, NO_ENDING, OPENS_FREE_KEY, OPENS_RULED, count_ruled
from oc_backend.core.lexer.outcomes cimport Outcomes, OutcomesKey
from oc_backend.core.machines.machine cimport shift
from oc_backend.core.machines.threads cimport Thread, step_pattern
from oc_backend.core.masking.completion cimport complete, count_token, ends_within_limit
from oc_backend.core.masking.reader cimport begin_step, is_at_risk, save, terminal_of, unwind
from oc_backend.core.network.network cimport DICTATED, PATTERN, QUOTE, WORDS, Terminal
from oc_backend.core.rules.memory cimport BETWEEN, IN_STRING, Cursor
from oc_backend.core.tokens.parts cimport Part, add_part, clear_bit, has_bit, set_bit
from oc_backend.core.tokens.trie cimport HAS_QUOTE, Node, Tokens, child_of, last_bytes, token_bytes, token_length
from oc_backend.grammar.terminals cimport BY_WORD, KEY
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, next_byte
from oc_backend.support.integers cimport UNBOUNDED, lowest_bit

cdef enum:
    SMALL_GROUP = 48
    MOST_RULED = 64  # values in an ending that is worth a trial. Each is found by a search past the earlier ones.
    TRIAL_WORK = 400  # beside the reader's. Past `step_work` in all, the tokens that are left count as not fitting.
    ENDING_WORK = 300  # for each token of a long ending...
    SHORT_ENDING = 16  # ...which has more than so many
    # Another token's text can collide with a later value, which then takes another character or two...
    MARGIN = 4
    ECHO_MARGIN = 2  # ...and it is written again in each echo.
    REPEATED_TOKENS = 32  # that it may take to write again what one token adds to a value
    ORDER_MARGIN = 8  # It can also need all of its source's digits to get past that.


cdef int fits_by_trial(Narrower self, int token, int room) except -1 nogil:
    """Read the token, and look for a real ending."""
    cdef size_t count = self.reader.saved.size()
    cdef bint fitting = False
    cdef int tokens = 0
    if self.trial_work < 0:
        return False
    begin_step(self.reader)
    save(self.reader)
    if self.planner.read(token) and count_token(self.reader, self.endings):
        tokens = 0 if room == UNBOUNDED else complete(self.reader, self.endings, room, NULL)
        fitting = tokens <= room
    unwind(self.reader, count)
    if room != UNBOUNDED:
        self.trial_work -= TRIAL_WORK + self.reader.work
        self.trial_work -= ENDING_WORK * max(tokens - SHORT_ENDING, 0) if tokens < NO_ENDING else 0
    return fitting


cdef int list_open(Narrower self, const Part* group, const uint32_t* within) except -1 nogil:
    """Put into `ids` the group's tokens that the wide mask has and the row lacks, stopping soon after a small group."""
    cdef uint32_t token, bits
    cdef int i
    self.ids.clear()
    for i in range(self.words if group.dense else group.count):
        if self.ids.size() > SMALL_GROUP:
            break
        if group.dense:
            bits = group.data[i] & self.wide[i] & ~self.row[i] & (within[i] if within else ~0U)
            while bits:
                self.ids.push_back(32 * i + lowest_bit(bits))
                bits &= bits - 1
        else:
            token = group.data[i]
            if has_bit(self.wide, token) and not has_bit(self.row, token) and (not within or has_bit(within, token)):
                self.ids.push_back(token)
    return 0


cdef void allow(Narrower self, const Part* group, const uint32_t* within) noexcept nogil:
    cdef int i
    if not within:
        add_part(self.row, group, self.words)
    elif group.dense:
        for i in range(self.words):
            self.row[i] |= group.data[i] & within[i]
    else:
        for i in range(group.count):
            if has_bit(within, group.data[i]):
                set_bit(self.row, group.data[i])


cdef inline bint is_unsure(Narrower self, const Share* share, int flags) noexcept nogil:
    return share.at_risk or flags & OPENS_RULED or self.endings.has_longest


cdef int64_t find_worst_detour(Narrower self) noexcept nogil:
    """A value that is repeated may be an earlier one, the one being written, or one that the next token holds."""
    cdef const Cursor* cursor
    cdef int64_t written
    if self.reader.memory is None or self.endings.has_longest:
        return NO_ENDING
    if not self.endings.repeats_values:
        return self.endings.detour
    cursor = &self.reader.memory.cursor
    written = self.reader.memory.text.size() - cursor.value_begin
    if cursor.top.within or (cursor.phase == BETWEEN and not cursor.top.has_value):
        written = self.reader.memory.text.size() if cursor.top.within else 0
    return self.endings.detour + max(written, <int64_t>cursor.longest) + REPEATED_TOKENS


cdef inline int64_t room_under_rules(Narrower self, int64_t room, int flags) noexcept nogil:
    """What is left of the room after the worst that rules can do to an ending with these flags, and to its first value.
    """
    return max(room - self.detour * (count_ruled(flags) + 1), -1)


cdef int fits_by_far(Narrower self, const Thread* after, int flags) except -1 nogil:
    cdef int room = room_under_rules(self, self.room, flags), again = 0
    if room < 0 or self.endings.estimate(after, room, &again, NULL) > room:
        return False
    return count_ruled(again) <= count_ruled(flags)


cdef int is_within_limit(Narrower self, const Thread* after) except -1 nogil:
    """Whether a thread that this token leads to can end within its terminal's token limit."""
    return ends_within_limit(self.endings, terminal_of(self.reader, after.start), after, after.depth + 1)


cdef int words_fit_by_far(Narrower self, const Thread* after, uint32_t token, int margin) except -1 nogil:
    """Whether one token of a list of words fits with room to write its longest twice more. Then all do."""
    cdef int terminal = self.reader.machine.starts[after.start].terminal
    cdef const Terminal* entry = &self.reader.network.terminals[terminal]
    cdef int64_t room = self.room - margin - 2 * self.endings.rests[terminal]
    if entry.kind not in (WORDS, QUOTE) or entry.action == KEY or entry.roles & BY_WORD or room < 0:
        return False
    if self.sampled_start != after.start:
        self.sampled_start, self.sample_fits = after.start, fits_by_trial(self, token, room)
    return self.sample_fits


cdef int judge(
    Narrower self, const Share* share, const Thread* after, const Part* group, const uint32_t* within
) except -1 nogil:
    """Allow the tokens of a group, as far as they are `within` a row, if an ending fits after the thread that they lead
    to.
    """
    cdef int flags = 0, margin
    cdef bint all_fit
    cdef uint32_t token
    if not is_within_limit(self, after):
        return 0
    if self.room != UNBOUNDED:
        if self.endings.estimate(after, self.room, &flags, NULL) > self.room:
            return 0
        if is_unsure(self, share, flags) and not fits_by_far(self, after, flags):
            if count_ruled(flags) > MOST_RULED and self.detour < NO_ENDING:
                return 0
            list_open(self, group, within)
            margin = MARGIN + ECHO_MARGIN * self.reader.network.dictated
            margin += ORDER_MARGIN * terminal_of(self.reader, after.start).is_governed
            if self.ids.size() > SMALL_GROUP:
                all_fit = fits_by_trial(self, self.ids.back(), self.room - margin)
            else:
                all_fit = not self.ids.empty() and words_fit_by_far(self, after, self.ids.back(), margin)
            if not all_fit:
                for token in self.ids:
                    if fits_by_trial(self, token, self.room):
                        set_bit(self.row, token)
                return 0
    allow(self, group, within)
    return 0


cdef int fits_whole(Narrower self, const Share* share) except -1 nogil:
    """Whether an ending fits wherever in its pattern a token stops."""
    cdef int terminal = self.reader.machine.starts[share.thread.start].terminal, flags = 0, spare, position
    cdef const Terminal* entry = &self.reader.network.terminals[terminal]
    cdef int64_t rest = self.endings.rests[terminal]
    if entry.most_tokens and (share.thread.depth + 1 + rest > entry.most_tokens or not self.endings.speller.spells_all):
        return False
    if self.room == UNBOUNDED:
        return True
    if not self.endings.speller.spells_all or rest + FREE_KEY_TOKENS > self.room:
        return False
    spare = self.room - rest - FREE_KEY_TOKENS
    position = shift(self.reader.machine, share.thread.start)
    if self.endings.tokens_after(position, spare, &flags) > spare:
        return False
    if not is_unsure(self, share, flags | flags_for(self.reader.network.tables.lexicon, entry)):
        return True
    spare = room_under_rules(self, spare, flags)
    return spare >= 0 and self.endings.tokens_after(position, spare, &flags) <= spare


cdef int judge_pattern(Narrower self, const Share* share) except -1 nogil:
    cdef int unreached = max(share.thread.low - self.planner.tokens.height, 0)  # of the least length, by any token
    cdef OutcomesKey key = OutcomesKey(share.thread.state, share.node, share.thread.low - unreached)
    cdef const uint32_t* within = NULL
    cdef const Outcomes* outcomes
    cdef vector[uint32_t] row
    cdef Thread after = share.thread
    cdef int i
    if fits_whole(self, share):
        allow(self, &share.tokens, NULL)
        return 0
    outcomes = self.reader.network.tables.outcomes(key, &self.reader.program.lock)
    if share.thread.high != UNBOUNDED or unreached:
        row.resize(self.words)
        add_part(row.data(), &share.tokens, self.words)
        within = row.data()
    for i in range(outcomes.count):
        after.state, after.low = outcomes.each[i].state, outcomes.each[i].least + unreached
        judge(self, share, &after, &outcomes.each[i].tokens, within)
    return 0


cdef int stays_fitting(Narrower self) except -1 nogil:
    """Whether all threads are in a dictated string that can be finished in time, however it goes on."""
    cdef Thread thread
    cdef int flags = 0
    cdef size_t i
    if self.room == UNBOUNDED or self.reader.memory is None or self.reader.memory.cursor.phase != IN_STRING:
        return False
    for i in range(self.reader.first, self.reader.threads.size()):
        thread = self.reader.threads[i]
        if terminal_of(self.reader, thread.start).kind != DICTATED:
            return False
        self.endings.estimate(&thread, self.room, &flags, NULL)
        if not fits_by_far(self, &thread, flags):
            return False
    return True


cdef int judge_others(Narrower self) except -1 nogil:
    """The tokens that no share spoke for: stop and special tokens, and those that only the reader could find."""
    cdef bint inner_fit = stays_fitting(self)
    cdef uint32_t bits, token
    cdef int i
    for i in range(self.words):
        bits = self.wide[i] & ~self.judged[i] & ~self.row[i]
        while bits:
            token, bits = 32 * i + lowest_bit(bits), bits & (bits - 1)
            if inner_fit and not self.planner.tokens.traits[token] & HAS_QUOTE:
                set_bit(self.row, token)
            elif self.planner.is_stop(token) or fits_by_trial(self, token, self.room):
                set_bit(self.row, token)
    return 0


cdef bint has_in_share(const Share* share, uint32_t token) noexcept nogil:
    cdef int i
    if share.tokens.dense:
        return has_bit(share.tokens.data, token)
    for i in range(share.tokens.count):
        if share.tokens.data[i] == token:
            return True
    return False


cdef int bytes_below(Tokens tokens, const Node* node, uint32_t token) noexcept nogil:
    """How many of a token's bytes lie below a node, of the vocabulary's trie or of a trie of remainders."""
    cdef int i
    if tokens.root.entries <= node.entries < tokens.root.entries + tokens.root.total:
        return token_length(tokens, token) - node.depth
    for i in range(node.total):
        if node.entries[i].token == token:
            return node.entries[i].length - node.depth
    return 0


cdef int step_below(Narrower self, const Share* share, uint32_t token, Thread* thread) except -1 nogil:
    """Move a share's thread over the token's bytes that are its pattern's. False if it cannot take them."""
    cdef int count = bytes_below(self.planner.tokens, share.node, token), i
    for i in range(count):
        if not step_pattern(self.endings.speller.lexicon, thread, last_bytes(self.planner.tokens, token, count)[i]):
            return False
    return count > 0


@cython.final
cdef class Narrower:
    def __cinit__(self, Planner planner not None, Endings endings not None):
        self.reader, self.planner, self.endings, self.words = planner.reader, planner, endings, planner.tokens.words

    cdef int narrow(self, const uint32_t* wide, int room, uint32_t* row) except -1 nogil:
        cdef Thread thread
        cdef Share share
        cdef size_t i
        self.wide, self.row, self.room = wide, row, room
        self.trial_work, self.sampled_start = self.reader.machine.most_work, -1
        self.detour = find_worst_detour(self)
        memset(row, 0, self.words * sizeof(uint32_t))
        self.judged.assign(self.words, 0)
        self.shares.clear()
        for i in range(self.reader.first, self.reader.threads.size() if room >= 0 else 0):
            thread = self.reader.threads[i]
            self.reader.program.recipes.list_shares(&thread, is_at_risk(self.reader), &self.shares)
        for share in self.shares:
            add_part(self.judged.data(), &share.tokens, self.words)
            if terminal_of(self.reader, share.thread.start).kind == PATTERN:
                judge_pattern(self, &share)
            else:
                judge(self, &share, &share.thread, &share.tokens, NULL)
        # Tables take these for text, which says nothing of where they really lead.
        forget_tokens(self, &self.planner.stops)
        forget_tokens(self, &self.reader.network.reserved)
        if self.reader.memory is not None:
            forget_refused_keys(self)
        judge_others(self)
        for i in range(<size_t>self.words):
            row[i] &= wide[i]
        return 0

    cdef int find_witness(self, uint32_t token, vector[int]* tokens) except -1 nogil:
        """Add the ending on whose strength the last mask has a token, and tell whether the structure vouches for one.

        The reader may merge that reading with others, whose shortest ending in bytes takes more tokens.
        """
        cdef vector[int] text
        cdef Share share
        cdef Thread after
        cdef int flags = 0
        if not has_bit(self.judged.data(), token):
            return False
        for share in self.shares:
            after = share.thread
            if not has_in_share(&share, token) or (
                terminal_of(self.reader, after.start).kind == PATTERN and not step_below(self, &share, token, &after)
            ):
                continue
            if is_within_limit(self, &after) and self.endings.estimate(&after, self.room, &flags, &text) <= self.room:
                if not is_unsure(self, &share, flags) and not flags & OPENS_FREE_KEY:
                    return self.endings.speller.cut(text.data(), text.size(), tokens) < NO_ENDING
        return False


cdef inline void forget_token(Narrower self, uint32_t token) noexcept nogil:
    """Take back what the shares said of it, so that it is judged by trial."""
    clear_bit(self.row, token)
    clear_bit(self.judged.data(), token)


cdef void forget_tokens(Narrower self, const vector[int]* tokens) noexcept nogil:
    cdef size_t i
    for i in range(tokens.size()):
        forget_token(self, tokens[0][i])


cdef int forget_refused_keys(Narrower self) except -1 nogil:
    """A share takes any key for an undeclared one. A token that ends a declared key leads somewhere else."""
    cdef const Node* quote = child_of(self.planner.tokens.root, c'"')
    cdef ByteSet endings = self.reader.memory.cursor.endings
    cdef int byte = next_byte(&endings, 0), i
    cdef uint32_t token
    if quote and self.reader.memory.cursor.phase == IN_STRING and self.reader.memory.may_repeat(b'"', 1):
        for i in range(quote.total):
            forget_token(self, quote.entries[i].token)
    while byte != NO_BYTE:
        for token in self.planner.tokens.before_quote[byte]:
            if has_bit(self.wide, token) and self.reader.memory.may_repeat(
                token_bytes(self.planner.tokens, token), token_length(self.planner.tokens, token)
            ):
                forget_token(self, token)
        byte = next_byte(&endings, byte + 1)
    return 0
