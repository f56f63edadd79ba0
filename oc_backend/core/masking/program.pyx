"""A grammar, loaded into one generation of tables and put on the weakest machine that is certified for it.

Its positions and recipes grow as its guides need them, under its lock, and count toward the generation's budget.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.endings.symbols cimport NO_ENDING
from oc_backend.core.machines.frames cimport EMPTY_FRAME
from oc_backend.core.machines.machine cimport Shift, Start
from oc_backend.core.network.linking cimport link
from oc_backend.core.network.network cimport BEGINNING, NO_RULE, TOKENS, Piece, Terminal
from oc_backend.core.tokens.trie cimport is_text
from oc_backend.support.bytesets cimport fill_bytes
from oc_backend.support.collector cimport hide
from oc_backend.support.locks cimport RELEASE, acquire, atomic_add

from oc_backend.core.machines import dfa
from oc_backend.core.machines.lalr import parser as lalr
from oc_backend.core.machines.earley import Earley
from oc_backend.core.rules import registry
from oc_backend import errors

CERTIFICATES = {"dfa": dfa.certify, "lalr": lalr.certify}
cdef size_t programs_made = 0


cdef tuple choose(Network network, str wanted):
    for tier, certify in CERTIFICATES.items():
        machine = certify(network, False) if wanted is None or wanted == tier else None
        if machine is not None:
            return tier, machine
    if wanted in CERTIFICATES:
        raise ValueError(f"the grammar cannot run on the {wanted} machine")
    return wanted or "earley", Earley(network, wanted != "earley-without-leo")


cdef list spelled_tokens(Network network):
    """The special and reserved tokens whose spelling is part of one of the grammar's literals."""
    names = {name for piece in network.pieces for name in (<Piece>piece).grammar.names}
    if not names or network.tables.tokens is None:
        return []
    vocabulary = network.tables.tokens.vocabulary
    literals = b"\xff".join([name.encode(errors="surrogatepass") for name in names])
    spellings = vocabulary.tokens
    not_text = sorted(vocabulary.special_ids.union(network.reserved))
    return [token for token in not_text if spellings[token] and spellings[token] in literals]


cdef int check_token_limits(Endings endings) except -1:
    """Refuse a part whose shortest text is over its token limit."""
    cdef Network network = endings.network
    cdef const Terminal* terminal
    cdef int state, at, tokens
    for state in range(<int>network.states.size()):
        for at in range(network.states[state].first_terminal, network.states[state].end_edge):
            terminal = &network.terminals[network.edges[at].symbol]
            if terminal.most_tokens and network.states[state].rule != NO_RULE:
                tokens = endings.tokens_within(terminal.state, max(terminal.least, 1))
                if tokens > terminal.most_tokens:
                    hint = "Check the vocabulary" if tokens == NO_ENDING else f"Allow at least {tokens}"
                    detail = f"no text is known that ends within {terminal.most_tokens} tokens"
                    raise errors.LimitError(detail, network.origin(state), hint, "max_tokens")
    return 0


cdef int add_origin(Network network, Machine machine) except -1:
    """The start of a terminal that has already been read, and leads to the machine's first position."""
    cdef int position = machine.begin()
    cdef Terminal before
    memset(&before, 0, sizeof(before))
    before.kind, before.own_check = TOKENS, -1
    fill_bytes(&before.follow, True)
    network.terminals.push_back(before)
    machine.starts.push_back(
        Start(network.terminals.size() - 1, EMPTY_FRAME, position, BEGINNING, 0, 0, Shift(position, 0, 0))
    )
    return machine.starts.size() - 1


@cython.final
@cython.no_gc  # See `support.collector`. It also needs its tables to the end.
cdef class Program:
    def __cinit__(self, grammar, bound, Tables tables not None, str tier=None):
        """`bound` has, for each slot, the strings that it allows, or as a JSON array the values that it forbids."""
        global programs_made
        programs_made += 1
        self.serial = programs_made
        self.tables, self.limits = tables, tables.lexicon.limits
        self.most_readings, self.most_memory = self.limits.readings, self.limits.memory_bytes
        tables.program_locks.insert(<size_t>&self.lock)
        self.network = link(grammar, bound, tables)
        self.tier, self.machine = choose(self.network, tier)
        self.recipes = Recipes(hide(self.machine))
        self.recipes.lock = &self.lock
        if self.network.needs_memory:
            self.given = Memory(None)
        self.owned_rules = hide([
            registry.RULES[check.rule](check, self.network, self.given, bound) for check in self.network.checks
        ])
        for rule in self.owned_rules:
            self.rules.push_back(<PyObject*>rule)
        self.named = spelled_tokens(self.network)
        self.origin = add_origin(self.network, self.machine)
        self.endings = {}
        if self.network.limits_tokens and tables.tokens is not None:
            check_token_limits(self.endings_for(tuple(tables.tokens.vocabulary.eos_ids)))
        self.charge()

    def __dealloc__(self):
        if self.tables is not None:
            self.tables.program_locks.erase(<size_t>&self.lock)
            atomic_add(&self.tables.program_bytes, -self.charged, RELEASE)

    cdef Endings endings_for(self, tuple stops):
        if not self.network.reads_tokens:  # Then only those that are text matter, so most guides share one.
            stops = tuple([token for token in stops if is_text(self.tables.tokens, token)])
        acquire(&self.lock)
        try:
            if stops not in self.endings:
                self.endings[stops] = Endings(self.machine, stops)
                self.all_endings.push_back(<PyObject*>self.endings[stops])
            return self.endings[stops]
        finally:
            self.lock.unlock()

    cdef void charge(self) noexcept nogil:
        """Count what it has grown by toward its generation's budget."""
        cdef size_t size = self.network.nbytes() + self.machine.nbytes() + self.recipes.nbytes()
        cdef size_t i
        for i in range(self.all_endings.size()):
            size += (<Endings>self.all_endings[i]).nbytes()
        size += self.given.nbytes() if self.given is not None else 0
        if size != self.charged:
            atomic_add(&self.tables.program_bytes, size - self.charged, RELEASE)
            self.charged = size

    def reasons(self, every=False):
        """Why each tier below this program's was ruled out; with `every`, why any other was."""
        found = {}
        for tier, certify in CERTIFICATES.items():
            reason = certify(self.network, True)
            if isinstance(reason, str):
                found[tier] = reason
            elif not every:
                break
        return found

    def sizes(self):
        return {
            "rules": self.network.rules.size() - 1,
            "states": self.network.states.size() - 2,
            "edges": self.network.edges.size() - 1,
            "terminals": self.network.terminals.size() - 1,
            "bytes": self.charged,
        }

    @property
    def needs_memory(self):
        return self.network.needs_memory
