"""Loads a grammar into a network: links its parts in, resolves its lexemes and drops its useless edges."""

from libc.stdint cimport uint8_t, uint32_t
from libcpp.vector cimport vector

from oc_backend.core.network.analysis cimport Arc, arrange, find_follow
from oc_backend.core.tokens.hashing cimport hash_string
from oc_backend.core.lexer.lexemes cimport AS_TEXT, Pattern, row_of
from oc_backend.core.network.network cimport (
    ECHO, IMPORT, IN_JSON, KEY, MORE, NOT_EQUAL, NOT_MEMBER_OF, PATTERN, SKIP, TOKENS, UNIQUE_ITEMS, WORD, WORDS,
    Check, Shape, Terminal,
)
from oc_backend.core.tokens.parts cimport pack
from oc_backend.core.tokens.trie cimport IS_TEXT
from oc_backend.core.tokens.words cimport load_words, sort_blocks
from oc_backend.support.storage cimport ByteSet, add_byte, allocate, drop_byte, fill_bytes, has_byte, next_byte

from oc_backend.errors import UnsatisfiableError
from oc_backend.grammar import terminals

cdef dict KINDS = {
    terminals.Pattern: PATTERN, terminals.Words: WORDS, terminals.TokenSet: TOKENS, terminals.Imported: IMPORT,
    terminals.Echo: ECHO,
}
cdef dict RULES = {"uniqueItems": UNIQUE_ITEMS, "notEqual": NOT_EQUAL, "notMemberOf": NOT_MEMBER_OF}


cdef int load_tokens(Network network, Terminal* terminal, given, bint exclude) except -1:
    cdef vector[uint32_t] ids
    cdef int token
    tokens = network.tables.tokens
    terminal.second, network.reads_tokens = exclude, True
    if tokens is None:
        return exclude or len(given) > 0
    listed = {tokens.find(each) for each in given}
    if exclude:
        for token in range(tokens.size):
            if tokens.traits[token] & IS_TEXT and token not in listed:
                ids.push_back(token)
    else:
        ids = sorted(listed)
    pack(&network.arena, ids.data(), ids.size(), tokens.words, &terminal.tokens)
    return not ids.empty()


cdef int load_lexeme(Network network, Terminal* terminal, lexeme, slots, bint* nullable) except -1:
    """Fill in the terminal's lexeme, and tell whether it can read anything."""
    cdef Pattern pattern
    cdef int i
    terminal.kind = KINDS[type(lexeme)]
    if terminal.kind == PATTERN:
        terminal.pattern, terminal.quoted = network.tables.lexicon.load(lexeme, &pattern), lexeme.encoding != 0
        terminal.state, terminal.least, terminal.most = pattern.state, pattern.least, pattern.most
        nullable[0] = pattern.nullable
        if pattern.work and terminal.pattern not in network.charged:
            network.charged.add(terminal.pattern)
            network.work += pattern.work
            if network.work > network.tables.lexicon.limits.compile_work:
                raise network.tables.lexicon.limits.exceeded("compile_work", hint="Use fewer intricate patterns")
        if not pattern.state:
            return False
        terminal.starts = row_of(network.tables.lexicon, pattern.state).bytes_
        terminal.punctuation = not terminal.quoted and not (
            has_byte(&terminal.starts, c"-") or next_byte(&terminal.starts, c"0") <= c"9"
        )
        return True
    if terminal.kind == TOKENS:
        return load_tokens(network, terminal, lexeme.tokens, lexeme.exclude)
    if terminal.kind == ECHO:
        terminal.source, terminal.second = hash_string(lexeme.key), lexeme.allows_point_zero
        for i in b'"[{-0123456789tfn':
            add_byte(&terminal.starts, i)
        return True
    strings = slots[lexeme.slot] if terminal.kind == IMPORT else lexeme.strings
    terminal.quoted, terminal.kind = lexeme.encoding != AS_TEXT, WORDS
    load_words(&network.arena, strings, terminal.quoted, &terminal.words)
    if terminal.action == KEY and network.shapes[terminal.first].ordered:
        sort_blocks(&network.arena, &terminal.words)
    for i in range(terminal.words.count):
        add_byte(&terminal.starts, terminal.words.spans[i].data[0])
    nullable[0] = terminal.words.nullable
    return terminal.words.count > 0


cdef int load_shape(Network network, table) except -1:
    cdef Shape shape
    cdef int key, witnesses
    keys, shape.ordered, required, shape.least, shape.most, shape.others, witnesses, _ = table
    shape.keys, shape.witnesses, shape.loose_required = len(keys), (1 << witnesses) - 1, 0
    shape.required = <uint8_t*>allocate(&network.arena, shape.keys)
    shape.required_from = <int*>allocate(&network.arena, (shape.ordered + 1) * sizeof(int))
    if required:
        names = set(required)
        for key, name in enumerate(keys):
            shape.required[key] = name in names
            shape.loose_required += shape.required[key] and key >= shape.ordered
    for key in range(shape.ordered - 1, -1, -1):
        shape.required_from[key] = shape.required_from[key + 1] + shape.required[key]
    network.shapes.push_back(shape)
    network.shape_sources.append(table)
    return 0


cdef int load_piece(Network network, grammar, slots, int first_slot, int base, vector[Arc]* arcs) except -1:
    """Add one grammar, without its parts, with its states numbered from `base`."""
    cdef int first_terminal = network.terminals.size(), first_shape = network.shapes.size(), leader = 0, symbol, check
    cdef int marks = IN_JSON if grammar.needs_memory else 0
    cdef vector[uint8_t] readable, nullable
    cdef bint is_nullable
    cdef Terminal* terminal
    cdef list edges = grammar.edges
    cdef Py_ssize_t i
    cdef Arc arc
    network.pieces.append((base, first_terminal, grammar))
    network.needs_memory |= marks != 0
    for table in grammar.objects:
        load_shape(network, table)
    network.terminals.resize(first_terminal + len(grammar.terminals))
    terminal = network.terminals.data() + first_terminal
    for entry in grammar.terminals:
        is_nullable = False
        if entry.lexeme is None:
            terminal.kind = WORD
            readable.push_back(True)
        else:
            leader = first_terminal + readable.size()
            terminal.marks, terminal.action = entry.roles, entry.action
            terminal.first = entry.most if terminal.action == 1 else entry.table or entry.least
            terminal.second = entry.witnesses or entry.most
            terminal.marks = terminal.marks ^ IN_JSON if marks else terminal.marks & ~IN_JSON
            terminal.first += first_shape if terminal.action >= MORE else 0
            readable.push_back(load_lexeme(network, terminal, entry.lexeme, slots, &is_nullable))
            terminal.first_check = network.checks.size()
            for check in entry.checks:
                rule = grammar.checks[check]
                network.checks.push_back(Check(RULES[rule.rule], first_slot + rule.slot, hash_string(rule.source)))
                network.check_sources.append(rule)
            terminal.end_check = network.checks.size()
        nullable.push_back(is_nullable)
        terminal.leader = leader
        terminal += 1
    for i in range(0, len(edges), 3):
        arc.source, symbol, arc.target = base + <int>edges[i], edges[i + 1], base + <int>edges[i + 2]
        if symbol >= 0 and nullable[symbol]:
            arcs.push_back(Arc(arc.source, SKIP, arc.target))
        if symbol < 0 or readable[symbol]:
            arc.symbol = symbol + first_terminal if symbol >= 0 else symbol - base if symbol < SKIP else SKIP
            arcs.push_back(arc)
    return 0


cdef int variant_for(Tables tables, const Terminal* terminal) except -1:
    """A word can end at any letter, and a number at any digit, so their exits are cut down to what may follow.

    Numbers and punctuation recur across grammars, so their tables say as little about that as they can.
    """
    cdef ByteSet follow
    cdef int byte
    if has_byte(&tables.lexicon.patterns[terminal.pattern].alphabet, c"a") or next_byte(&terminal.follow, 0) == 256:
        return tables.follow_variant(&terminal.follow)
    if terminal.punctuation or next_byte(&terminal.follow, c"0") <= c"9":
        return 0
    fill_bytes(&follow, True)
    for byte in range(c"0", c"9" + 1):
        drop_byte(&follow, byte)
    return tables.follow_variant(&follow)


cdef Network link(grammar, bound, Tables tables):
    """`bound` holds the values of all slots, piece after piece."""
    cdef Network network = Network(tables)
    cdef vector[Arc] arcs
    cdef size_t i
    cdef int count = 2, base, first_slot = 0
    pieces = grammar.pieces()
    bases = {}
    for piece in pieces:
        bases[id(piece)] = count
        count += piece.state_count
    network.terminals.reserve(1 + sum([len(piece.terminals) for piece in pieces]))
    arcs.push_back(Arc(0, grammar.root - 2, 1))
    for piece in pieces:
        base = bases[id(piece)]
        load_piece(network, piece, bound[first_slot:first_slot + len(piece.slots)], first_slot, base, &arcs)
        first_slot += len(piece.slots)
        for rule, part in piece.parts:
            arcs.push_back(Arc(base - 2 - rule, part.root - bases[id(part)], base - 1 - rule))
    if not arrange(network, &arcs, count):
        raise UnsatisfiableError("no text matches it", hint="Look for a rule that cannot end, or an empty pattern")
    find_follow(network)
    for i in range(network.terminals.size()):
        if network.terminals[i].state and not network.terminals[i].quoted:
            network.terminals[i].variant = variant_for(tables, &network.terminals[i])
    return network
