"""Works out which shared tables make up a thread's mask, and remembers it.

A token is allowed if it stays inside the thread's lexeme, or if what it has left starts something at the next position.
So a recipe follows tries of remainders from lexeme to lexeme, looking tables up and never touching their tokens.

Side memory enters only as a `Caution`. A token that could run into a rule is listed as a suspect, for the reader to
judge. Of a governed terminal, a recipe only says where it starts.

The caller holds `Program.lock`, which is let go whenever a table must be built. Other guides then make recipes and
positions too, so a recipe in the making lies on the stack, and no pointer into the machine is kept across a table.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from oc_backend.core.lexer.bill cimport open_bill, settle_bill
from oc_backend.core.lexer.table cimport TableKey
from oc_backend.core.machines.threads cimport (
    begin_thread, find_barred_bytes, is_out_of_tokens, is_whole, position_after, step_quote,
)
from oc_backend.core.masking.allowance cimport table_allowance
from oc_backend.core.masking.literals cimport Finds, walk_literally
from oc_backend.core.network.network cimport (
    BEFORE_RULED, DICTATED, IN_JSON, PATTERN, QUOTE, SUBSTRING, TOKENS, UNDECLARED_KEY, WORDS, Terminal, has_roles,
)
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.tokens.trie cimport first_bytes
from oc_backend.grammar.terminals cimport BEFORE_EXHAUSTIBLE, JUDGED, KEY, LEADS_TO_RULE, LONGEST, OPEN_FRAME
from oc_backend.support.arena cimport keep
from oc_backend.support.bytesets cimport ByteSet, share_bytes
from oc_backend.support.interner cimport count_of, find, intern, interner_bytes
from oc_backend.support.locks cimport assert_held

cdef enum:
    UNTRACKED_VISITS = 32  # Most recipes have fewer, and need not look out for visiting a place twice.
    MOST_WORK = 200_000  # A very ambiguous grammar needs more; the reader, which merges readings, then does better.
    MOST_EXIT_WORK = 800_000  # likewise, of the tables that exits lead to
    VISIT_WORK = 20
    LOOKUP_WORK = 10
    MANY_TEXTS = 64  # words or suffixes, whose walk is kept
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
    vector[Stop] ends  # a stack of those that are still to be followed
    vector[Opening] openings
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
        making.shares.push_back(Share(thread[0], node, tokens[0], caution.at_risk))
    return 0


cdef inline bint may_assume_new(const Terminal* terminal, Caution caution) noexcept nogil:
    """Whether side memory can tell by one byte that the terminal's string, ending within the token, is new."""
    if not terminal.quoted:
        return False
    return not (caution.string_ended if caution.at_risk else caution.key_ended)


cdef inline bint is_doubtful(const Terminal* terminal, Caution caution) noexcept nogil:
    """Whether no token that ends inside the terminal is sure."""
    if caution.in_doubt or terminal.roles & BEFORE_EXHAUSTIBLE:
        return True
    return caution.at_risk and (terminal.punctuation or terminal.kind != PATTERN)


cdef inline bint is_past_mark(const Terminal* terminal, const Thread* thread, Caution caution) noexcept nogil:
    """Whether a piece of punctuation has only whitespace left, which no rule minds."""
    return terminal.punctuation and has_roles(terminal, IN_JSON) and thread.state.accepting and not caution.in_doubt


cdef inline bint may_be_refused(const Terminal* terminal, Caution caution) noexcept nogil:
    """Whether one of the terminal's checks could fail."""
    if terminal.first_check == terminal.end_check:
        return False
    return caution.at_risk != 0 or (caution.scarce != 0 and has_roles(terminal, JUDGED))


cdef inline Caution caution_after(const Terminal* terminal, Caution caution, bint within_token) noexcept nogil:
    """The caution once the terminal has ended, within the token or just before it."""
    caution.end_refused = False
    if within_token and terminal.quoted:
        caution.string_ended = True
        caution.key_ended |= terminal.roles & UNDECLARED_KEY != 0
    caution.at_risk |= terminal.roles & BEFORE_RULED != 0
    caution.scarce |= has_roles(terminal, JUDGED) and terminal.action == OPEN_FRAME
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
    add(making, &table.inside, not is_doubtful(terminal, caution) or is_past_mark(terminal, thread, caution))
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


cdef inline vector[uint32_t]* ids_for(Making* making, const Terminal* terminal, Caution caution) noexcept nogil:
    return &making.suspect_ids if is_doubtful(terminal, caution) else &making.ids


cdef int follow_end(Recipes self, Making* making, const Terminal* terminal, Stop end, Caution caution) except -1 nogil:
    cdef ByteSet onward = first_bytes(end.node)
    cdef int position
    if making.recipe.partial:
        return 0
    position = follow_thread(self, making, terminal, &end.thread)
    return walk_position(self, making, position, <Node*>end.node, &onward, NULL, caution_after(terminal, caution, True))


cdef int add_literal(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, const Node* node, Caution caution,
    vector[uint32_t]* ids,
) except -1 nogil:
    """Add the tokens below a node for a terminal without tables. Those that end within it go into `ids`."""
    cdef size_t first_end = making.ends.size(), at
    cdef vector[Stop] stops
    cdef Finds finds = Finds(ids, &making.ends, NULL, 0)
    cdef Stop stop
    cdef int i
    if making.shares:
        finds.stops = &stops
    walk_literally(self.machine, terminal, thread, node, &finds)
    making.literal_work += finds.work
    for stop in stops:
        for i in range(stop.node.own):
            making.shares.push_back(
                Share(stop.thread, stop.node, Part(&stop.node.entries[i].token, 1, False), caution.at_risk)
            )
    for at in range(first_end, making.ends.size()):
        follow_end(self, making, terminal, making.ends[at], caution)
    making.ends.resize(first_end)
    return 0


cdef int find_long_walk(Recipes self, const Terminal* terminal, const Thread* thread, LongWalk* walk) except -1 nogil:
    cdef int[4] key = [terminal - self.network.terminals.data(), thread.low, thread.high, thread.depth]
    cdef int number = find(&self.long_keys, key, 4)
    cdef vector[uint32_t] tokens
    cdef vector[Stop] ends
    cdef Finds finds = Finds(&tokens, &ends, NULL, 0)
    if number >= 0:
        walk[0] = self.long_walks[number]
        return 0
    walk_literally(self.machine, terminal, thread, self.tables.tokens.root, &finds)
    pack(&self.arena, tokens.data(), tokens.size(), self.tables.tokens.words, &walk.tokens)
    walk.ends = <const Stop*>keep(&self.arena, ends.data(), ends.size() * sizeof(Stop))
    walk.end_count, walk.work = ends.size(), finds.work
    self.long_walks.push_back(walk[0])
    return intern(&self.long_keys, key, 4)


cdef int add_own_literal(
    Recipes self, Making* making, const Terminal* terminal, const Thread* thread, Caution caution
) except -1 nogil:
    """For the recipe's own thread."""
    cdef bint stays_at_risk = caution.at_risk and terminal.quoted and terminal.action != KEY
    cdef LongWalk walk
    cdef Stop end
    cdef int i
    if thread.high - thread.low < MANY_TEXTS or terminal.action == KEY or making.shares:
        return add_literal(
            self, making, terminal, thread, self.tables.tokens.root, caution,
            &making.at_risk_ids if stays_at_risk else ids_for(making, terminal, caution),
        )
    find_long_walk(self, terminal, thread, &walk)
    making.literal_work += walk.work
    if stays_at_risk:
        making.recipe.at_risk = walk.tokens
    else:
        add(making, &walk.tokens, not is_doubtful(terminal, caution))
    for i in range(walk.end_count):
        end = walk.ends[i]
        end.thread.start = thread.start
        follow_end(self, making, terminal, end, caution)
    return 0


cdef int walk_first_steps(Recipes self) except -1 nogil:
    """A quote's first mask goes through all of its texts, so the compile pays for that, and not a step."""
    cdef const Terminal* terminal
    cdef LongWalk walk
    cdef Thread thread
    cdef size_t i
    for i in range(self.network.terminals.size()):
        terminal = &self.network.terminals[i]
        if terminal.kind == QUOTE and terminal.quoted and terminal.suffixes.count >= MANY_TEXTS:
            thread = begin_thread(terminal, 0)
            step_quote(self.tables.lexicon, terminal, &thread, c'"')
            find_long_walk(self, terminal, &thread, &walk)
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
            if may_be_refused(terminal, caution):
                own.in_doubt = True
            below = node
            if barred and share_bytes(&terminal.starts, barred):
                below = self.tables.without(node, barred, self.lock)
            if terminal.kind == PATTERN and (making.shares or not terminal.is_governed):
                table = table_for(self, terminal, &thread, below, own, &making.bill)
                add_table(self, making, terminal, &thread, below, table, own)
            elif not terminal.is_governed:
                add_literal(self, making, terminal, &thread, below, own, ids_for(making, terminal, own))
            elif own.memory_moved:
                making.recipe.partial = True
            else:
                making.openings.push_back(Opening(start, below, own))
    return 0


cdef int keep_parts(Recipes self, vector[Part]* parts, vector[uint32_t]* ids, Part** kept) except -1 nogil:
    """Returns how many there are."""
    if not ids.empty():
        parts.resize(parts.size() + 1)
        pack(&self.arena, ids.data(), ids.size(), self.tables.tokens.words, &parts.back())
    if not parts.empty():
        kept[0] = <Part*>keep(&self.arena, parts.data(), parts.size() * sizeof(Part))
    return parts.size()


cdef inline void trade_buffers(Recipes self, Making* making) noexcept nogil:
    making.parts.swap(self.spare_parts)
    making.ids.swap(self.spare_ids)
    making.bill.tables.swap(self.spare_tables)


cdef void begin_making(Recipes self, Making* making, vector[Share]* shares, size_t allowance) noexcept nogil:
    memset(&making.recipe, 0, sizeof(Recipe))
    making.visits = making.work = making.exit_work = making.literal_work = 0
    making.shares = shares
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
        add_own_literal(self, making, terminal, thread, caution)
    if is_whole(terminal, thread):
        position = follow_thread(self, making, terminal, thread)
        making.recipe.accepts = self.machine.positions[position].accepts
        find_barred_bytes(self.tables.lexicon, terminal, thread, &barred)
        caution = caution_after(terminal, caution, False)
        walk_position(self, making, position, root, self.tables.any_follow, barred, caution)
    return 0


cdef inline bint has_table(const Terminal* terminal, const Thread* thread) noexcept nogil:
    return terminal.kind == PATTERN and not is_out_of_tokens(terminal, thread)


cdef Recipe* keep_recipe(Recipes self, Making* making, RecipeKey* key, Bill* bill) except NULL nogil:
    """If another guide has made it meanwhile, the two are alike."""
    cdef Recipe* recipe = &making.recipe
    cdef vector[uint32_t]* ids = &making.at_risk_ids
    cdef int number
    if making.visits > UNTRACKED_VISITS:
        settle_bill(&making.bill)
    bill.allowance, recipe.table_work = making.bill.allowance, making.bill.work
    recipe.part_count = keep_parts(self, &making.parts, &making.ids, &recipe.parts)
    recipe.suspect_count = keep_parts(self, &making.suspects, &making.suspect_ids, &recipe.suspects)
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


@cython.final
@cython.no_gc
cdef class Recipes:
    def __cinit__(self, Machine machine):
        self.machine, self.network, self.tables = machine, machine.network, machine.network.tables
        self.most_table_work = table_allowance(self.network)
        if self.network.held and self.tables.tokens is not None:
            with nogil:
                walk_first_steps(self)

    cdef Recipe* get(self, const Thread* thread, Node* node, Caution caution, Bill* bill) except NULL nogil:
        """The thread is not in a governed terminal. Its own table goes on the bill, whose allowance all builds use.

        That table need only judge the tokens below `node`.
        """
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef RecipeKey key = RecipeKey(NULL, thread.start, thread.low, thread.high, thread.depth, caution)
        cdef int number
        assert_held(self.lock)
        if terminal.kind == PATTERN:
            key.low = key.high = key.depth = 0
        if has_table(terminal, thread):
            key.origin = table_for(self, terminal, thread, node, caution, bill)
        number = find(&self.keys, <int*>&key, sizeof(key) // sizeof(int))
        return self.recipes[number] if number >= 0 else make(self, terminal, thread, &key, bill)

    cdef Node* left_by(self, const Thread* thread, Caution caution, Bill* bill) except NULL nogil:
        """A trie with at least the tokens that the thread's recipe does not surely allow."""
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef Node* root = self.tables.tokens.root
        if not has_table(terminal, thread) or caution.at_risk or is_doubtful(terminal, caution):
            return root
        return self.tables.outside(table_for(self, terminal, thread, root, caution, bill), self.lock)

    cdef Recipe* get_exit(self, int start, const Node* node, Caution caution, Bill* bill) except NULL nogil:
        """The tokens below the node, once a governed terminal has ended there."""
        cdef RecipeKey key = RecipeKey(node, start, 0, 0, 0, caution)
        cdef int number = find(&self.keys, <int*>&key, sizeof(key) // sizeof(int))
        return self.recipes[number] if number >= 0 else make_exit(self, &key, bill)

    cdef int list_shares(self, const Thread* thread, bint at_risk, vector[Share]* shares) except -1 nogil:
        """Add what the structure allows the thread, by where it leads. It assumes nothing of side memory."""
        cdef const Terminal* terminal = &self.network.terminals[self.machine.starts[thread.start].terminal]
        cdef Caution caution = Caution(
            at_risk, end_refused=False, scarce=True, in_doubt=True, string_ended=True, key_ended=True,
            memory_moved=True, unused=False,
        )
        cdef const Table* table = NULL
        cdef Making making
        if terminal.kind == DICTATED:
            return 0
        begin_making(self, &making, shares, self.most_table_work)
        if has_table(terminal, thread):
            table = table_for(self, terminal, thread, self.tables.tokens.root, caution, &making.bill)
        walk_thread(self, &making, terminal, thread, table, caution)
        settle_bill(&making.bill)
        return self.machine.refuse("table_work") if making.bill.work > self.most_table_work else 0

    cdef size_t nbytes(self) noexcept nogil:
        return (
            self.arena.nbytes + interner_bytes(&self.keys) + sizeof(Recipe*) * self.recipes.capacity()
            + 2 * interner_bytes(&self.walk_keys) + 2 * interner_bytes(&self.long_keys)
        )
