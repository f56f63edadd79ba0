"""A grammar, loaded into one generation of tables and put on the weakest machine that is certified for it.

Its positions and recipes grow as its guides need them, under its lock, and count toward the generation's budget.
"""

cimport cython
from libc.string cimport memset

from oc_backend.core.network.linking cimport link
from oc_backend.core.machines.machine cimport Start
from oc_backend.core.network.network cimport OPEN_KEY, TOKENS, Terminal
from oc_backend.support.storage cimport RELEASE, atomic_add, fill_bytes

from oc_backend.core.machines import dfa
from oc_backend.core.machines.lalr import parser as lalr
from oc_backend.core.machines.earley import Earley

CERTIFICATES = {"dfa": dfa.certify, "lalr": lalr.certify}


cdef tuple choose(Network network, str wanted):
    for tier, certify in CERTIFICATES.items():
        machine = certify(network, False) if wanted is None or wanted == tier else None
        if machine is not None:
            return tier, machine
    if wanted in CERTIFICATES:
        raise ValueError(f"the grammar cannot run on the {wanted} machine")
    return "earley", Earley(network, wanted != "earley-without-leo")


cdef Memory forbidden(Network network, bound):
    cdef Memory given = Memory(None)
    cdef Terminal* terminal
    cdef size_t i
    done = set()
    for i in range(network.terminals.size()):
        terminal = &network.terminals[i]
        if terminal.marks & OPEN_KEY and terminal.first not in done:
            done.add(terminal.first)
            table = network.shape_sources[terminal.first]
            given.forbid_keys(terminal.first, table.keys)
            given.forbid_keys(terminal.first, table.banned)
    for values in bound:
        given.forbid_values(values if isinstance(values, bytes) else b"[]")
    return given


@cython.final
cdef class Program:
    def __cinit__(self, grammar, bound, Tables tables not None, str tier=None):
        """`bound` has, for each slot, the strings that it allows, or as a JSON array the values that it forbids."""
        cdef Terminal before
        cdef int position
        self.tables, self.limits = tables, tables.lexicon.limits
        self.most_readings, self.most_memory = self.limits.readings, self.limits.memory_bytes
        self.network = link(grammar, bound, tables)
        self.tier, self.machine = choose(self.network, tier)
        self.recipes = Recipes(self.machine)
        if self.network.needs_memory:
            self.given = forbidden(self.network, bound)
        names = [name for piece in self.network.pieces for name in piece[2].names]
        if names and tables.tokens is not None:
            vocabulary = tables.tokens.vocabulary
            literals = b"\xff".join([name.encode(errors="surrogatepass") for name in set(names)])
            self.named = [
                token for token in sorted(vocabulary.special_ids)
                if vocabulary.tokens[token] and vocabulary.tokens[token] in literals
            ]
        memset(&before, 0, sizeof(before))
        before.kind = TOKENS
        fill_bytes(&before.follow, True)
        position = self.machine.begin()
        self.origin = self.machine.starts.size()
        self.machine.starts.push_back(Start(self.network.terminals.size(), 0, position, position, 0, 0))
        self.network.terminals.push_back(before)
        self.charge()

    def __dealloc__(self):
        if self.tables is not None:
            atomic_add(&self.tables.program_bytes, -self.charged, RELEASE)

    cdef void charge(self) noexcept nogil:
        cdef size_t size = self.network.nbytes() + self.machine.nbytes() + self.recipes.nbytes()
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
            "states": self.network.places.size() - 2,
            "edges": self.network.edges.size() - 1,
            "terminals": self.network.terminals.size() - 1,
            "bytes": self.charged,
        }

    @property
    def needs_memory(self):
        return self.network.needs_memory
