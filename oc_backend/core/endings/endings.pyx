"""The ending of a position or of a thread, and a bound on its tokens.

A position's ending is the lightest chain of routes from one of its items out through the rules that called it. A
thread's is the rest of its terminal and then that. The two are cut apart, so that each is worked out once; cut
together, they can only take fewer tokens.

Each question comes with `enough`: any answer up to that will do, which is often found without cutting anything.
"""

cimport cython
from libc.stdint cimport uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair

from oc_backend.core.endings.reach cimport find_detour, find_reach, longest_rest
from oc_backend.core.endings.routes cimport Route, add_text
from oc_backend.core.endings.spelling cimport flags_for
from oc_backend.core.endings.symbols cimport FREE_KEY_TOKENS, MOST_SYMBOLS, NO_ENDING, OPENS_FREE_KEY, flags_in
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.machine cimport ITEM_INTS, Item
from oc_backend.core.machines.threads cimport may_come, position_after
from oc_backend.core.network.network cimport BEGINNING, PATTERN, Terminal, end_of
from oc_backend.grammar.terminals cimport BY_WORD, KEY, LONGEST
from oc_backend.support.interner cimport find, intern, interner_bytes, length_of, sequence_of

cdef enum:
    MOST_KEYS = 64  # that are tried for one thread, beside the required ones
    MOST_ITEMS = 100_000  # that are visited for one position


cdef struct Climb:
    # An item that the search for a position's ending has reached, and the route from it to its rule's end.
    Item item
    Route route
    int below  # the climb that returned to it, or -1


cdef struct RestKey:
    PatternState* state
    int64_t least


cdef int find_ending(Endings self, int position, vector[int]* text) except -1 nogil:
    """Dijkstra's algorithm over items."""
    cdef priority_queue[pair[int, int]] lightest  # the negatives of a weight and of a climb's number
    cdef vector[Climb] climbs
    cdef vector[Item] items
    cdef Interner done
    cdef Climb climb
    cdef Item item
    cdef int weight = 0, number = -1
    self.machine.list_items(position, &items)
    while climbs.size() < MOST_ITEMS:
        for item in items:
            climb.item, climb.below = item, number
            self.routes.get(item.state, item.frame, &climb.route)
            if weight + climb.route.weight < NO_ENDING:
                lightest.push(pair[int, int](-weight - climb.route.weight, -<int>climbs.size()))
                climbs.push_back(climb)
        items.clear()
        if lightest.empty():
            break
        weight, number = -lightest.top().first, -lightest.top().second
        lightest.pop()
        item = climbs[number].item
        if self.network.states[item.state].rule == BEGINNING:
            return add_climbs(self, &climbs, number, text)
        item.state, item.frame = end_of(self.network.states[item.state].rule), EMPTY_FRAME
        if find(&done, <int*>&item, ITEM_INTS) < 0:
            intern(&done, <int*>&item, ITEM_INTS)
            self.machine.list_returns(item, &items)
    return False


cdef int add_climbs(Endings self, const vector[Climb]* climbs, int last, vector[int]* text) except -1 nogil:
    cdef vector[int] chain
    while last >= 0:
        chain.push_back(climbs[0][last].route.text)
        last = climbs[0][last].below
    while not chain.empty() and text.size() <= MOST_SYMBOLS:
        add_text(&self.routes.texts, chain.back(), text)
        chain.pop_back()
    return chain.empty()


cdef int allowance(const int* text, int length) noexcept nogil:
    cdef int tokens = 0, i
    for i in range(length):
        tokens += FREE_KEY_TOKENS if text[i] & OPENS_FREE_KEY else 0
    return tokens


cdef Ending* ending_at(Endings self, int position) except NULL nogil:
    cdef Ending* ending
    if <size_t>position >= self.of_positions.size():
        self.of_positions.resize(position + 1, Ending(-1, 0, -1, NO_ENDING))
    ending = &self.of_positions[position]
    if ending.text < 0:
        self.scratch.clear()
        if not find_ending(self, position, &self.scratch):
            self.scratch.clear()
            ending.tokens = NO_ENDING
        elif self.speller.spells_all:
            ending.bytes_ = self.scratch.size() + allowance(self.scratch.data(), self.scratch.size())
        ending.flags = flags_in(self.scratch.data(), self.scratch.size())
        ending.text = intern(&self.texts, self.scratch.data(), self.scratch.size())
    return ending


cdef int estimate_one(
    Endings self, const Terminal* terminal, const Thread* thread, int enough, int* flags, vector[int]* text
) except -1 nogil:
    """For a thread that leads to one position."""
    cdef int position = position_after(self.machine, terminal, thread), within, after
    if terminal.kind == PATTERN:
        within = self.tokens_within(thread.state, thread.low)
    else:
        self.scratch.clear()
        self.speller.add_rest(terminal, thread, &self.scratch)
        within = self.speller.cut(self.scratch.data(), self.scratch.size(), NULL)
    after = self.tokens_after(position, enough - within, flags)
    if text:
        text.clear()
        self.speller.add_rest(terminal, thread, text)
        add_text(&self.texts, self.of_positions[position].text, text)
    return min(within + after, <int>NO_ENDING)


cdef int estimate_words(
    Endings self, const Terminal* terminal, const Thread* thread, int enough, int* flags, vector[int]* text
) except -1 nogil:
    """For words that each lead somewhere else. Required keys are the likeliest to be cheap, so they go first."""
    cdef const uint8_t* required = self.network.objects[terminal.table].required if terminal.action == KEY else NULL
    cdef Thread one = thread[0], best = thread[0]
    cdef int fewest = NO_ENDING, tried = 0, tokens, at, turn
    for turn in range(2):
        for at in range(thread.low, thread.high):
            if fewest <= enough or tried >= MOST_KEYS:
                break
            one.low, one.high = at, at + 1
            if (required != NULL and required[terminal.words.spans[at].index] != 0) == (turn == 0):
                if may_come(self.machine, terminal, &one):
                    tokens = estimate_one(self, terminal, &one, enough, flags, NULL)
                    tried += turn
                    if tokens < fewest:
                        fewest, best = tokens, one
    return estimate_one(self, terminal, &best, enough, flags, text) if fewest < NO_ENDING else NO_ENDING


@cython.final
cdef class Endings:
    """`Program.lock` guards it, and is held while it is made. No ending here uses a stop token as text."""

    def __cinit__(self, Machine machine, stops):
        cdef const Terminal* terminal
        cdef size_t i
        self.network, self.machine = machine.network, machine
        self.speller = Speller(self.network, stops)
        self.routes = Routes(machine.frames, self.speller)
        for i in range(self.network.terminals.size()):
            terminal = &self.network.terminals[i]
            self.rests.push_back(longest_rest(self.network.tables.lexicon, terminal))
            self.has_longest |= terminal.roles & LONGEST != 0
            self.repeats_values |= terminal.is_governed
            if terminal.most_tokens:
                self.starts_tight |= terminal.most_tokens <= self.rests[i] or not self.speller.spells_all
        self.reach = find_reach(self.routes, &self.rests)
        self.detour = find_detour(self.speller, &self.rests)

    cdef int tokens_after(self, int position, int enough, int* flags) except -1 nogil:
        cdef Ending* ending = ending_at(self, position)
        cdef const int* text = sequence_of(&self.texts, ending.text)
        cdef int length = length_of(&self.texts, ending.text)
        flags[0] = ending.flags
        if ending.bytes_ <= enough:
            return ending.bytes_
        if ending.tokens < 0:
            ending.tokens = min(self.speller.cut(text, length, NULL) + allowance(text, length), <int>NO_ENDING)
        return ending.tokens

    cdef int tokens_within(self, PatternState* state, int least) except -1 nogil:
        """The tokens that the rest of a pattern takes."""
        cdef RestKey key = RestKey(state, least)
        cdef int number = find(&self.rest_keys, <int*>&key, sizeof(key) // sizeof(int)), tokens = NO_ENDING
        if number >= 0:
            return self.rest_tokens[number]
        self.scratch.clear()
        if self.speller.add_pattern(state, least, &self.scratch):
            tokens = self.speller.cut(self.scratch.data(), self.scratch.size(), NULL)
        self.rest_tokens.push_back(tokens)
        intern(&self.rest_keys, <int*>&key, sizeof(key) // sizeof(int))
        return tokens

    cdef int estimate(self, const Thread* thread, int enough, int* flags, vector[int]* text) except -1 nogil:
        """A bound on the tokens of the thread's ending, with its flags, and its text unless `text` is NULL.

        The rest of a DICTATED terminal is left out.
        """
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef int own = flags_for(self.network.tables.lexicon, terminal), extra = 0, tokens
        if own & OPENS_FREE_KEY:
            extra = FREE_KEY_TOKENS
        if terminal.action == KEY or terminal.roles & BY_WORD:
            tokens = estimate_words(self, terminal, thread, enough, flags, text)
        else:
            tokens = estimate_one(self, terminal, thread, enough - extra, flags, text)
        flags[0] |= own
        return min(tokens + extra, <int>NO_ENDING)

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.routes.nbytes() + interner_bytes(&self.texts) + 2 * interner_bytes(&self.rest_keys)
            + sizeof(Ending) * self.of_positions.capacity()
        )
