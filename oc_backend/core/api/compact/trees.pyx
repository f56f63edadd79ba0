"""Masks for a tree of drafts. Node 0 is the output so far, and each other node adds a token to its parent."""

from libcpp.vector cimport vector

from oc_backend.core.api.compact.sender cimport Sender
from oc_backend.core.api.guide cimport Guide
from oc_backend.core.masking.output cimport Output

from oc_backend.errors import ConstraintError

cdef enum:
    NO_NODE = -1


cdef struct Visit:
    int node
    size_t depth  # of its parent


cdef int walk(
    Sender sender, size_t request, Guide guide, const vector[int]& tokens, const vector[int]& children,
    const vector[int]& siblings,
) except -1:
    cdef Output output = guide.output
    cdef size_t count = output.tokens.size()
    cdef int visits = 0, token
    cdef vector[Visit] waiting
    cdef Visit visit
    with nogil:
        sender.note(request, 0, output, output.make_plan())
        waiting.push_back(Visit(children[0], 0))
        while not waiting.empty():
            visit = waiting.back()
            waiting.pop_back()
            if visit.node == NO_NODE:
                continue
            visits += 1
            if not 0 < visit.node < sender.stride or visits >= sender.stride:
                raise ValueError("the children and siblings do not make a tree")
            waiting.push_back(Visit(siblings[visit.node], visit.depth))
            output.rewind(count + visit.depth)
            token = tokens[visit.node]
            if 0 <= token < guide.size and not output.planner.is_stop(token) and output.take(token):
                sender.note(request, visit.node, output, output.make_plan())
                waiting.push_back(Visit(children[visit.node], visit.depth + 1))
    return 0


def fill_tree(
    Sender sender not None, Py_ssize_t request, Guide guide not None, vector[int] tokens, vector[int] children,
    vector[int] siblings,
):
    """Set the request's row for each node, from each node's token, first child and next sibling (-1 for none).

    The rows at and below a refused token or a stop token stay as they are. If the guide fails at any node, no row is
    set, the guide stays as it was, and this returns False.
    """
    cdef size_t count = guide.output.tokens.size()
    sender.check_rows(request * sender.stride, sender.stride)
    if not tokens.size() == children.size() == siblings.size() == <size_t>sender.stride:
        raise ValueError(f"the tree must have {sender.stride} nodes")
    if guide.words != sender.words:
        raise ValueError(f"the masks must have {guide.words} words in a row, not {sender.words}")
    sender.notes[request].clear()
    guide.enter()
    try:
        walk(sender, request, guide, tokens, children, siblings)
        sender.read_notes(request)
        return True
    except ConstraintError:
        return False
    finally:
        guide.output.rewind(count)
        guide.busy = False
