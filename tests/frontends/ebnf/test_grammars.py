"""GBNF, Lark and choices by example."""

import pytest
from reference import check_texts, on_every_machine

import oc_backend as oc

LARK_SUMS = """
?start: sum
?sum: atom | sum "+" atom -> add   // a comment
atom: SIGNED_NUMBER | NAME | "(" sum ")" | ESCAPED_STRING
NAME.2: /[a-z]+/i
%import common (SIGNED_NUMBER, ESCAPED_STRING, WS)
%ignore WS
"""


@pytest.mark.parametrize(
    ("text", "accept", "reject"),
    [
        ('# comment\nroot ::= [^a-c\\n] "\\x41\\u00e9" .', ["dAé\n"], ["aAéx"]),
        ('root ::= (\n  "a" |\n  "b"\n){2,3} x\nx ::= | "!"', ["ab", "bab!"], ["a", "aaaa"]),
        ('root ::= root "a" | root | x\nx ::= x x | ""', ["", "aa"], ["b"]),
        ('\ufeffroot ::= a-b\r\na-b ::= "start: x"\r\n', ["start: x"], [""]),
        ('root ::= ("(" root ")" | "a"){1000}', ["a" * 1000], ["a" * 999]),
        ("root ::= [0-9]{2, -1}", ["12", "12345"], ["1"]),
        (LARK_SUMS, ['-1.5 + ( Ab+"x\\"" )'], ["1 +", "a b"]),
        ('start: "::=" "a"i ["b"] "0".."3"~2..3', ["::=A01", "::=ab123"], ["::=a4"]),
        ('start: list{"a"}\nlist{x}: x ("," x)*', ["a,a"], ["a,"]),
        ('start: "x=" %json {"type": "array", "uniqueItems": true}', ["x=[1,2]"], ["x=[1,1]"]),
        ('start: %regex {"substring_chunks": ["ab", "c", "d"]} "."', [".", "abc.", "cd."], ["bc.", "abd."]),
        ('start: %regex {"substring_chars": "añb"}', ["", "ñb", "añ"], ["ab"]),
        ('start: A %lark {\nstart: A+\nA: "y"\n} A\nA: "x"', ["xyyx"], ["xxx", "yyy"]),
        ('start: head "!"\nhead[lazy]: /.*/ "end"', ["an end!"], ["end end!"]),
        ('root ::= head "!"\nhead[lazy] ::= [a-z]+ "."', ["ab.!"], ["a.b.!"]),
        ('root ::= word "!"\nword[max_chars=3] ::= [a-zé]+', ["aéb!"], ["abcd!", "!"]),
        ('root ::= TagDispatch(("<n>", n), excludes=("no"))\nn ::= [0-9] ";"', ["a<n>1;b<n>2;"], ["<n>x", "a no"]),
    ],
)
def test_examples(compiler, text, accept, reject):
    for constraint in on_every_machine(compiler.grammar(text)):
        check_texts(constraint, accept, reject)


def test_a_literal_names_the_special_token_that_it_spells():
    vocabulary = oc.Vocabulary([b"<eos>", b"</think>", b"<pad>", b"a", b"!"], eos_ids=[0], special_ids=[0, 1, 2])
    guide = oc.Compiler(vocabulary).grammar('root ::= [a<>/]* "</think>" [^!]* "!"').guide()
    assert list(guide.allowed_tokens()) == [1, 3]
    assert guide.advance(1)
    assert list(guide.allowed_tokens()) == [3, 4]


def test_useless_rules_leave_no_dead_end(compiler):
    check_texts(compiler.grammar('root ::= "a" | "b" x\nx ::= "(" x ")"'), ["a"], dead=["b"])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ('root ::= "a"\nx ::= "b', oc.MalformedError, "line 2, column"),
        ("root ::= missing", oc.MalformedError, "line 1, column 10.*missing"),
        ('start: "a"\n  | (', oc.MalformedError, "line 2"),
        ("start: X\n%import .secrets.X", oc.ConstraintError, "line 2"),
        ('root ::= "(" root ")"', oc.UnsatisfiableError, "no text"),
        ("", oc.MalformedError, ""),
    ],
)
def test_errors(compiler, text, error, message):
    with pytest.raises(error, match=message or None):
        compiler.grammar(text)


def test_choices_are_plain_text(compiler):
    choices = ["", "a", "ab", "a", "\0\n", '.*"|\\', "é"]
    check_texts(compiler.choice(choices), choices, ["b", "x"])


@pytest.mark.parametrize("choices", [[], "ab", [1], ["\ud800"], None])
def test_bad_choices(compiler, choices):
    with pytest.raises(oc.ConstraintError):
        compiler.choice(choices)
