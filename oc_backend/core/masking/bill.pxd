# The work of building a mask's tables, counted as if none had been built, so that the limit is the same warm or cold.

from libcpp.algorithm cimport sort, unique
from libcpp.vector cimport vector

from oc_backend.core.lexer.table cimport Table


cdef cppclass Bill:
    vector[const Table*] tables  # Some may stand twice, and count twice, for as long as that is within the limit.
    size_t work


cdef inline void clear_bill(Bill* bill) noexcept nogil:
    bill.tables.clear()
    bill.work = 0


cdef inline int add_to_bill(Bill* bill, const Table* table, size_t most) except -1 nogil:
    # Tells whether the bill is still within `most`.
    cdef size_t i
    bill.tables.push_back(table)
    bill.work += table.work
    if bill.work <= most:
        return True
    sort(bill.tables.begin(), bill.tables.end())
    bill.tables.erase(unique(bill.tables.begin(), bill.tables.end()), bill.tables.end())
    bill.work = 0
    for i in range(bill.tables.size()):
        bill.work += bill.tables[i].work
    return bill.work <= most
