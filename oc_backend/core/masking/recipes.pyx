"""Works out which shared tables make up a thread's mask, and remembers it.

A token is allowed if it stays inside the thread's lexeme, or if what it has left starts something at the next position.
So a recipe follows tries of remainders from lexeme to lexeme, looking tables up and never touching their tokens.

Side memory enters only as a `Caution`. A token that could run into a rule is listed as a suspect, for the reader to
judge. Of a governed terminal, a recipe only says where it starts.

The caller holds `Program.lock`, which is let go whenever a table must be built. Other guides then make recipes and
positions too, so a recipe in the making lies on the stack, and no pointer into the machine is kept across a table.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from oc_backend.core.lexer.bill cimport open_bill, settle_bill
from oc_backend.core.lexer.lexemes cimport AT_CHAR, BEFORE_QUOTE
from oc_backend.core.lexer.table cimport TableKey
from oc_backend.core.machines.threads cimport (
    barred_bytes, begin_thread, is_out_of_tokens, is_whole, may_come, position_after, step_quote, step_suffixes,
)
from oc_backend.core.network.network cimport (
    BEFORE_RULED, DICTATED, PATTERN, QUOTE, SUBSTRING, TOKENS, UNDECLARED_KEY, WORDS, Terminal,
)
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.tokens.suffixes cimport STARTS_CHUNK, TEXT_END, Suffixes, end_of_symbol, symbol_at
from oc_backend.core.tokens.trie cimport child_of, first_bytes, labels_of, starts_with_any
from oc_backend.core.tokens.words cimport Span, first_from
from oc_backend.grammar.terminals cimport BEFORE_EXHAUSTIBLE, JUDGED, KEY, LEADS_TO_RULE, LONGEST
from oc_backend.support.arena cimport keep
from oc_backend.support.bytesets cimport ByteSet, share_bytes
from oc_backend.support.interner cimport count_of, find, intern, interner_bytes
from oc_backend.support.locks cimport assert_held

cdef enum:
    UNTRACKED_VISITS = 32  # Most recipes have fewer, and need not look out for visiting a place twice.
    MOST_WORK = 100_000  # A very ambiguous grammar needs more; the reader, which merges readings, then does better.
    MOST_EXIT_WORK = 800_000  # likewise, of the tables that exits lead to
    MANY_KEY_CLASSES = 128  # Each set of `patternProperties` that a key can match takes a table, so these get more.
    VISIT_WORK = 20
    LOOKUP_WORK = 10
    NODE_WORK = 4
    FEW_CHILDREN = 2
    FEW_IDS = 256  # A larger buffer is not worth keeping.


cdef struct RecipeKey:
    const void* origin  # a pattern's table, which many of its threads share; or the node at which a terminal has ended
    int start
    int low  # these three, of words or a substring
    int high
    int depth
    Caution caution


cdef struct Visit:
    const Node* node
    Caution caution
    int64_t position


cdef cppclass Making:
    # A recipe being made.
    Recipe recipe
    vector[Part] parts
    vector[Part] suspects
    vector[uint32_t] ids
    vector[uint32_t] suspect_ids
    vector[uint32_t] at_risk_ids
    vector[Opening] openings
    int own_string  # the start of the thread, if it is inside a listed string; else -1
    Interner visited
    vector[Share]* shares  # NULL unless they are asked for
    Bill bill
    size_t exit_work
    size_t literal_work  # on words and substrings, which the reader would do no better
    int visits
    size_t work


cdef inline int add(Making* making, const Part* part, bint sure) except -1 nogil:
    if part.count:
        (&making.parts if sure else &making.suspects).push_back(part[0])
    return 0


cdef inline int add_share(
    Making* making, const Thread* thread, const Node* node, const Part* tokens, Caution caution
) except -1 nogil:
    if making.shares and tokens.count:
        making.shares.push_back(Share(thread[0], node, tokens[0], 0, caution.at_risk))
    return 0


cdef inline bint may_assume_new(const Terminal* terminal, Caution caution) noexcept nogil:
    """Whether side memory can tell by one byte that the terminal's string, ending within the token, is new."""
    if not terminal.quoted:
        return False
    if caution.at_risk:
        return not caution.repeats and not caution.string_ended
    return not caution.key_ended


cdef inline bint is_doubtful(const Terminal* terminal, Caution caution) noexcept nogil:
    """Whether no token that ends inside the terminal is sure."""
    if caution.in_doubt or terminal.roles & BEFORE_EXHAUSTIBLE:
        return True
    return caution.at_risk and (terminal.punctuation or terminal.kind != PATTERN)


cdef inline Caution caution_after(const Terminal* terminal, Caution caution, bint within_token) noexcept nogil:
    """The caution once the terminal has ended, within the token or just before it."""
    caution.repeats = caution.end_refused = False
    if within_token and terminal.quoted:
        caution.string_ended = True
        caution.key_ended |= terminal.roles & UNDECLARED_KEY != 0
    caution.at_risk |= terminal.roles & BEFORE_RULED != 0
    caution.memory_moved |= terminal.action != KEY and not terminal.roles & LEADS_TO_RULE
    return caution


cdef inline int follow_thread(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread
) except -1 nogil:
    """The position after a thread. Other guides' steps come in between, so each shift counts as a step's first."""
    cdef int position
    self.machine.step += 1
    position = position_after(self.machine, terminal, thread)
    making.work += self.machine.work
    making.recipe.partial |= making.work > MOST_WORK
    return position


cdef Table* table_for(
    Recipes self, const Terminal* terminal, const Thread* thread, Node* node, Caution caution, Bill* bill
) except NULL nogil:
    cdef bint sorts = not is_doubtful(terminal, caution) and (
        caution.at_risk or (terminal.roles & UNDECLARED_KEY and not may_assume_new(terminal, caution))
    )
    cdef TableKey key = TableKey(
        thread.state, node, terminal.table_follow, least=thread.low, most=thread.high, free_need=0,
        stays_open=caution.end_refused, sorts=sorts != 0, longest=terminal.roles & LONGEST != 0,
    )
    return self.tables.get(key, self.lock, bill)


cdef inline void weigh_table(
    Recipes self, Making* making, const Terminal* terminal, const Node* node, const Table* table
) noexcept nogil:
    if node != self.tables.tokens.root and not terminal.roles & UNDECLARED_KEY:
        making.exit_work += table.work + table.remainder_work
    if table.exit_count < 0 or making.exit_work > MOST_EXIT_WORK:
        making.recipe.partial = True


cdef int add_table(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, const Node* node, const Table* table,
    Caution caution,
) except -1 nogil:
    cdef bint assumes_new = may_assume_new(terminal, caution)
    cdef Caution after = caution
    cdef int position, i
    weigh_table(self, making, terminal, node, table)
    making.work += LOOKUP_WORK
    add_share(making, thread, node, &table.inside, caution)
    add(making, &table.inside, not is_doubtful(terminal, caution))
    add(making, &table.exhaustible, not caution.at_risk)
    add(making, &table.ended, assumes_new)
    if terminal.quoted and (caution.at_risk or terminal.roles & UNDECLARED_KEY):
        if assumes_new:
            making.recipe.assumes_new, after.at_risk = True, False
        else:
            after.in_doubt = True
    after = caution_after(terminal, after, True)
    for i in range(table.exit_count):
        if share_bytes(&table.exits[i].bytes_, &terminal.follow) and not making.recipe.partial:
            position = follow_thread(self, making, terminal, thread)
            walk_position(self, making, position, table.exits[i].node, &table.exits[i].bytes_, NULL, after)
    return 0


cdef int walk_words(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Node* node, Caution caution
) except -1 nogil:
    """Add the tokens below a node that the words have reached."""
    cdef const Span* spans = terminal.words.spans
    cdef int at = thread.low + is_whole(terminal, thread)
    cdef uint8_t byte
    cdef Thread after
    cdef Node* child
    while at < thread.high:  # once for each next byte
        byte = spans[at].data[thread.depth]
        after = Thread(NULL, thread.start, at, thread.high, thread.depth + 1)
        at = after.high = first_from(spans, at + 1, thread.high, thread.depth, byte + 1)
        child = child_of(node, byte)
        if child and may_come(self.machine, terminal, &after):
            enter(self, making, terminal, &after, child, caution)
    return 0


cdef int walk_suffixes(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Node* node, Caution caution
) except -1 nogil:
    """Add the tokens below a node that a substring has reached. It goes by whichever of the two has fewer branches."""
    cdef const Suffixes* suffixes = terminal.suffixes
    cdef int at = thread.low, symbol, i
    cdef Thread after
    cdef Node* child
    if FEW_CHILDREN >= node.count and thread.high - thread.low > FEW_CHILDREN:
        for i in range(2 * node.count):
            after = thread[0]
            if step_suffixes(suffixes, &after, labels_of(node)[i // 2] | (STARTS_CHUNK if i % 2 else 0)):
                enter(self, making, terminal, &after, node.children + i // 2, caution)
        return 0
    while at < thread.high:  # once for each next symbol
        symbol = symbol_at(suffixes, at, thread.depth)
        after = Thread(NULL, thread.start, at, end_of_symbol(suffixes, at, thread.high, thread.depth), thread.depth + 1)
        at, child = after.high, child_of(node, <uint8_t>symbol)
        if child and symbol != TEXT_END:
            enter(self, making, terminal, &after, child, caution)
    return 0


cdef int walk_quote(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Node* node, Caution caution
) except -1 nogil:
    """Likewise for a quote."""
    cdef int at = thread.low, symbol, i
    cdef Thread after
    if thread.state.phase == BEFORE_QUOTE or (FEW_CHILDREN >= node.count and thread.high - thread.low > FEW_CHILDREN):
        for i in range(node.count):
            enter_quote(self, making, terminal, thread[0], node.children + i, labels_of(node)[i], caution)
        return 0
    if terminal.quoted and thread.state.phase == AT_CHAR:
        enter_quote(self, making, terminal, thread[0], child_of(node, c'"'), c'"', caution)
    while at < thread.high:  # once for each next symbol
        symbol, after = symbol_at(terminal.suffixes, at, thread.depth), thread[0]
        after.low = at
        at = after.high = end_of_symbol(terminal.suffixes, at, thread.high, thread.depth)
        if symbol != TEXT_END:
            enter_quote(self, making, terminal, after, child_of(node, <uint8_t>symbol), <uint8_t>symbol, caution)
    return 0


cdef inline int enter_quote(
    Recipes self, Making* making, const Terminal* terminal, Thread thread, Node* child, uint8_t byte, Caution caution
) except -1 nogil:
    if child and step_quote(self.tables.lexicon, terminal, &thread, byte):
        enter(self, making, terminal, &thread, child, caution)
    return 0


cdef inline int walk_literally(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Node* node, Caution caution
) except -1 nogil:
    """Words, substrings and quotes have no tables: their text stays out of what constraints share."""
    if terminal.kind == WORDS:
        return walk_words(self, making, terminal, thread, node, caution)
    if terminal.kind == QUOTE:
        return walk_quote(self, making, terminal, thread, node, caution)
    return walk_suffixes(self, making, terminal, thread, node, caution)


cdef int enter(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Node* node, Caution caution
) except -1 nogil:
    """Add the tokens from a node down, whose byte a terminal without tables has just taken."""
    cdef vector[uint32_t]* ids = &making.suspect_ids if is_doubtful(terminal, caution) else &making.ids
    cdef ByteSet onward
    cdef int position, i
    if thread.start == making.own_string and caution.at_risk and not caution.string_ended:
        ids = &making.at_risk_ids
    making.literal_work += NODE_WORK
    for i in range(node.own):
        ids.push_back(node.entries[i].token)
        if making.shares:
            making.shares.push_back(Share(thread[0], node, Part(NULL, 0, False), ids.back(), caution.at_risk))
    if not node.count:
        return 0
    walk_literally(self, making, terminal, thread, node, caution)
    if not making.recipe.partial and starts_with_any(node, &terminal.follow) and is_whole(terminal, thread):
        onward = first_bytes(node)
        position = follow_thread(self, making, terminal, thread)
        walk_position(self, making, position, node, &onward, NULL, caution_after(terminal, caution, True))
    return 0


cdef int is_new_visit(Making* making, Visit visit) except -1 nogil:
    cdef size_t count = count_of(&making.visited)
    return <size_t>intern(&making.visited, <int*>&visit, sizeof(visit) // sizeof(int)) == count


cdef int walk_position(
    Recipes self, Making* making, int number, Node* node, const ByteSet* onward, const ByteSet* barred,
    Caution caution,
) except -1 nogil:
    """Add the tokens below the node whose rest starts at the position, with an `onward` byte that is not `barred`."""
    cdef int first = self.machine.positions[number].first, end = self.machine.positions[number].end, at, start
    cdef bint at_root = node == self.tables.tokens.root
    cdef const Terminal* terminal
    cdef Thread thread
    cdef const Table* table
    cdef Node* below
    cdef Caution own
    making.visits += 1
    making.work += VISIT_WORK + end - first
    if making.visits > UNTRACKED_VISITS and not at_root:
        making.recipe.partial |= making.work > MOST_WORK
        if making.recipe.partial or not is_new_visit(making, Visit(node, caution, number)):
            return 0
    for at in range(first, end):
        start = self.machine.listed[at]
        terminal = &self.network.terminals[self.machine.starts[start].terminal]
        if terminal.kind == TOKENS and at_root:
            thread = begin_thread(terminal, start)
            add_share(making, &thread, node, &terminal.tokens, caution)
            add(making, &terminal.tokens, True)
        elif share_bytes(&terminal.starts, onward) and (at_root or making.exit_work <= MOST_EXIT_WORK):
            thread, own = begin_thread(terminal, start), caution
            if (caution.at_risk and terminal.first_check < terminal.end_check) or terminal.roles & JUDGED:
                own.in_doubt = True
            below = node
            if barred and share_bytes(&terminal.starts, barred):
                below = self.tables.without(node, barred, self.lock)
            if terminal.kind == PATTERN and (making.shares or not terminal.is_governed):
                table = table_for(self, terminal, &thread, below, own, &making.bill)
                add_table(self, making, terminal, &thread, below, table, own)
            elif not terminal.is_governed:
                walk_literally(self, making, terminal, &thread, below, own)
            elif own.memory_moved:
                making.recipe.partial = True
            else:
                making.openings.push_back(Opening(start, below, own))
    return 0


cdef Part* keep_parts(Recipes self, vector[Part]* parts, vector[uint32_t]* ids, int* count) except? NULL nogil:
    if not ids.empty():
        parts.resize(parts.size() + 1)
        pack(&self.arena, ids.data(), ids.size(), self.tables.tokens.words, &parts.back())
    count[0] = parts.size()
    return <Part*>keep(&self.arena, parts.data(), parts.size() * sizeof(Part)) if count[0] else NULL


cdef inline void trade_buffers(Recipes self, Making* making) noexcept nogil:
    making.parts.swap(self.spare_parts)
    making.ids.swap(self.spare_ids)
    making.bill.tables.swap(self.spare_tables)


cdef void begin_making(Recipes self, Making* making, vector[Share]* shares, size_t allowance) noexcept nogil:
    memset(&making.recipe, 0, sizeof(Recipe))
    making.visits = making.work = making.exit_work = making.literal_work = 0
    making.own_string, making.shares = -1, shares
    trade_buffers(self, making)
    making.parts.clear()
    making.ids.clear()
    open_bill(&making.bill, allowance)


cdef int walk_thread(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, const Table* table, Caution caution
) except -1 nogil:
    """Add all the tokens that the thread can read. `table` is a pattern's, or NULL if it may take no more."""
    cdef Node* root = self.tables.tokens.root
    cdef const ByteSet* barred
    cdef int position
    if table:
        add_table(self, making, terminal, thread, root, table, caution)
    elif terminal.kind in (WORDS, SUBSTRING, QUOTE):
        if terminal.quoted and terminal.action != KEY and not is_whole(terminal, thread):
            making.own_string = thread.start
        walk_literally(self, making, terminal, thread, root, caution)
    if is_whole(terminal, thread):
        position = follow_thread(self, making, terminal, thread)
        making.recipe.accepts = self.machine.positions[position].accepts
        barred, caution = barred_bytes(self.tables.lexicon, terminal, thread), caution_after(terminal, caution, False)
        walk_position(self, making, position, root, self.tables.any_follow, barred, caution)
    return 0


cdef inline const Table* root_table(
    Recipes self, const Terminal* terminal, const Thread* thread, Caution caution, Bill* bill
) except? NULL nogil:
    if terminal.kind != PATTERN or is_out_of_tokens(terminal, thread):
        return NULL
    return table_for(self, terminal, thread, self.tables.tokens.root, caution, bill)


cdef Recipe* keep_recipe(Recipes self, Making* making, RecipeKey* key, Bill* bill) except NULL nogil:
    """If another guide has made it meanwhile, the two are alike."""
    cdef Recipe* recipe = &making.recipe
    cdef vector[uint32_t]* ids = &making.at_risk_ids
    cdef int number
    if making.visits > UNTRACKED_VISITS:
        settle_bill(&making.bill)
    bill.allowance, recipe.table_work = making.bill.allowance, making.bill.work
    recipe.parts = keep_parts(self, &making.parts, &making.ids, &recipe.part_count)
    recipe.suspects = keep_parts(self, &making.suspects, &making.suspect_ids, &recipe.suspect_count)
    if not ids.empty():
        pack(&self.arena, ids.data(), ids.size(), self.tables.tokens.words, &recipe.at_risk)
    if not making.openings.empty():
        recipe.opening_count = making.openings.size()
        recipe.openings = <Opening*>keep(&self.arena, making.openings.data(), recipe.opening_count * sizeof(Opening))
    recipe.work, recipe.table_count = making.work + making.literal_work, making.bill.tables.size()
    recipe.tables = <const Table**>keep(&self.arena, making.bill.tables.data(), recipe.table_count * sizeof(Table*))
    recipe = <Recipe*>keep(&self.arena, recipe, sizeof(Recipe))
    self.recipes.resize(count_of(&self.keys) + 1)
    number = intern(&self.keys, <int*>key, sizeof(RecipeKey) // sizeof(int))
    self.recipes[number] = recipe
    if making.ids.capacity() <= FEW_IDS and making.visits <= UNTRACKED_VISITS:
        trade_buffers(self, making)
    return recipe


cdef Recipe* make(
    Recipes self, const Terminal* terminal, const Thread* thread, RecipeKey* key, Bill* bill
) except NULL nogil:
    cdef Making making
    begin_making(self, &making, NULL, bill.allowance)
    walk_thread(self, &making, terminal, thread, <const Table*>key.origin, key.caution)
    return keep_recipe(self, &making, key, bill)


cdef Recipe* make_exit(Recipes self, RecipeKey* key, Bill* bill) except NULL nogil:
    cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[key.start].terminal]
    cdef Node* node = <Node*>key.origin
    cdef Thread thread = begin_thread(terminal, key.start)
    cdef ByteSet onward = first_bytes(node)
    cdef Caution caution = caution_after(terminal, key.caution, False)
    cdef Making making
    begin_making(self, &making, NULL, bill.allowance)
    caution.string_ended = node != self.tables.tokens.root
    walk_position(self, &making, follow_thread(self, &making, terminal, &thread), node, &onward, NULL, caution)
    return keep_recipe(self, &making, key, bill)


cdef int count_undeclared_keys(Network network) noexcept:
    cdef int count = 0
    cdef size_t i
    for i in range(network.terminals.size()):
        count += network.terminals[i].roles & UNDECLARED_KEY != 0
    return count


@cython.final
cdef class Recipes:
    def __cinit__(self, Machine machine):
        self.machine, self.network, self.tables = machine, machine.network, machine.network.tables
        self.most_table_work = self.tables.lexicon.limits.table_work
        if count_undeclared_keys(self.network) >= MANY_KEY_CLASSES:
            self.most_table_work += self.most_table_work // 2

    cdef Recipe* get(self, const Thread* thread, Caution caution, Bill* bill) except NULL nogil:
        """The thread is not in a governed terminal. Its own table goes on the bill, whose allowance all builds use."""
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef RecipeKey key = RecipeKey(NULL, thread.start, thread.low, thread.high, thread.depth, caution)
        cdef int number
        assert_held(self.lock)
        if terminal.kind == PATTERN:
            key.origin, key.low, key.high, key.depth = root_table(self, terminal, thread, caution, bill), 0, 0, 0
        number = find(&self.keys, <int*>&key, sizeof(key) // sizeof(int))
        return self.recipes[number] if number >= 0 else make(self, terminal, thread, &key, bill)

    cdef Recipe* get_exit(self, int start, const Node* node, Caution caution, Bill* bill) except NULL nogil:
        """The tokens below the node, once a governed terminal has ended there."""
        cdef RecipeKey key = RecipeKey(node, start, 0, 0, 0, caution)
        cdef int number = find(&self.keys, <int*>&key, sizeof(key) // sizeof(int))
        return self.recipes[number] if number >= 0 else make_exit(self, &key, bill)

    cdef int list_shares(self, const Thread* thread, bint at_risk, vector[Share]* shares) except -1 nogil:
        """Add what the structure allows the thread, by where it leads. It assumes nothing of side memory."""
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef Caution caution = Caution(
            at_risk, repeats=True, end_refused=False, in_doubt=True, string_ended=True, key_ended=True,
            memory_moved=True,
        )
        cdef const Table* table
        cdef Making making
        if terminal.kind == DICTATED:
            return 0
        begin_making(self, &making, shares, self.most_table_work)
        table = root_table(self, terminal, thread, caution, &making.bill)
        walk_thread(self, &making, terminal, thread, table, caution)
        settle_bill(&making.bill)
        return self.machine.refuse("table_work") if making.bill.work > self.most_table_work else 0

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.arena.nbytes + interner_bytes(&self.keys) + sizeof(Recipe*) * self.recipes.capacity()
            + 2 * interner_bytes(&self.walk_keys)
        )
