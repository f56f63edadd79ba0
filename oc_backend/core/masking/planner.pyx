"""Plans a reader's mask: the union of its threads' recipes, with the few tokens in doubt put to the reader.

Most masks have no token in doubt, and are only their recipes' parts.
"""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memset
from libcpp.algorithm cimport sort, unique

from oc_backend.core.lexer.bill cimport add_to_bill, open_bill, settle_bill
from oc_backend.core.machines.threads cimport Thread, begin_thread
from oc_backend.core.masking.avoiding cimport NOTHING_KNOWN, THESE_ARE_DEAD, find_dead_tokens
from oc_backend.core.masking.lookahead cimport is_live
from oc_backend.core.masking.plan cimport allows_nothing, clear_plan
from oc_backend.core.masking.reader cimport ANY_ROLE, begin_step, is_at_risk, restore, save, spend, terminal_of, unwind
from oc_backend.core.masking.recipes cimport Caution, Opening, Recipes, Walked
from oc_backend.core.network.network cimport DICTATED, UNDECLARED_KEY, Terminal, is_among
from oc_backend.core.rules.facts cimport forget
from oc_backend.core.rules.listing cimport clear_listing
from oc_backend.core.rules.memory cimport IN_STRING, at_risk
from oc_backend.core.rules.rule cimport Rule
from oc_backend.core.tokens.parts cimport Part, add_part, clear_bit, has_bit, pack, set_bit, unpack
from oc_backend.core.tokens.trie cimport (
    HAS_PUNCTUATION, HAS_QUOTE, Entry, Node, child_of, is_text, labels_of, token_bytes, token_length,
)
from oc_backend.support.bytesets cimport NO_BYTE, ByteSet, has_byte, next_byte, share_bytes
from oc_backend.support.interner cimport find, intern
from oc_backend.support.locks cimport acquire

from oc_backend.errors import UnsupportedError

cdef enum:  # what a first byte says about the suspects that hold no punctuation
    UNTRIED, SETTLES, LEAVES_AT_RISK

cdef enum:
    FEW_PARTS = 32
    MANY_KEYS = 4
    SHARING = 3  # A recipe counts each shift each time, though most of a small one's have been found for another.


cdef int is_allowed(Planner self, int token) except -1 nogil:
    cdef size_t count = self.reader.saved.size()
    cdef int allowed
    save(self.reader)
    allowed = self.read(token)
    unwind(self.reader, count)
    return allowed


cdef inline bint is_planned(Planner self, uint32_t token) noexcept nogil:
    cdef size_t i
    for i in range(self.dense.size()):
        if has_bit(self.dense[i], token):
            return True
    return has_bit(self.listed.data(), token)


cdef inline int add_token(Planner self, uint32_t token) except -1 nogil:
    self.plan.added.push_back(token)
    set_bit(self.listed.data(), token)
    return 0


cdef inline int is_end_refused(Reader reader, const Terminal* terminal) except -1 nogil:
    if terminal.own_check < 0 or not terminal.quoted or reader.memory.cursor.phase != IN_STRING:
        return False
    return not (<Rule>reader.program.rules[terminal.own_check]).allows_end(reader.memory)


cdef bint is_part_before(const Part& left, const Part& right) noexcept nogil:
    return left.data < right.data


cdef bint is_same_part(const Part& left, const Part& right) noexcept nogil:
    return left.data == right.data


cdef int add_at_risk(Planner self, const Thread* thread, bint has_begun, const Part* tokens) except -1 nogil:
    """Tell whether tokens that stay within a value at risk may be planned. If not, they have become suspects."""
    cdef size_t count = self.doubted.size()
    cdef int known = find_dead_tokens(self.reader, thread, has_begun, &self.doubted)
    if known == NOTHING_KNOWN:
        unpack(tokens, self.tokens.words, &self.suspects)
        return False
    if known == THESE_ARE_DEAD and has_begun and self.reader.threads.size() - self.reader.first == 1:
        self.plan.removed.insert(self.plan.removed.end(), self.doubted.begin() + count, self.doubted.end())
        self.doubted.resize(count)
    return True


cdef int add_governed(
    Planner self, Recipe* total, const Thread* owner, const Thread* thread, const Node* node, Caution caution
) except -1 nogil:
    """Add the tokens below a node that a governed thread can read. It is the `owner`, or one that this leads to."""
    cdef const Terminal* terminal = terminal_of(self.reader, thread.start)
    cdef const Listing* found
    cdef Recipe* recipe
    cdef Part tokens
    cdef size_t i
    clear_listing(&self.listing)
    found = (<Rule>self.reader.program.rules[terminal.own_check]).list_tokens(
        self.reader.memory, terminal, thread, thread == owner, node, &self.listing
    )
    spend(self.reader, found.work)
    tokens = Part(found.tokens.data(), found.tokens.size(), False)
    if caution.in_doubt or (caution.at_risk and node != self.tokens.root):
        unpack(&tokens, self.tokens.words, &self.suspects)
    elif not tokens.count or (caution.at_risk and not add_at_risk(self, thread, thread == owner, &tokens)):
        pass
    elif found.row.empty():
        self.plan.added.insert(self.plan.added.end(), tokens.data, tokens.data + tokens.count)
    else:
        self.plan.parts.push_back(Part(found.row.data(), 1, True))
        self.has_own_part = True
    for i in range(found.ends.size()):  # These recipes have no openings, so the listing stays as it is.
        recipe = self.reader.program.recipes.get_exit(thread.start, found.ends[i], caution, &self.bill)
        add_recipe(self, total, owner, recipe)
    return 0


cdef int add_opening(Planner self, Recipe* total, const Thread* owner, const Opening* opening) except -1 nogil:
    cdef const Terminal* terminal = terminal_of(self.reader, opening.start)
    cdef size_t i
    self.opened.clear()
    if terminal.kind == DICTATED:
        (<Rule>self.reader.program.rules[terminal.own_check]).dictate(self.reader.memory, opening.start, &self.opened)
    else:
        self.opened.push_back(begin_thread(terminal, opening.start))
    for i in range(self.opened.size()):
        add_governed(self, total, owner, &self.opened[i], opening.node, opening.caution)
    return 0


cdef int add_recipe(Planner self, Recipe* total, const Thread* owner, Recipe* recipe) except -1 nogil:
    cdef size_t work = recipe.work if recipe.partial else recipe.work // SHARING
    cdef int i
    self.recipes.push_back(recipe)
    spend(self.reader, work)
    if self.reader.machine.most_work <= self.reader.program.recipes.most_table_work:  # see `pay_for_tables`
        self.bill.allowance -= min(self.bill.allowance, work)
    total.table_work += recipe.table_work
    for i in range(recipe.part_count):
        self.plan.parts.push_back(recipe.parts[i])
    total.accepts |= recipe.accepts
    total.assumes_new |= recipe.assumes_new
    if recipe.partial:
        self.unfinished.push_back(owner[0])
    for i in range(recipe.suspect_count):
        unpack(&recipe.suspects[i], self.tokens.words, &self.suspects)
    if recipe.at_risk.count and add_at_risk(self, owner, True, &recipe.at_risk):
        self.plan.parts.push_back(recipe.at_risk)
    for i in range(recipe.opening_count):
        add_opening(self, total, owner, &recipe.openings[i])
    return 0


cdef int pay_for_tables(Planner self, size_t at_most) except -1 nogil:
    """Hold the mask's tables to `table_work`. What they leave of it is all that the rest of the mask may take."""
    cdef size_t most = self.reader.program.recipes.most_table_work
    cdef size_t free = most - min(most, self.reader.machine.most_work)
    cdef Recipe* recipe
    cdef int i
    if at_most <= free:
        return 0
    for recipe in self.recipes:
        for i in range(recipe.table_count):
            add_to_bill(&self.bill, recipe.tables[i])
    settle_bill(&self.bill)
    if self.bill.work > most:
        self.reader.machine.refuse("table_work")
    return spend(self.reader, self.bill.work - min(self.bill.work, free))


cdef inline bint is_in_key(const Terminal* terminal) noexcept nogil:
    return terminal.roles & UNDECLARED_KEY != 0 and not terminal.is_governed


cdef const Thread* leading_key(Reader reader) noexcept nogil:
    """Where many threads read one undeclared key, that of the first terminal. Else NULL.

    Overlapping `patternProperties` each take nearly every token, so the others need only judge what it leaves.
    """
    cdef const Thread* leader = NULL
    cdef const Thread* thread
    cdef size_t count = 0, at
    for at in range(reader.first, reader.threads.size()):
        thread = &reader.threads[at]
        if is_in_key(terminal_of(reader, thread.start)):
            count += 1
            if not leader or terminal_of(reader, thread.start) < terminal_of(reader, leader.start):
                leader = thread
    return leader if count >= MANY_KEYS else NULL


cdef int gather(Planner self, Recipe* total) except -1 nogil:
    """Find each thread's recipe, and sum them up."""
    cdef Caution caution = Caution(False, False, False, False, False, False, False, False)
    cdef vector[Part]* parts = &self.plan.parts
    cdef const Terminal* terminal
    cdef const Thread* thread
    cdef const Thread* leader = NULL
    cdef Node* left = self.tokens.root
    cdef Node* node
    cdef size_t at
    caution.at_risk = is_at_risk(self.reader) != 0
    caution.scarce = self.reader.memory is not None and self.reader.memory.cursor.top.is_scarce
    self.has_own_part = False
    self.recipes.clear()
    self.unfinished.clear()
    self.suspects.clear()
    self.doubted.clear()
    open_bill(&self.bill, self.reader.program.recipes.most_table_work)
    if self.reader.threads.size() - self.reader.first >= MANY_KEYS:
        leader = leading_key(self.reader)
    if leader:
        caution.end_refused = is_end_refused(self.reader, terminal_of(self.reader, leader.start))
        left = self.reader.program.recipes.left_by(leader, caution, &self.bill)
    for at in range(self.reader.first, self.reader.threads.size()):
        thread = &self.reader.threads[at]
        terminal = terminal_of(self.reader, thread.start)
        caution.end_refused = not terminal.is_governed and is_end_refused(self.reader, terminal)
        if terminal.is_governed:
            add_governed(self, total, thread, thread, self.tokens.root, caution)
        else:
            node = left if thread != leader and is_in_key(terminal) else self.tokens.root
            add_recipe(self, total, thread, self.reader.program.recipes.get(thread, node, caution, &self.bill))
    pay_for_tables(self, self.bill.work + total.table_work)
    if parts.size() > FEW_PARTS:  # Many threads mostly have the same ones.
        sort(parts.begin(), parts.end(), is_part_before)
        parts.erase(unique(parts.begin(), parts.end(), is_same_part), parts.end())
    if total.assumes_new:
        total.assumes_new = share_bytes(&self.reader.memory.cursor.endings, &self.tokens.quoted) or ends_as_repeat(self)
    return 0


cdef inline bint ends_as_repeat(Planner self) noexcept nogil:
    return is_at_risk(self.reader) and self.reader.memory.is_repeat()


cdef int remove_closers(Planner self) except -1 nogil:
    """Judge the tokens that start with a quote. Mostly the quote itself leads nowhere, and then none of them does."""
    cdef const Node* closers = child_of(self.tokens.root, c'"')
    cdef size_t count = self.reader.saved.size()
    cdef bint may_close
    cdef int token, i
    save(self.reader)
    may_close = self.reader.network.reads_tokens or (self.reader.step(c'"', ANY_ROLE) and is_live(self.reader))
    unwind(self.reader, count)
    for i in range(closers.total if closers else 0):
        token = closers.entries[i].token
        if is_planned(self, token) and not ((may_close or self.is_stop(token)) and is_allowed(self, token)):
            self.plan.removed.push_back(token)
    return 0


cdef int remove_repeats(Planner self) except -1 nogil:
    """A token can end a remembered string only if its byte before a quote is that string's last."""
    cdef ByteSet endings = self.reader.memory.cursor.endings
    cdef int byte = next_byte(&endings, 0)
    cdef uint32_t token
    while byte != NO_BYTE:
        for token in self.tokens.before_quote[byte]:
            if is_planned(self, token) and self.reader.memory.may_repeat(
                token_bytes(self.tokens, token), token_length(self.tokens, token)
            ) and not is_allowed(self, token):
                self.plan.removed.push_back(token)
        byte = next_byte(&endings, byte + 1)
    return remove_closers(self) if ends_as_repeat(self) else 0


cdef int settles(Reader reader, uint8_t byte) except -1 nogil:
    """Whether this byte takes the value out of risk."""
    cdef size_t count = reader.saved.size()
    cdef bint settled
    save(reader)
    settled = reader.step(byte, ANY_ROLE) and not at_risk(&reader.memory.cursor)
    unwind(reader, count)
    return settled


cdef int add_suspects(Planner self) except -1 nogil:
    """Judge each suspect. One that stays within its string or number is allowed if it takes that out of risk."""
    cdef uint8_t[256] verdicts
    cdef int ends_value = HAS_QUOTE | (0 if self.reader.memory.cursor.phase == IN_STRING else HAS_PUNCTUATION)
    cdef uint32_t token
    cdef const uint8_t* data
    cdef const uint8_t* refused = NULL  # Suspects mostly come in the trie's order, so this one's extensions are next.
    cdef size_t length, refused_length = 0
    spend(self.reader, self.suspects.size())
    memset(verdicts, UNTRIED, sizeof(verdicts))
    for token in self.suspects:
        data, length = token_bytes(self.tokens, token), token_length(self.tokens, token)
        if is_planned(self, token) or (0 < refused_length <= length and memcmp(data, refused, refused_length) == 0):
            continue
        if not self.tokens.traits[token] & ends_value:
            if ends_value == HAS_QUOTE and self.reader.memory.turns_fresh(data, length):
                add_token(self, token)
                continue
            if verdicts[data[0]] == UNTRIED:
                verdicts[data[0]] = SETTLES if settles(self.reader, data[0]) else LEAVES_AT_RISK
            if verdicts[data[0]] == SETTLES:
                add_token(self, token)
                continue
        if is_allowed(self, token):
            add_token(self, token)
        elif not self.is_stop(token) and not is_among(&self.reader.network.reserved, token):
            refused, refused_length = data, length
    return 0


cdef inline bint is_all_planned(Planner self, const Node* node) noexcept nogil:
    """Whether the plan has the whole subtree already. A walk meets the root's entries in order."""
    cdef const Entry* entries = self.tokens.root.entries
    cdef int first = node.entries - entries, end = first + node.total
    self.unplanned = max(self.unplanned, first)
    while self.unplanned < end and is_planned(self, entries[self.unplanned].token):
        self.unplanned += 1
    return self.unplanned >= end


cdef int walk(Planner self, Reader reader, const Node* node) except -1 nogil:
    """Add each token below the node that the reader can read."""
    cdef size_t count = reader.saved.size()
    cdef const Node* child
    cdef ByteSet onward
    cdef int i, at
    reader.next_bytes(&onward)
    save(reader)
    for i in range(node.count):
        child = node.children + i
        if has_byte(&onward, labels_of(node)[i]) and not is_all_planned(self, child):
            if reader.step(labels_of(node)[i], ANY_ROLE) and is_live(reader):
                for at in range(child.own):
                    add_token(self, child.entries[at].token)
                if child.count:
                    walk(self, reader, child)
            restore(reader)
    unwind(reader, count)
    return 0


cdef int add_missing(Planner self, Reader reader) except -1 nogil:
    """Walk the vocabulary with the threads whose recipes are partial. The positions on the way are not kept."""
    cdef size_t count = reader.saved.size()
    save(reader)
    reader.first = reader.threads.size()
    reader.threads.insert(reader.threads.end(), self.unfinished.begin(), self.unfinished.end())
    self.unplanned = 0
    reader.machine.begin_scratch()
    try:
        walk(self, reader, self.tokens.root)
    finally:
        unwind(reader, count)
        reader.machine.end_scratch()
        forget(&reader.live, 0)  # They may speak of starts that are gone.
        forget(&reader.dead, 0)
    return 0


cdef int add_missing_once(Planner self, Reader reader, Recipes recipes) except -1 nogil:
    """Without side memory, the recipes decide what a walk finds, so it is remembered for them."""
    cdef int length = self.recipes.size() * sizeof(Recipe*) // sizeof(int)
    cdef int number = find(&recipes.walk_keys, <int*>self.recipes.data(), length)
    cdef size_t work = reader.work
    cdef Walked walked
    if number >= 0:
        if recipes.walks[number].tokens.count:
            self.plan.parts.push_back(recipes.walks[number].tokens)
        return spend(reader, recipes.walks[number].work)
    add_missing(self, reader)
    walked.work = reader.work - work
    pack(&recipes.arena, self.plan.added.data(), self.plan.added.size(), self.tokens.words, &walked.tokens)
    recipes.walks.push_back(walked)
    return intern(&recipes.walk_keys, <int*>self.recipes.data(), length)


cdef int settle_doubts(Planner self, const Recipe* total) except -1 nogil:
    cdef Part part
    cdef uint32_t token
    cdef int i
    self.listed.resize(self.tokens.words)
    self.dense.clear()
    try:
        for part in self.plan.parts:
            if part.dense:
                self.dense.push_back(part.data)
            else:
                add_part(self.listed.data(), &part, self.tokens.words)
        for token in self.plan.added:
            set_bit(self.listed.data(), token)
        for token in self.doubted:
            if not is_allowed(self, token):
                self.plan.removed.push_back(token)
        if total.assumes_new:
            remove_repeats(self)
        if not self.unfinished.empty() and self.reader.memory is None:
            add_missing_once(self, self.reader, self.reader.program.recipes)
        elif not self.unfinished.empty():
            add_missing(self, self.reader)
        if not self.suspects.empty():
            add_suspects(self)
    finally:
        for part in self.plan.parts:
            for i in range(0 if part.dense else part.count):
                clear_bit(self.listed.data(), part.data[i])
        for token in self.plan.added:
            clear_bit(self.listed.data(), token)
    return 0


cdef int remove_reserved(Planner self) except -1 nogil:
    """Tables take a reserved token for text, so it stays only where it can be read as itself, or a literal spells it.
    """
    cdef vector[Thread] as_itself
    cdef int token
    for token in self.reader.network.reserved:
        self.reader.find_positions()
        self.reader.begin_whole_token(token, False, &as_itself)
        if as_itself.empty() and not self.is_stop(token) and not (
            is_among(&self.reader.program.named, token) and is_allowed(self, token)
        ):
            self.plan.removed.push_back(token)
        as_itself.clear()
    return 0


cdef int add_whole_tokens(Planner self, bint accepts) except -1 nogil:
    """Judge the tokens that are not text: the special ones that literals spell, and the stop tokens."""
    cdef bint may_be_named = self.reader.network.reads_tokens or not self.reader.program.named.empty()
    cdef int token
    for token in self.reader.program.named:
        if not self.is_stop(token) and is_allowed(self, token):
            self.plan.added.push_back(token)
    for token in self.stops:
        if accepts or (may_be_named and is_allowed(self, token)):
            self.plan.added.push_back(token)
        elif may_be_named or is_text(self.tokens, token):
            self.plan.removed.push_back(token)
    return 0


cdef int refuse() except -1 with gil:
    raise UnsupportedError(
        "the tokenizer has no token for any byte that may come next", hint="Check the vocabulary and the stop tokens"
    )


@cython.final
cdef class Planner:
    def __cinit__(self, Reader reader not None, stops):
        self.reader, self.tokens, self.stops = reader, reader.network.tables.tokens, stops

    cdef bint is_stop(self, int token) noexcept nogil:
        cdef int stop
        for stop in self.stops:
            if stop == token:
                return True
        return False

    cdef int read(self, int token) except -1 nogil:
        """Move the reader over a token if it is allowed. A stop token that the grammar names may be its last piece."""
        if self.is_stop(token):
            return self.reader.accepts() or (self.reader.read_token(token, True) and self.reader.accepts())
        return self.reader.read_token(token, False) and is_live(self.reader)

    cdef Plan* make_plan(self) except NULL nogil:
        """The plan, which is good until the next one. After an error the caller unwinds the reader."""
        cdef Recipe total
        memset(&total, 0, sizeof(total))
        clear_plan(&self.plan)
        acquire(&self.reader.program.lock)
        try:
            begin_step(self.reader)
            gather(self, &total)
            self.reader.machine.step += 1  # From here on the lock is not let go.
            if total.assumes_new or not (self.unfinished.empty() and self.suspects.empty() and self.doubted.empty()):
                settle_doubts(self, &total)
                self.reader.machine.step += 1  # A walk that was remembered has not counted its shifts in this one.
            remove_reserved(self)
            add_whole_tokens(self, total.accepts)
        finally:
            self.reader.program.charge()
            self.reader.program.lock.unlock()
        if (self.plan.parts.empty() or not self.plan.removed.empty()) and allows_nothing(&self.plan, self.tokens.words):
            refuse()
        if self.has_own_part:
            self.own_plan = self.plan
            return &self.own_plan
        return &self.plan

    cdef Plan* plan_stops(self) except NULL nogil:
        """The plan that allows only the stop tokens."""
        clear_plan(&self.plan)
        self.plan.added.assign(self.stops.begin(), self.stops.end())
        return &self.plan
