"""The `lalr` tier: a position is one parser stack, interned cell by cell.

Merged lookaheads over-promise, so they serve only the certificate. At run time a stack offers the terminals that it can
shift, now or after any of its reductions; with no conflicts, each terminal is offered once.
"""

cimport cython
from libcpp.vector cimport vector

from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.lalr.conflicts cimport find_conflict
from oc_backend.core.machines.lalr.lr cimport Automaton, Cell, Reduction, build_automaton
from oc_backend.core.machines.machine cimport Item, Machine, Position, Start
from oc_backend.core.network.network cimport ACCEPTED, Edge, Network
from oc_backend.support.bytesets cimport add_bytes
from oc_backend.support.interner cimport Interner, intern, interner_bytes, sequence_of

cdef enum:
    FORCED_REDUCTIONS = 8  # taken in a row without a trace; then a stack is kept, so that right recursion stays linear
    UNLISTED = -1  # as the `first` of a position whose starts have not been asked for


cdef struct Top:
    # The top of a stack.
    int below  # the stack under it, or -1
    int cell
    int frame


@cython.final
cdef class Lalr(Machine):
    cdef Automaton automaton
    cdef Interner stacks
    cdef vector[int] pending
    cdef vector[int] reduced

    cdef inline Top top_of(self, int stack) noexcept nogil:
        return (<Top*>sequence_of(&self.stacks, stack))[0]

    cdef Top reduce(self, Top top, int stack, Reduction reduction) noexcept nogil:
        """The top after a reduction. `stack` is the number of `top`, and is read only if nothing is popped."""
        cdef Top base = top
        cdef int _
        for _ in range(reduction.length):
            stack = base.below
            base = self.top_of(stack)
        return Top(
            stack,
            self.automaton.after(base.cell, reduction.target),
            top.frame if self.automaton.entries[reduction.target] >= 0 else base.frame,
        )

    cdef int push(self, Top top) except -1 nogil:
        cdef Cell cell
        cdef Reduction reduction
        cdef int stack, _
        for _ in range(FORCED_REDUCTIONS):
            cell = self.automaton.cells[top.cell]
            if cell.first_terminal < cell.end_move or cell.end_reduction - cell.first_reduction != 1:
                break
            reduction = self.automaton.reductions[cell.first_reduction]
            if not reduction.length or reduction.target == ACCEPTED:
                break
            top = self.reduce(top, -1, reduction)
        stack = intern(&self.stacks, <int*>&top, sizeof(top) // sizeof(int))
        if <size_t>stack == self.positions.size():
            self.positions.resize(stack + 1)
            self.positions[stack].first = UNLISTED
        return stack

    cdef int open(self, int wanted) except -1 nogil:
        """List the starts of a stack, after those of the stacks that it reduces to."""
        cdef Top top
        cdef Cell cell
        cdef Reduction reduction
        cdef int stack, i, other
        cdef size_t waiting
        self.pending.assign(1, wanted)
        while not self.pending.empty():
            stack, waiting = self.pending.back(), self.pending.size()
            if self.positions[stack].first == UNLISTED:
                top = self.top_of(stack)
                cell = self.automaton.cells[top.cell]
                self.reduced.clear()
                for i in range(cell.first_reduction, cell.end_reduction):
                    reduction = self.automaton.reductions[i]
                    if reduction.target == ACCEPTED:
                        self.positions[stack].accepts = True
                        continue
                    other = self.push(self.reduce(top, stack, reduction))
                    self.reduced.push_back(other)
                    if self.positions[other].first == UNLISTED:
                        self.pending.push_back(other)
                if self.pending.size() > waiting:
                    continue
                self.list_starts(stack, top, cell)
            self.pending.pop_back()
        return wanted

    cdef int list_starts(self, int stack, Top top, Cell cell) except -1 nogil:
        cdef Position other
        cdef int at = cell.first_terminal, symbol, leader, i
        self.positions[stack].first = self.positions[stack].end = self.listed.size()
        while at < cell.end_move:
            symbol = self.automaton.moves[at].symbol
            leader = self.network.terminals[symbol].leader
            self.offer(stack, leader, top.frame, cell.state)
            at += 1 if symbol == leader else self.network.terminals[leader].words.count
        for at in self.reduced:
            other = self.positions[at]
            for i in range(other.first, other.end):
                symbol = self.listed[i]
                self.listed.push_back(symbol)
            self.positions[stack].accepts |= other.accepts
            add_bytes(&self.positions[stack].bytes_, &other.bytes_)
        self.positions[stack].end = self.listed.size()
        return 0

    cdef int begin(self) except -1 nogil:
        return self.open(self.push(Top(below=-1, cell=0, frame=EMPTY_FRAME)))

    cdef int move(self, int start, int terminal) except -1 nogil:
        cdef Start source = self.starts[start]
        cdef int cell = self.automaton.go(self.top_of(source.position).cell, terminal)
        return self.open(self.push(Top(source.position, cell, self.frames.after(terminal, source.frame))))

    cdef int add_items(self, Top top, int stack, vector[Item]* items) except -1 nogil:
        """An item's link is the stack on which its rule began. `stack` is as for `reduce`."""
        cdef Cell cell = self.automaton.cells[top.cell]
        cdef int i, base, _
        for i in range(cell.first_item, cell.end_item):
            base = top.below if self.automaton.items[i].length else stack
            for _ in range(self.automaton.items[i].length - 1):
                base = self.top_of(base).below
            items.push_back(Item(self.automaton.items[i].target, top.frame, base))
        return 0

    cdef int list_items(self, int position, vector[Item]* items) except -1 nogil:
        return self.add_items(self.top_of(position), position, items)

    cdef int list_returns(self, Item ended, vector[Item]* items) except -1 nogil:
        cdef Top base = self.top_of(ended.link)
        return self.add_items(Top(ended.link, self.automaton.after(base.cell, ended.state), base.frame), -1, items)

    cdef size_t nbytes(self) noexcept nogil:
        return (
            Machine.nbytes(self) + interner_bytes(&self.stacks) + sizeof(Cell) * self.automaton.cells.capacity()
            + sizeof(Edge) * self.automaton.moves.capacity() + sizeof(int) * self.automaton.entries.capacity()
            + sizeof(Reduction) * self.automaton.items.capacity()
        )


def certify(Network network, bint explain):
    """The machine, or else None or, to `explain`, the conflict that rules it out."""
    cdef Automaton automaton = build_automaton(network)
    cdef Lalr machine
    conflict = find_conflict(automaton, explain)
    if conflict is not None:
        return conflict if explain else None
    machine = Lalr(network)
    machine.automaton = automaton
    return machine
