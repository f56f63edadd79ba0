"""A bound on every ending of a grammar, so that a budget which is far off costs one comparison.

It counts bytes, as no ending takes more tokens than those. It is generous: passing it only means a closer look.
"""

from libcpp.unordered_set cimport unordered_set

from oc_backend.core.endings.spelling cimport flags_for, is_broad
from oc_backend.core.endings.symbols cimport NO_ENDING, OPENS_RULED
from oc_backend.core.lexer.lexemes cimport PatternState, Transitions, node_of, shortest_rest, target_of, transitions_of
from oc_backend.core.machines.calls cimport Calls
from oc_backend.core.network.network cimport (
    BEFORE_RULED, NO_RULE, PATTERN, QUOTE, WORDS, Edge, Network, RuleState, word_terminal,
)
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.core.tokens.words cimport Span
from oc_backend.grammar.expressions cimport (
    EITHER, REPEAT, SEQUENCE, Expressions, body_of, head_of, least_of, member_count, member_of, op_of, tail_of,
)
from oc_backend.grammar.facts cimport Facts
from oc_backend.grammar.terminals cimport CHECK_COUNT, COUNT, KEY, LONGEST, OTHER_KEY
from oc_backend.support.integers cimport count_bits
from oc_backend.support.interner cimport length_of
from oc_backend.support.locks cimport acquire

cdef enum:
    MOST_STATES = 2000  # that are explored to bound one pattern
    FEW_CHARS = 200  # A pattern of no more is not worth exploring.
    CHAR_BYTES = 6  # at most, as an escape
    OPEN_CHAR_BYTES = 12  # to finish a pair of escapes, and the quote
    ORDERED_BYTES = 100  # for a number or a moment to get past another, beside that one's own length
    FEW_WORDS = 1024  # that are each cut into tokens
    NEW_TEXT = 4  # characters that make a text of a broad pattern new
    SPARE = 16  # for the stop token, and for making keys new


cdef inline int64_t bounded(int64_t count) noexcept:
    return min(count, <int64_t>NO_ENDING)


cdef int64_t bound_by_syntax(Expressions store, int node) noexcept:
    """The most code points that any derivative of the node can need to end."""
    cdef int64_t length = 0, most = 0
    cdef int i
    while op_of(store, node) == SEQUENCE:
        length += bound_by_syntax(store, head_of(store, node))
        node = tail_of(store, node)
    if store.facts[node].opaque:
        most = NO_ENDING
    elif op_of(store, node) == EITHER:
        for i in range(member_count(store, node)):
            most = max(most, bound_by_syntax(store, member_of(store, node, i)))
    elif op_of(store, node) == REPEAT:
        most = max(least_of(store, node), 1) * bound_by_syntax(store, body_of(store, node))
    else:
        most = store.facts[node].longest
    return bounded(length + most)


cdef int64_t bound_by_states(Lexicon lexicon, PatternState* first) except -1:
    cdef vector[PatternState*] pending
    cdef unordered_set[int] seen
    cdef const Transitions* onward
    cdef PatternState* target
    cdef PatternState* last = NULL
    cdef int most = 0, byte
    pending.push_back(first)
    while not pending.empty() and seen.size() <= MOST_STATES:
        most = max(most, shortest_rest(pending.back(), 0))
        onward = transitions_of(lexicon, pending.back())
        pending.pop_back()
        for byte in range(256):
            target = target_of(onward, byte)
            if target and target != last and seen.insert(target.number).second:
                pending.push_back(target)
            last = target
    return bounded(most) if pending.empty() else NO_ENDING


cdef int64_t bound_pattern(Lexicon lexicon, const Terminal* terminal) except -1:
    cdef const Facts* facts = terminal.state.options[0]
    cdef int64_t most = min(facts.longest, terminal.most), chars
    acquire(&lexicon.lock)
    chars = bound_by_syntax(lexicon.expressions, node_of(lexicon, terminal.state))
    lexicon.lock.unlock()
    if chars == NO_ENDING and most > FEW_CHARS:
        chars = bound_by_states(lexicon, terminal.state)
    chars = min(chars + terminal.least, most)
    return bounded(chars * (CHAR_BYTES if terminal.quoted or facts.wide else 1) + OPEN_CHAR_BYTES)


cdef int64_t longest_rest(Lexicon lexicon, const Terminal* terminal) except -1:
    """The most bytes that `Speller.add_rest` can add for the terminal."""
    cdef int most = 0, i
    cdef tuple key
    if terminal.kind == PATTERN and terminal.is_governed:
        return ORDERED_BYTES
    if terminal.kind == QUOTE and terminal.takes_any_text:
        return bounded(<int64_t>terminal.least * CHAR_BYTES + OPEN_CHAR_BYTES)
    if terminal.kind == PATTERN and terminal.state:
        key = ("longest rest", terminal.pattern)
        if key not in lexicon.findings:
            lexicon.findings[key] = bound_pattern(lexicon, terminal)
        return lexicon.findings[key]
    if terminal.suffixes:
        return terminal.suffixes.longest_rest + 2 * terminal.quoted
    for i in range(terminal.words.count):
        most = max(most, terminal.words.spans[i].length)
    return most


cdef struct RuleReach:
    int64_t farthest  # the longest of its states' ways to the end, without frames
    int64_t keys  # what the keys that a frame can insist on add
    int64_t all_edges
    int64_t rounds  # how often a count can make it go through all its edges


cdef int add_edge(Routes routes, Edge edge, RuleReach* reach) except -1:
    cdef int64_t length = length_of(&routes.texts, routes.of_symbol(edge.symbol).text)
    cdef const Terminal* terminal
    cdef const ObjectLayout* layout
    cdef int leader
    reach.all_edges = bounded(reach.all_edges + length)
    if edge.symbol < 0:
        return 0
    leader = routes.network.terminals[edge.symbol].leader
    terminal = &routes.network.terminals[leader]
    if terminal.action == COUNT or terminal.action == CHECK_COUNT:
        reach.rounds = max(reach.rounds, bounded(<int64_t>terminal.least_count + 2))
    elif terminal.action == KEY or terminal.action == OTHER_KEY:
        layout = &routes.network.objects[terminal.table]
        if layout.least or layout.witnesses or layout.conditions:
            reach.rounds = max(reach.rounds, bounded(<int64_t>layout.least + count_bits(layout.witnesses)))
        elif terminal.action == OTHER_KEY or not layout.required[edge.symbol - word_terminal(leader, 0)]:
            return 0
        # The key and its value. The way to the end has a closing bracket, which is as long as the comma before it.
        reach.keys = bounded(reach.keys + length + 2 * routes.lengths[edge.target])
    return 0


cdef int find_rule_reaches(Routes routes, Calls calls, vector[int64_t]* lengths) except -1:
    """For each rule, the most bytes in a route from any of its states."""
    cdef Network network = routes.network
    cdef vector[RuleReach] reaches = vector[RuleReach](network.rules.size())
    cdef RuleReach* reach
    cdef RuleState place
    cdef int64_t length
    cdef int state, i
    for state in range(<int>network.states.size()):
        place = network.states[state]
        if place.rule != NO_RULE:
            reach = &reaches[calls.numbers[place.rule]]
            length = routes.lengths[state] if routes.weights[state] < NO_ENDING else NO_ENDING
            reach.farthest = max(reach.farthest, length)
            for i in range(place.first_edge, place.end_edge):
                add_edge(routes, network.edges[i], reach)
    for i in range(<int>reaches.size()):
        lengths.push_back(bounded(reaches[i].farthest + reaches[i].keys + reaches[i].rounds * reaches[i].all_edges))
    return 0


cdef int64_t longest_forced(Speller speller, int number, const vector[int64_t]* rests) except -1:
    """The most tokens that a terminal can take, once rules have turned it away from its shorter texts."""
    cdef const Terminal* terminal = &speller.network.terminals[number]
    cdef int64_t most = rests[0][number]
    cdef vector[int] text
    cdef Span word
    if terminal.is_governed or not (terminal.state or terminal.words.count):
        return most
    if terminal.kind == WORDS and terminal.words.count <= FEW_WORDS:
        most = 0
        for word in terminal.words.spans[:terminal.words.count]:
            text.clear()
            text.insert(text.end(), word.data, word.data + word.length)
            most = max(most, speller.cut(text.data(), text.size(), NULL))
    elif terminal.kind == PATTERN and terminal.quoted and is_broad(speller.lexicon, terminal):
        most += NEW_TEXT
    elif terminal.kind != WORDS:
        most = min(terminal.state.options[0].longest, terminal.most)
        most = most * (CHAR_BYTES if terminal.quoted else 1) + OPEN_CHAR_BYTES
    return bounded(most)


cdef int64_t find_detour(Speller speller, const vector[int64_t]* rests) except -1:
    """The most tokens that rules can add to an ending for one ruled value, beside those of a value that it repeats.

    It is NO_ENDING unless all such values are scalars.
    """
    cdef Network network = speller.network
    cdef unordered_set[int] ruled  # terminals
    cdef int64_t most = 0
    cdef Edge edge
    cdef int number, at
    if not network.needs_memory or not speller.spells_all:
        return NO_ENDING
    for edge in network.edges:
        if edge.symbol >= 0 and network.terminals[edge.symbol].roles & BEFORE_RULED:
            if network.states[edge.target].first_edge < network.states[edge.target].first_terminal:
                return NO_ENDING
            for at in range(network.states[edge.target].first_terminal, network.states[edge.target].end_edge):
                ruled.insert(network.terminals[network.edges[at].symbol].leader)
    for number in range(<int>network.terminals.size()):
        if ruled.count(number) or network.terminals[number].own_check >= 0:
            most = max(most, longest_forced(speller, number, rests))
        elif network.dictated:  # Any value might be repeated.
            most = max(most, rests[0][number])
    return most


cdef Reach find_reach(Routes routes, const vector[int64_t]* rests) except *:
    """An ending finishes one terminal, and each rule once; or once for each byte read, if the rule can nest itself."""
    cdef Network network = routes.network
    cdef Calls calls = Calls(network)
    cdef vector[int64_t] lengths
    cdef int64_t fixed = 0, per_byte = 0, ruled = 0, most_values = 1, length
    cdef const Terminal* terminal
    cdef int rule, number
    if not routes.speller.spells_all:
        return Reach(NO_ENDING, 0)
    for number in range(<int>network.terminals.size()):
        terminal = &network.terminals[number]
        fixed = max(fixed, rests[0][number])
        per_byte += terminal.is_governed
        if terminal.roles & LONGEST or flags_for(network.tables.lexicon, terminal) & OPENS_RULED:
            ruled = 1
        most_values = max(most_values, <int64_t>terminal.least_count + 2)
        if terminal.action == OTHER_KEY:
            most_values = max(most_values, <int64_t>network.objects[terminal.table].least)
    find_rule_reaches(routes, calls, &lengths)
    for rule in range(<int>lengths.size()):
        fixed = bounded(fixed + lengths[rule])
        if calls.nests_itself(rule):
            per_byte = bounded(per_byte + lengths[rule])
    fixed = bounded(fixed + per_byte * network.tables.tokens.height + SPARE)
    # A rule may turn each of the values that an ending must have away from its shortest text.
    length = bounded(1 + ruled * most_values)
    return Reach(bounded(fixed * length), bounded(per_byte * length))
