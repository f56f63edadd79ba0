"""A short text from any state of a rule, with any frame, to that rule's end.

Distances are first worked out without frames. A route then goes step by step, by the edge that looks best among those
that the frame allows. It never has to turn back, since a frame allows only what can be finished.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libcpp.algorithm cimport reverse
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair

from oc_backend.core.endings.symbols cimport MOST_SYMBOLS, NO_ENDING, VALUE_BITS, WHOLE_TOKEN
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.network.network cimport (
    NO_RULE, SKIP, Edge, RuleState, Terminal, callee, end_of, is_call, is_end, word_terminal,
)
from oc_backend.core.network.objects cimport ObjectLayout
from oc_backend.grammar.terminals cimport BY_WORD, CLOSE_OBJECT, KEY, NO_ACTION, OTHER_KEY
from oc_backend.support.interner cimport find, intern, interner_bytes

cdef enum:  # Weights. An empty value claims less than any other, and `null` least.
    SKIP_WEIGHT = 1
    NULL_WEIGHT = 8
    EMPTY_WEIGHT = 12
    SYMBOL_WEIGHT = 8  # of any other terminal, and so much again for each of its symbols
    EMPTY_TEXT = 0  # its number


cdef inline int total(int one, int other) noexcept nogil:
    return min(one + other, <int>NO_ENDING)


cdef bint is_spelled(const vector[int]* text, const char* letters, size_t length) noexcept nogil:
    cdef size_t i
    if text.size() != length:
        return False
    for i in range(length):
        if text[0][i] & (VALUE_BITS | WHOLE_TOKEN) != letters[i]:
            return False
    return True


cdef int weight_of(const vector[int]* text) noexcept nogil:
    if is_spelled(text, b"null", 4):
        return NULL_WEIGHT
    if is_spelled(text, b'""', 2) or is_spelled(text, b"[]", 2) or is_spelled(text, b"{}", 2):
        return EMPTY_WEIGHT
    return SYMBOL_WEIGHT * (text.size() + 1)


cdef int spell_terminals(Routes self) except -1:
    cdef vector[int] text
    cdef vector[uint8_t] used = vector[uint8_t](self.network.terminals.size())
    cdef const Terminal* terminal
    cdef const Terminal* leader
    cdef Edge edge
    cdef int number, at
    self.terminals.assign(used.size(), Route(NO_ENDING, EMPTY_TEXT))
    self.places.assign(used.size(), -1)
    self.closers.assign(self.network.objects.size(), -1)
    for edge in self.network.edges:
        if edge.symbol >= 0:
            used[edge.symbol] = True
    for number in range(<int>used.size()):
        terminal = &self.network.terminals[number]
        if terminal.action == KEY or terminal.roles & BY_WORD:
            for at in range(terminal.words.count):
                self.places[word_terminal(number, terminal.words.spans[at].index)] = at
        if not used[number]:
            continue
        if terminal.action == CLOSE_OBJECT:
            self.closers[terminal.table] = number
        text.clear()
        leader = &self.network.terminals[terminal.leader]
        if self.speller.add_terminal(leader, self.places[number], &text):
            if self.speller.spells_all or self.speller.cut(text.data(), text.size(), NULL) < NO_ENDING:
                self.terminals[number] = Route(weight_of(&text), intern(&self.texts, text.data(), text.size()))
            else:  # A token that runs on into the next terminal may still spell it, but any other way is better.
                self.terminals[number] = Route(MOST_SYMBOLS, intern(&self.texts, text.data(), text.size()))
    return 0


cdef int measure_rule(Routes self, int rule, vector[vector[Edge]]* incoming, vector[int]* runs, int run) except -1:
    """Dijkstra's algorithm, back from the rule's end. An incoming edge has its source for a target."""
    cdef priority_queue[pair[int, int]] nearest  # the negative of a weight, and a state
    cdef Route step
    cdef Edge edge
    cdef int weight, state
    self.weights[end_of(rule)], runs[0][end_of(rule)] = 0, run
    nearest.push(pair[int, int](0, end_of(rule)))
    while not nearest.empty():
        weight, state = -nearest.top().first, nearest.top().second
        nearest.pop()
        if weight > self.weights[state]:
            continue
        for edge in incoming[0][state]:
            step = self.of_symbol(edge.symbol)
            weight = total(self.weights[state], step.weight)
            if weight < (self.weights[edge.target] if runs[0][edge.target] == run else NO_ENDING):
                self.weights[edge.target], runs[0][edge.target] = weight, run
                self.lengths[edge.target] = total(self.lengths[state], length_of(&self.texts, step.text))
                nearest.push(pair[int, int](-weight, edge.target))
    return 0


cdef int measure_rules(Routes self) except -1:
    """Find each rule's route, and again whenever that of a rule which it calls has become better."""
    cdef size_t count = self.network.states.size(), at = 0
    cdef vector[vector[Edge]] incoming = vector[vector[Edge]](count)
    cdef vector[vector[int]] callers = vector[vector[int]](count)
    cdef vector[int] pending = self.network.rules, runs = vector[int](count)
    cdef vector[uint8_t] is_pending = vector[uint8_t](count, True)
    cdef RuleState place
    cdef Route route
    cdef Edge edge
    cdef int state, rule, caller, i
    self.weights.assign(count, NO_ENDING)
    self.lengths.assign(count, 0)
    self.rules.assign(count, Route(NO_ENDING, EMPTY_TEXT))
    for state in range(<int>count):
        place = self.network.states[state]
        for i in range(place.first_edge, place.end_edge if place.rule != NO_RULE else 0):
            edge = self.network.edges[i]
            incoming[edge.target].push_back(Edge(edge.symbol, state))
            if is_call(edge.symbol):
                callers[callee(edge.symbol)].push_back(place.rule)
    reverse(pending.begin(), pending.end())  # Then most rules come before their callers.
    while at < pending.size():
        rule, at = pending[at], at + 1
        is_pending[rule] = False
        measure_rule(self, rule, &incoming, &runs, at)
        find_route(self, rule, EMPTY_FRAME, &route)
        if route.weight < self.rules[rule].weight:
            self.rules[rule] = route
            for caller in callers[rule]:
                if not is_pending[caller]:
                    is_pending[caller] = True
                    pending.push_back(caller)
    return 0


cdef inline bint allows_edge(Routes self, int symbol, int frame) noexcept nogil:
    cdef const Terminal* terminal
    if symbol < 0:
        return True
    terminal = &self.network.terminals[self.network.terminals[symbol].leader]
    if terminal.action == KEY:
        return self.frames.allows_any(terminal, frame, self.places[symbol], self.places[symbol] + 1)
    return terminal.action == NO_ACTION or self.frames.allows(terminal, frame)


cdef inline int frame_after(Routes self, int symbol, int frame) except -1 nogil:
    return self.frames.after(symbol, frame) if symbol >= 0 else frame


cdef int find_required_key(Routes self, int state, int frame) noexcept nogil:
    """The edge of a key that may come now and that its object needs, or -1."""
    cdef const Terminal* leader
    cdef int at, symbol, number
    for at in range(self.network.states[state].first_terminal, self.network.states[state].end_edge):
        symbol = self.network.edges[at].symbol
        number = self.network.terminals[symbol].leader
        leader = &self.network.terminals[number]
        if leader.action == KEY and not self.network.objects[leader.table].conditions:
            if self.network.objects[leader.table].required[symbol - word_terminal(number, 0)]:
                if allows_edge(self, symbol, frame):
                    return at
    return -1


cdef int key_penalty(Routes self, int symbol, int frame) except -1 nogil:
    """How far a key is from what its object needs: 0 if it is required or the last, 1 if a condition speaks of it."""
    cdef int number = self.network.terminals[symbol].leader, key = symbol - word_terminal(number, 0)
    cdef const Terminal* leader = &self.network.terminals[number]
    cdef const ObjectLayout* layout
    cdef int closer
    if leader.action != KEY and leader.action != OTHER_KEY:
        return 0
    layout, closer = &self.network.objects[leader.table], self.closers[leader.table]
    if leader.action == KEY and layout.required[key]:
        return 0
    if closer >= 0 and allows_edge(self, closer, self.frames.after(symbol, frame)):
        return 0
    if leader.action == KEY and layout.conditions and layout.first_effect[key] < layout.first_effect[key + 1]:
        return 1
    return 2


cdef int choose_edge(Routes self, int state, int frame, Interner* visited) except -2 nogil:
    """The best edge to somewhere new, or -1."""
    cdef int best = find_required_key(self, state, frame), at, weight
    cdef int64_t rank, best_rank = 0
    cdef int[2] place
    cdef Edge edge
    if best >= 0:
        return best
    for at in range(self.network.states[state].first_edge, self.network.states[state].end_edge):
        edge = self.network.edges[at]
        weight = total(self.of_symbol(edge.symbol).weight, self.weights[edge.target])
        if weight == NO_ENDING or (best >= 0 and weight >= best_rank) or not allows_edge(self, edge.symbol, frame):
            continue
        rank = weight + (<int64_t>key_penalty(self, edge.symbol, frame) * NO_ENDING if edge.symbol >= 0 else 0)
        place[0], place[1] = edge.target, frame_after(self, edge.symbol, frame)
        if (best < 0 or rank < best_rank) and find(visited, place, 2) < 0:
            best, best_rank = at, rank
    return best


cdef int follow(Routes self, int at, int frame, vector[int]* text) except -1 nogil:
    """Take an edge, go on to the rule's end, and return the weight."""
    cdef Interner visited  # of the places with a choice, which every cycle has
    cdef int weight = 0
    cdef int[2] place
    cdef Route step
    cdef Edge edge
    while at >= 0:
        edge = self.network.edges[at]
        step = self.of_symbol(edge.symbol)
        weight = total(weight, step.weight)
        if weight == NO_ENDING or self.weights[edge.target] == NO_ENDING or text.size() > MOST_SYMBOLS:
            break
        add_text(&self.texts, step.text, text)
        if is_end(self.network, edge.target):
            return weight
        place[0], place[1] = edge.target, frame_after(self, edge.symbol, frame)
        frame = place[1]
        if self.network.states[edge.target].end_edge - self.network.states[edge.target].first_edge > 1:
            if find(&visited, place, 2) >= 0:
                break
            intern(&visited, place, 2)
        at = choose_edge(self, edge.target, frame, &visited)
    return NO_ENDING


cdef int find_route(Routes self, int state, int frame, Route* route) except -1 nogil:
    """A rule's alternatives may each open a frame, which hides what they cost, so each of those is followed."""
    cdef RuleState place = self.network.states[state]
    cdef vector[int] text, best
    cdef Interner nowhere
    cdef int chosen = choose_edge(self, state, frame, &nowhere), at, weight, symbol
    route.weight = 0 if is_end(self.network, state) else NO_ENDING
    if chosen >= 0:
        route.weight = follow(self, chosen, frame, &best)
    for at in range(place.first_edge, place.end_edge if state == place.rule else 0):
        symbol = self.network.edges[at].symbol
        weight = total(self.of_symbol(symbol).weight, self.weights[self.network.edges[at].target])
        if at != chosen and weight < route.weight and allows_edge(self, symbol, frame):
            text.clear()
            weight = follow(self, at, frame, &text)
            if weight < route.weight:
                route.weight = weight
                best.swap(text)
    route.text = intern(&self.texts, best.data(), best.size()) if route.weight < NO_ENDING else EMPTY_TEXT
    return 0


@cython.final
cdef class Routes:
    """`Program.lock` guards it, and is held while it is made."""

    def __cinit__(self, Frames frames, Speller speller):
        self.network, self.frames, self.speller = frames.network, frames, speller
        intern(&self.texts, NULL, 0)
        spell_terminals(self)
        measure_rules(self)

    cdef Route of_symbol(self, int symbol) noexcept nogil:
        if symbol == SKIP:
            return Route(SKIP_WEIGHT, EMPTY_TEXT)
        return self.rules[callee(symbol)] if is_call(symbol) else self.terminals[symbol]

    cdef int get(self, int state, int frame, Route* route) except -1 nogil:
        cdef int[2] key = [state, frame]
        cdef int number = find(&self.keys, key, 2)
        if number >= 0:
            route[0] = self.found[number]
            return 0
        find_route(self, state, frame, route)
        self.found.push_back(route[0])
        return intern(&self.keys, key, 2)

    cdef size_t nbytes(self) noexcept nogil:
        return interner_bytes(&self.texts) + 2 * interner_bytes(&self.keys) + 2 * sizeof(Route) * self.rules.size()
