"""The certificate of the `lalr` tier: one action for each lookahead, and one way to cut the text into terminals.

Lookaheads are traced only for the cells that need them, back through the automaton as DeRemer and Pennello define
them. The work has a budget, and running out counts as a conflict.
"""

cimport cython
from libcpp.algorithm cimport sort, unique
from libcpp.vector cimport vector

from oc_backend.core.machines.lalr.lr cimport Cell, Reduction
from oc_backend.core.machines.lalr.overlaps cimport overlap, runs_on
from oc_backend.core.network.network cimport ACCEPTED, KEY_WORD, TOKENS, Network, call_of
from oc_backend.support.bytesets cimport share_bytes
from oc_backend.support.interner cimport Interner, count_of, intern, length_of, sequence_of, truncate

from oc_backend.grammar.describing import describe

cdef enum:
    END_OF_TEXT = -1
    SHIFT = -1
    MOST_EMPTY_RULES = 32  # pushed in a row; more is left recursion behind a nullable rule, or as good as that
    SEARCH_WORK = 20

OVER_BUDGET = "its table is too costly to check"


cdef struct Choice:
    int lookahead  # a terminal, or END_OF_TEXT
    int action  # SHIFT, or the number of a reduction


cdef bint is_before(const Choice& left, const Choice& right) noexcept nogil:
    return left.lookahead < right.lookahead or (left.lookahead == right.lookahead and left.action < right.action)


cdef bint is_same(const Choice& left, const Choice& right) noexcept nogil:
    return left.lookahead == right.lookahead and left.action == right.action


@cython.final
cdef class Checker:
    cdef Automaton automaton
    cdef Network network
    cdef vector[vector[int]] sources  # of each cell
    cdef vector[Choice] choices  # of the cell being checked
    cdef Interner stacks  # the tops of the stacks that a trace has reached
    cdef Interner pairs  # of terminals that are known to be apart
    cdef vector[int] stack, bases, wider  # for `reduce`

    cdef int list_sources(self) except -1:
        cdef int number, i, target
        cdef Cell cell
        self.sources.resize(self.automaton.cells.size())
        for number in range(<int>self.automaton.cells.size()):
            cell = self.automaton.cells[number]
            for i in range(cell.first_move, cell.end_move):
                self.sources[self.automaton.moves[i].target].push_back(number)
        # A join's cell can lie on any cell in which the join's rule begins, that is, any that can read the rule.
        joins = {}
        for i in range(<int>self.automaton.entries.size()):
            if self.automaton.entries[i] >= 0:
                joins.setdefault(call_of(self.network.states[i].rule), []).append(self.automaton.entries[i])
        for number in range(<int>self.automaton.cells.size()):
            cell = self.automaton.cells[number]
            for i in range(cell.first_move, cell.first_terminal):
                for target in joins.get(self.automaton.moves[i].symbol, ()):
                    self.sources[target].push_back(number)
                    self.automaton.work -= 1
        return 0

    cdef int reduce(self, const int* top, int size, Reduction reduction, int action) except -1:
        """Add the stacks that the reduction makes of every stack that ends in these cells."""
        cdef int base, _
        if self.automaton.work < 0:
            return 0
        if reduction.target == ACCEPTED:
            self.choices.push_back(Choice(END_OF_TEXT, action))
            return 0
        self.stack.assign(top, top + max(size - reduction.length, 1))
        self.bases.assign(1, self.stack.back())
        for _ in range(reduction.length - size + 1):
            self.wider.clear()
            for base in self.bases:
                self.wider.insert(self.wider.end(), self.sources[base].begin(), self.sources[base].end())
            self.automaton.work -= self.wider.size()
            sort(self.wider.begin(), self.wider.end())
            self.bases.assign(self.wider.begin(), unique(self.wider.begin(), self.wider.end()))
        if self.stack.size() > MOST_EMPTY_RULES:
            self.automaton.work = -1
        self.automaton.work -= self.bases.size()
        self.stack.push_back(0)
        for base in self.bases:
            self.stack[self.stack.size() - 2] = base
            self.stack[self.stack.size() - 1] = self.automaton.after(base, reduction.target)
            intern(&self.stacks, self.stack.data(), self.stack.size())
        return 0

    cdef int add_shifts(self, Cell cell, int action) except -1:
        cdef int at = cell.first_terminal, symbol, leader
        while at < cell.end_move:
            symbol = self.automaton.moves[at].symbol
            leader = self.network.terminals[symbol].leader
            self.choices.push_back(Choice(leader, action))
            at += 1 if symbol == leader else self.network.terminals[leader].words.count
            self.automaton.work -= 1
        return 0

    cdef int trace(self, int number, int action) except -1:
        """Add the lookaheads of one of a cell's reductions."""
        cdef vector[int] top
        cdef size_t at = 0
        cdef Cell cell
        cdef int i
        truncate(&self.stacks, 0)
        self.reduce(&number, 1, self.automaton.reductions[action], action)
        while at < count_of(&self.stacks) and self.automaton.work >= 0:
            top.assign(sequence_of(&self.stacks, at), sequence_of(&self.stacks, at) + length_of(&self.stacks, at))
            cell = self.automaton.cells[top.back()]
            self.add_shifts(cell, action)
            for i in range(cell.first_reduction, cell.end_reduction):
                self.reduce(top.data(), top.size(), self.automaton.reductions[i], action)
            self.automaton.work -= 1
            at += 1
        return 0

    cdef int apart(self, int left, int right) except -1:
        cdef int[2] key = [left, right]
        cdef size_t count = count_of(&self.pairs)
        self.automaton.work -= 1
        if self.network.terminals[left].kind != TOKENS and self.network.terminals[right].kind != TOKENS and not (
            share_bytes(&self.network.terminals[left].starts, &self.network.terminals[right].starts)
        ):
            return True
        if <size_t>intern(&self.pairs, key, 2) < count:
            return True
        self.automaton.work -= SEARCH_WORK
        return not overlap(self.network, left, right)

    cdef object check_cell(self, int number, bint explain):
        cdef Cell cell = self.automaton.cells[number]
        cdef int reductions = cell.end_reduction - cell.first_reduction, action, one, other
        cdef size_t i, j
        self.choices.clear()
        self.add_shifts(cell, SHIFT)
        if reductions > 1 or (reductions and not self.choices.empty()):
            if self.sources.empty():
                self.list_sources()
            for action in range(cell.first_reduction, cell.end_reduction):
                self.trace(number, action)
            sort(self.choices.begin(), self.choices.end(), is_before)
            self.choices.erase(unique(self.choices.begin(), self.choices.end(), is_same), self.choices.end())
        for i in range(1, self.choices.size()):
            if self.choices[i].lookahead == self.choices[i - 1].lookahead:
                return explain and self.name_actions(cell, self.choices[i - 1], self.choices[i])
        for i in range(self.choices.size()):
            for j in range(i if self.automaton.work >= 0 else 0):
                one, other = self.choices[j].lookahead, self.choices[i].lookahead
                if one != END_OF_TEXT and not self.apart(one, other):
                    return explain and (
                        f"in {self.network.origin(cell.state)}, {self.name(one)} and {self.name(other)} can start alike"
                    )
        return None

    cdef str name(self, int terminal):
        return "the end" if terminal == END_OF_TEXT else describe(self.network.lexeme(terminal))

    cdef str name_actions(self, Cell cell, Choice one, Choice other):
        origins = [
            self.network.origin(cell.state if action == SHIFT else self.automaton.reductions[action].target)
            for action in (one.action, other.action)
        ]
        kind = "shift/reduce" if one.action == SHIFT else "reduce/reduce"
        return f"{kind} conflict before {self.name(one.lookahead)}, in {' and '.join(dict.fromkeys(origins))}"


cdef object find_conflict(Automaton automaton, bint explain):
    """None if there is no conflict. Else, to `explain`, the first one in words."""
    cdef Checker checker = Checker()
    cdef Network network = automaton.network
    cdef vector[bint] checked = vector[bint](network.terminals.size())
    cdef int number, i, terminal
    cdef Cell cell
    checker.automaton, checker.network = automaton, network
    for number in range(<int>automaton.cells.size()):
        conflict = OVER_BUDGET if automaton.work < 0 else checker.check_cell(number, explain)
        if conflict is not None:
            return conflict
    for cell in automaton.cells:
        for i in range(cell.first_terminal, cell.end_move):
            terminal = automaton.moves[i].symbol
            if not checked[terminal] and network.terminals[terminal].kind != KEY_WORD and runs_on(network, terminal):
                return explain and f"in {network.origin(cell.state)}, {checker.name(terminal)} has no one end"
            checked[terminal] = True
    return OVER_BUDGET if automaton.work < 0 else None
