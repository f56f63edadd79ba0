# The work of building a mask's tables, counted as if none had been built, so that the limit is the same warm or cold.
#
# What a mask really builds is never more than that. So a build may be stopped once it has used up the `allowance`: the
# whole bill would have been over the limit too.

from libcpp.algorithm cimport sort, unique
from libcpp.vector cimport vector

from oc_backend.core.lexer.table cimport Table


cdef cppclass Bill:
    vector[const Table*] tables  # Some may stand twice, and count twice, until it is settled.
    size_t work
    size_t allowance  # what builds may still take


cdef inline void open_bill(Bill* bill, size_t allowance) noexcept nogil:
    bill.tables.clear()
    bill.work, bill.allowance = 0, allowance


cdef inline int add_to_bill(Bill* bill, const Table* table) except -1 nogil:
    bill.tables.push_back(table)
    bill.work += table.work + table.remainder_work
    return 0


cdef inline bint is_billed_before(const Table* left, const Table* right) noexcept nogil:
    return left.remainders < right.remainders if left.remainders != right.remainders else left < right


cdef inline void settle_bill(Bill* bill) noexcept nogil:
    # Leaves each table on it once, and counts each trie of remainders once.
    cdef size_t i
    sort(bill.tables.begin(), bill.tables.end(), is_billed_before)
    bill.tables.erase(unique(bill.tables.begin(), bill.tables.end()), bill.tables.end())
    bill.work = 0
    for i in range(bill.tables.size()):
        bill.work += bill.tables[i].work
        if not i or bill.tables[i].remainders != bill.tables[i - 1].remainders:
            bill.work += bill.tables[i].remainder_work
