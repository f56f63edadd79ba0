# What is known about one expression, and how that follows from what is known about its operands.
#
# A *plain* expression shows in its syntax whether it has a text, and how long its texts are. An *opaque* one holds an
# intersection, a negation or an assertion, and shows neither until `lengths.settle` has explored it.

from libc.math cimport log2
from libc.stdint cimport int64_t, uint8_t, uint64_t

from oc_backend.support.integers cimport UNBOUNDED, mix

cdef enum:
    ANYWHERE = 0b1111  # every flag of `Before`
    VAST = 60  # the most `room` that is told apart


cdef struct Move:
    # After any code point from `first` to `last`, the node `target` is left to match.
    int first
    int last
    int target


cdef struct Facts:
    # Read off the syntax when the node is made. A node starts with every field zero.
    uint8_t nullable  # the flags of `Before` under which it matches the empty text
    bint opaque
    bint looks_ahead
    bint looks_back
    bint wide  # some text of it may be other than ASCII
    bint counted  # it holds a repeat with a count of 2 or more
    int depth  # how deep a walk over it recurses
    uint64_t shape  # a hash of its factors, less the counts of those that are repeats

    # Likewise for a plain node. For an opaque one, `lengths.settle` fills them in.
    bint live  # it is known to have a text
    int shortest  # in code points
    int longest  # or UNBOUNDED; only an upper bound where it holds STEPS or a STATE
    bint gapless  # it is known to have every length from shortest to longest
    float room  # it has at least 2 ** room texts

    # Set by `derivatives.derive`.
    Move* moves  # sorted and disjoint; NULL until then
    int move_count
    int effort  # the work of deriving them

    # Set by `lengths.settle`, only under two length bounds.
    uint8_t* lengths  # whether it has a text of each length below `known`; NULL until then
    int known
    int period  # from `known - period` on, the lengths repeat

    int index  # its place in the list of the latest exploration that met it


cdef inline int capped(int64_t length) noexcept nogil:
    return <int>min(length, <int64_t>UNBOUNDED)


cdef inline bint has_one_length(const Facts* facts) noexcept nogil:
    return facts.shortest == facts.longest


cdef inline void inherit(Facts* facts, const Facts* operand, int depth) noexcept nogil:
    # Take what holds of an expression as soon as it holds of one operand, which a walk reaches `depth` calls deeper.
    facts.opaque |= operand.opaque
    facts.wide |= operand.wide
    facts.counted |= operand.counted
    facts.looks_ahead |= operand.looks_ahead
    facts.looks_back |= operand.looks_back
    facts.depth = max(facts.depth, operand.depth + depth)


cdef inline void describe_chars(Facts* facts, int count, int highest) noexcept nogil:
    facts.shortest = facts.longest = 1
    facts.gapless = True
    facts.room = log2(count)
    facts.wide = highest >= 0x80


cdef inline void describe_sequence(Facts* facts, const Facts* head, const Facts* tail) noexcept nogil:
    inherit(facts, head, 1)
    inherit(facts, tail, 0)  # Walks loop along the tail.
    facts.shape = mix(head.shape, tail.shape)
    facts.nullable = head.nullable & tail.nullable
    facts.gapless = head.gapless and tail.gapless
    facts.shortest = capped(<int64_t>head.shortest + tail.shortest)
    facts.longest = capped(<int64_t>head.longest + tail.longest)
    if has_one_length(head) or has_one_length(tail):  # Then no two pairs of their texts join to the same text.
        facts.room = head.room + tail.room
    else:
        facts.room = max(head.room, tail.room)


cdef inline void describe_alternative(Facts* facts, const Facts* member) noexcept nogil:
    # One more member of a union, whose `shortest` began as UNBOUNDED.
    inherit(facts, member, 1)
    facts.nullable |= member.nullable
    facts.shortest = min(facts.shortest, member.shortest)
    facts.longest = max(facts.longest, member.longest)
    facts.room = max(facts.room, member.room)


cdef inline void describe_repeat(Facts* facts, const Facts* body, int least, int most) noexcept nogil:
    inherit(facts, body, 1)
    facts.counted |= least > 1 or 1 < most < UNBOUNDED
    facts.nullable = body.nullable if least else ANYWHERE
    facts.shortest = capped(<int64_t>body.shortest * least)
    facts.longest = capped(<int64_t>body.longest * most)
    facts.gapless = body.gapless and (body.shortest <= 1 or least == most)
    facts.room = body.room * most if has_one_length(body) else body.room
