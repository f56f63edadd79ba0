"""`max_tokens` on a rule, in both notations."""

import pytest

import oc_backend as oc

TOKENS = ["<eos>", "a", "aa", "!", "a!", " ", ";", "1"]
PROSE = "\nPROSE: /[a!;1]*/"


@pytest.mark.parametrize(
    ("text", "before", "allowed"),
    [
        ('root ::= x "!"\nx[max_tokens=2] ::= [a]+', ["a"], ["a", "aa", "!", "a!"]),
        ('root ::= x "!"\nx[max_tokens=2] ::= [a]+', ["a", "aa"], ["!"]),
        ('root ::= (x "!")+\nx[max_tokens=1] ::= y\ny ::= "a" y | "a"', ["aa", "!"], ["<eos>", "a", "aa", "a!"]),
        ('root ::= x\nx[max_tokens=2] ::= "aaaa"', [], ["aa"]),
        ('start: x "!"\nx[max_tokens=0]: /a+/', [], ["!"]),
        ('start: "1" x "!"\nx[max_tokens=1]: /a+/\n%ignore " "', ["1", " ", " "], ["a", "aa", "a!", " "]),
        ('start: x x\nx[max_tokens=1]: /a+/\n%ignore " "', ["a", " ", "a"], ["<eos>"]),
        ('start: x "!"\nx[max_tokens=1]: /a*/\n%ignore " "', ["a"], ["!", " "]),
        ('start: x ";" "1"\nx[stop=";", max_tokens=3]: /a*/', ["a", "a"], [";"]),
        (
            'start: (x "1")* PROSE\nx[lazy, max_tokens=2]: PROSE ";"' + PROSE,
            ["a", "a"],
            ["<eos>", "a", "aa", "!", "a!", "1"],
        ),
        ('start: x "1" | y\nx[lazy]: "a" "!"\ny[max_tokens=2]: PROSE' + PROSE, ["a!"], ["1"]),
    ],
)
def test_a_part_ends_within_its_tokens(text, before, allowed):
    vocabulary = oc.Vocabulary([token.encode() for token in TOKENS], eos_ids=[0])
    guide = oc.Compiler(vocabulary).grammar(text).guide()
    assert all(guide.advance(TOKENS.index(token)) for token in before)
    assert [TOKENS[token] for token in guide.allowed_tokens()] == allowed
