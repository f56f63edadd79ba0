from enum import IntEnum
from typing import final

class Op(IntEnum):
    CHARS = 0
    TEXT = 1
    SEQUENCE = 2
    EITHER = 3
    BOTH = 4
    NEGATE = 5
    REPEAT = 6
    AHEAD = 7
    AFTER = 8
    STEPS = 9
    SEALED = 10
    GREEDY = 11
    AUTOMATON = 12
    STATE = 13
    AT = 14

class Before(IntEnum):
    START = 1
    WORD = 2
    NEWLINE = 4
    OTHER = 8

@final
class Expressions: ...
