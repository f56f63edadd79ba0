"""Loads a grammar into a network: links its parts in, resolves its lexemes and drops its useless edges."""

cimport cython
from libc.stdint cimport uint32_t, uint8_t
from libcpp.vector cimport vector

from oc_backend.core.lexer.lexemes cimport Lexicon, LoadedPattern, transitions_of
from oc_backend.core.network.analysis cimport arrange, find_follow
from oc_backend.core.network.network cimport (
    ACCEPTED, BEGINNING, DICTATED, IN_JSON, KEY_WORD, PATTERN, QUOTE, SKIP, SUBSTRING, TOKENS, UNDECLARED_KEY, WORDS,
    Piece, Terminal, call_of, callee, end_of, is_call,
)
from oc_backend.core.network.objects cimport load_object
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.tokens.suffixes cimport SuffixIndex, add_next_symbols, index_chunks, index_quotes
from oc_backend.core.tokens.trie cimport Tokens, is_text, token_length
from oc_backend.core.tokens.words cimport load_word_list, sort_blocks
from oc_backend.grammar.form cimport Arc, Grammar
from oc_backend.grammar.terminals cimport KEY, PROSE, UTF8
from oc_backend.support.bytesets cimport ByteSet, add_byte, drop_byte, fill_bytes, has_byte, has_no_bytes, next_byte
from oc_backend.support.collector cimport hide
from oc_backend.grammar cimport terminals as given

from functools import lru_cache

from oc_backend.errors import UnsatisfiableError
from oc_backend.grammar.expr import ANYTHING
from oc_backend.grammar.objects import Check

cdef enum:  # what a lexeme can read, as bits
    READS_TEXT = 1
    READS_NOTHING = 2


@cython.final
cdef class Linker:
    cdef Network network
    cdef object bound  # the values of all slots, piece after piece
    cdef vector[Arc] arcs
    cdef set charged  # the patterns that count toward `work`
    cdef size_t work
    cdef set reserved
    # The piece being loaded.
    cdef Grammar grammar
    cdef int first_slot
    cdef int first_table
    cdef int first_terminal
    cdef int first_pool
    cdef dict check_runs
    cdef dict key_checks  # for each of its object tables, the check on undeclared keys

    cdef int load_pattern(self, Terminal* terminal, given.Pattern lexeme) except -1:
        cdef Lexicon lexicon = self.network.tables.lexicon
        cdef LoadedPattern pattern
        terminal.kind, terminal.quoted = PATTERN, lexeme.encoding != UTF8
        terminal.pattern = lexicon.load(lexeme, &pattern)
        terminal.state, terminal.least, terminal.most = pattern.state, pattern.least, pattern.most
        if pattern.work and terminal.pattern not in self.charged:
            self.charged.add(terminal.pattern)
            self.work += pattern.work
            if self.work > lexicon.limits.compile_work:
                raise lexicon.limits.exceeded("compile_work", hint="Use fewer intricate patterns")
        if pattern.state:
            terminal.starts = transitions_of(lexicon, pattern.state).bytes_
            terminal.punctuation = not (
                terminal.quoted or has_byte(&terminal.starts, c"-") or has_digit(&terminal.starts)
            )
        return readings(pattern.state != NULL, pattern.nullable)

    cdef int load_words(self, Terminal* terminal, strings, int encoding) except -1:
        cdef int i
        terminal.kind, terminal.quoted = WORDS, encoding != UTF8
        load_word_list(&self.network.arena, strings, terminal.quoted, &terminal.words)
        if terminal.action == KEY:
            sort_blocks(&self.network.arena, &terminal.words)
        for i in range(terminal.words.count):
            add_byte(&terminal.starts, terminal.words.spans[i].data[0])
        return readings(terminal.words.count > 0, terminal.words.nullable)

    cdef int load_tokens(self, Terminal* terminal, given.TokenSet lexeme) except -1:
        cdef Tokens tokens = self.network.tables.tokens
        cdef vector[uint32_t] ids
        cdef int token
        terminal.kind, terminal.excludes, self.network.reads_tokens = TOKENS, lexeme.exclude, True
        if tokens is None:
            return readings(lexeme.exclude or len(lexeme.tokens) > 0, False)
        listed = {tokens.find(each) for each in lexeme.tokens}
        if lexeme.exclude:
            for token in range(tokens.size):
                if token not in listed and (is_text(tokens, token) or lexeme.specials and token_length(tokens, token)):
                    ids.push_back(token)
        else:
            ids = sorted(listed)
            self.reserved.update([token for token in listed if is_text(tokens, token)])
        pack(&self.network.arena, ids.data(), ids.size(), tokens.words, &terminal.tokens)
        return readings(not ids.empty(), False)

    cdef int load_substring(self, Terminal* terminal, given.Substring lexeme) except -1:
        if lexeme.index is None:
            index = index_chunks(lexeme.chunks)
            if lexeme.index is None:  # Another thread may have made one meanwhile, and be using it.
                lexeme.index = index
        terminal.kind, terminal.suffixes = SUBSTRING, &(<SuffixIndex>lexeme.index).suffixes
        add_next_symbols(terminal.suffixes, 0, terminal.suffixes.count, 0, &terminal.starts)
        return readings(terminal.suffixes.count > 0, True)

    cdef int load_quote(self, Terminal* terminal, given.Quote lexeme) except -1:
        cdef int reads = self.load_pattern(terminal, lexeme.pattern)
        if lexeme.index is None:
            index = index_quotes(lexeme.texts, terminal.quoted, <const int*><const char*>lexeme.reaches)
            if lexeme.index is None:
                lexeme.index = index
        self.network.held.append(lexeme)
        terminal.takes_any_text = lexeme.pattern.expression == ANYTHING
        terminal.kind, terminal.suffixes, terminal.punctuation = QUOTE, &(<SuffixIndex>lexeme.index).suffixes, False
        return reads if terminal.quoted or terminal.suffixes.longest_rest else reads & READS_NOTHING

    cdef int load_dictated(self, Terminal* terminal) except -1:
        cdef uint8_t byte
        terminal.kind = DICTATED
        self.network.dictated += 1
        for byte in b'"[{-0123456789tfn':
            add_byte(&terminal.starts, byte)
        return READS_TEXT

    cdef int load_lexeme(self, Terminal* terminal, given.Lexeme lexeme) except -1:
        """Fill in the terminal's lexeme, and tell what it can read."""
        if isinstance(lexeme, given.Pattern):
            return self.load_pattern(terminal, lexeme)
        if isinstance(lexeme, given.Words):
            return self.load_words(terminal, (<given.Words>lexeme).strings, (<given.Words>lexeme).encoding)
        if isinstance(lexeme, given.Imported):
            bound = self.bound[self.first_slot + lexeme.slot]
            if isinstance(bound, given.Quote):
                return self.load_quote(terminal, bound)
            return self.load_words(terminal, bound, lexeme.encoding)
        if isinstance(lexeme, given.TokenSet):
            return self.load_tokens(terminal, lexeme)
        if isinstance(lexeme, given.Substring):
            return self.load_substring(terminal, lexeme)
        if isinstance(lexeme, given.Quote):
            return self.load_quote(terminal, lexeme)
        return self.load_dictated(terminal)

    cdef int add_check(self, check) except -1:
        self.network.checks.append(hide(check))
        return len(self.network.checks) - 1

    cdef int add_checks(self, tuple numbers) except -1:
        """The first of a run of the network's checks for these of the piece's. Terminals with the same share it."""
        if numbers not in self.check_runs:
            self.check_runs[numbers] = len(self.network.checks)
            for number in numbers:
                check = self.grammar.checks[number]
                supplies = tuple([(key, self.first_terminal + terminal) for key, terminal in check.supplies])
                slot, pool = self.first_slot + check.slot, self.first_pool + check.pool
                self.add_check(check._replace(slot=slot, pool=pool, supplies=supplies))
        return self.check_runs[numbers]

    cdef int load_terminal(self, Terminal* terminal, given.Terminal source, bint needs_memory) except -1:
        terminal.roles = source.roles | (IN_JSON if needs_memory and not source.roles & PROSE else 0)
        terminal.action, terminal.least_count, terminal.most_count = source.action, source.least, source.most
        terminal.table, terminal.witnesses = self.first_table + source.table, source.witnesses
        terminal.value_kind = source.value_kind
        terminal.most_tokens = source.most_tokens
        self.network.limits_tokens |= source.most_tokens != 0
        if source.checks:
            terminal.first_check = self.add_checks(source.checks)
            terminal.end_check = terminal.first_check + len(source.checks)
        if source.judge >= 0:
            terminal.label = self.add_checks((source.judge,))
            terminal.is_governed = isinstance(source.lexeme, (given.Pattern, given.Dictated))
            terminal.own_check = terminal.label if terminal.is_governed else -1
        if terminal.roles & UNDECLARED_KEY:
            if terminal.table not in self.key_checks:
                self.key_checks[terminal.table] = self.add_check(unique_keys_of(terminal.table))
            terminal.own_check = self.key_checks[terminal.table]
        return self.load_lexeme(terminal, source.lexeme)

    cdef int load_piece(self, Piece piece) except -1:
        """Add one grammar, without its parts."""
        cdef Network network = self.network
        cdef Grammar grammar = piece.grammar
        cdef vector[uint8_t] reads
        cdef given.Terminal source
        cdef Terminal* terminal
        cdef int leader = 0
        self.grammar, self.first_table = grammar, network.objects.size()
        network.needs_memory |= grammar.needs_memory
        for table in self.grammar.objects:
            network.objects.push_back(load_object(&network.arena, table))
            network.object_tables.append(hide(table))
        piece.first_terminal = self.first_terminal = network.terminals.size()
        self.check_runs = {}
        network.terminals.resize(piece.first_terminal + len(grammar.terminals))
        terminal = network.terminals.data() + piece.first_terminal
        for source in grammar.terminals:
            terminal.own_check, terminal.label, terminal.table_follow = -1, -1, network.tables.any_follow
            if source.lexeme is None:
                terminal.kind = KEY_WORD
                reads.push_back(READS_TEXT)
            else:
                leader = piece.first_terminal + reads.size()
                reads.push_back(self.load_terminal(terminal, source, grammar.needs_memory))
            terminal.leader = leader
            terminal += 1
        self.load_edges(piece, reads.data())
        self.first_slot += len(self.grammar.slots)
        self.first_pool += self.grammar.pool_count
        return 0

    cdef int load_edges(self, Piece piece, const uint8_t* reads) except -1:
        """A terminal always reads some text. Where its lexeme may be empty, an edge beside it skips it."""
        cdef int source, symbol, target
        cdef Arc arc
        for arc in self.grammar.arcs:
            source, symbol, target = arc.source + piece.first_state, arc.symbol, arc.target + piece.first_state
            if is_call(symbol):
                self.arcs.push_back(Arc(source, call_of(piece.first_state + callee(symbol)), target))
                continue
            if symbol == SKIP or reads[symbol] & READS_NOTHING:
                self.arcs.push_back(Arc(source, SKIP, target))
            if symbol != SKIP and reads[symbol] & READS_TEXT:
                self.arcs.push_back(Arc(source, piece.first_terminal + symbol, target))
        return 0

    cdef int call_root(self, int rule, Piece piece) except -1:
        """Make a rule do nothing but call the root of a piece."""
        self.arcs.push_back(Arc(rule, call_of(piece.first_state + callee(piece.grammar.root)), end_of(rule)))
        return 0


@lru_cache(maxsize=1024)
def unique_keys_of(table):
    return Check("uniqueKeys", "", table=table)


cdef inline int readings(bint text, bint nothing) noexcept:
    return (READS_TEXT if text else 0) | (READS_NOTHING if nothing else 0)


cdef inline bint has_digit(const ByteSet* bytes_) noexcept:
    return next_byte(bytes_, c"0") <= c"9"


cdef const ByteSet* follow_for_tables(Tables tables, const Terminal* terminal) except NULL:
    """A word can end at any letter, and a number at any digit, so their exits are cut down to what may follow.

    Numbers and punctuation recur across grammars, so their tables say as little about that as they can.
    """
    cdef ByteSet no_digits
    cdef int byte
    if has_byte(&tables.lexicon.patterns[terminal.pattern].alphabet, c"a") or has_no_bytes(&terminal.follow):
        return tables.share_follow(&terminal.follow)
    if terminal.punctuation or has_digit(&terminal.follow):
        return tables.any_follow
    fill_bytes(&no_digits, True)
    for byte in range(c"0", c"9" + 1):
        drop_byte(&no_digits, byte)
    return tables.share_follow(&no_digits)


cdef Network link(grammar, bound, Tables tables):
    """`bound` holds the values of all slots, piece after piece."""
    cdef Linker linker = Linker()
    cdef Network network = Network(tables)
    cdef Piece piece
    cdef Grammar each
    cdef Terminal* terminal
    cdef int state_count = ACCEPTED + 1, terminal_count = 0, arc_count = 1
    cdef size_t i
    linker.network, linker.bound = network, bound
    linker.charged, linker.reserved, linker.key_checks = set(), set(), {}
    pieces = {}
    for each in (<Grammar?>grammar).pieces():
        pieces[each] = Piece(each, state_count)
        state_count += each.state_count
        terminal_count += len(each.terminals)
        arc_count += each.arcs.size() + len(each.parts)
    network.pieces.extend(pieces.values())
    linker.arcs.reserve(arc_count)
    network.terminals.reserve(terminal_count + 1)  # The program adds one.
    linker.call_root(BEGINNING, network.pieces[0])
    for piece in network.pieces:
        linker.load_piece(piece)
        for rule, part in linker.grammar.parts:
            linker.call_root(piece.first_state + callee(rule), pieces[part])
    if not arrange(network, &linker.arcs, state_count):
        raise UnsatisfiableError("no text matches it", hint="Look for a rule that cannot end, or an empty pattern")
    find_follow(network)
    if linker.reserved:
        network.reserved = sorted(linker.reserved)
    for i in range(network.terminals.size()):
        terminal = &network.terminals[i]
        if terminal.kind == PATTERN and terminal.state and not terminal.quoted:
            terminal.table_follow = follow_for_tables(tables, terminal)
    return network
