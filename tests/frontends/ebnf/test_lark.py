"""Lark as llguidance documents it, by example."""

import pytest
from llguidance import StructTag
from reference import check_texts, on_every_machine

import oc_backend as oc

PROSE = "\nPROSE: /(.|\\n)*/\n"
ROLL = '\nact: head /[1-6]/ "</roll>"\nhead[lazy]: PROSE "<roll>"' + PROSE
COMMENTS = "\nNAME: /[a-z]+/\n%import common (WS, SH_COMMENT)\n%ignore WS\n%ignore SH_COMMENT"
MISTRAL = r"""
start: /<think>/ NO_THINK* end_think NO_THINK
NO_THINK: /(.|\n)+/ & ~/(?s:.*)(<\/think>|<think>)(?s:.*)/
end_think[capture, lazy]: /(.|\n)*<\/think>/
"""
COUNTS = """
start: list::0
list::_: "a" list::incr([0:2]) %if lt([0:2], 2)
  | "b" list::bit_or(0x4) %if and(is_zeros([2:3]), true)
  | "c" list::decr([0:2]) %if or(eq(_, 2), bit_count_ge(_, 2))
  | "d" list::clear_bit(2) %if bit_set(2)
  | "." %if ne([0:2], 0)
"""


@pytest.mark.parametrize(
    ("text", "accept", "reject"),
    [
        ("start: (PROSE | act)*" + ROLL, ["a<roll>1</roll>b", "<rol"], ["<roll>9</roll>", "<roll>x<roll>1</roll>"]),
        ("start: act* rest\nrest: /./s*" + ROLL, ["a<roll>1</roll>b"], ["<roll>9</roll>"]),
        ('start: "a" act | "a" PROSE | "b" PROSE' + ROLL, ["b<roll>9", "a<roll>1</roll>"], ["a<roll>9"]),
        (
            'start: body\nbody: (PROSE | act)*\nact: head body "</b>" "!"\nhead[lazy]: PROSE "<b>"' + PROSE,
            ["a<b>c<b></b>!</b>!"],
            ["<b>", "<b><b></b>!"],
        ),
        (MISTRAL, ["<think>a</think>b"], ["<think>a</think>b</think>c", "<think>a</think>"]),
        ('start: one ";" "1" | one "2"\none[stop=/[;,]/]: /[a-z]*/', ["a;1", "a,;1", "a;2"], ["a;;1", "a,1"]),
        ("start: NAME NAME" + COMMENTS, ["a # c\nb", "a#\n#\n b"], ["a # b", "ab", "#\na b"]),
        ('start: "(" start ")" | NAME' + COMMENTS, ["( ( a ) )"], ["(a) ", " (a)"]),
        ('start: (NAME ",")* NAME' + COMMENTS, ["a, b ", "a # c"], ["a b"]),
        ('start: NAME ("=" NAME)?' + COMMENTS, ["a ", "a = b"], ["a = b "]),
        ('start: start "+" NAME | NAME' + COMMENTS, ["a ", "a + b\n"], [" a"]),
        ('start: NAME | call\ncall: NAME "(" ")"' + COMMENTS, ["a ", "a ( )"], ["a() "]),
        ('start: /a*/ "b"? "c"\n%ignore " "', ["c", "a c", "b c"], [" c", " a c"]),
        ('start: %lark {\nstart: /[a-z]+/\n%ignore " "\n} "end"', ["a end"], ["aend"]),
        (r"start: /\D/ /[^\W\d]/ /[^\D]/", ["-é1"], ["१a1", "-१1", "-a१"]),
        ('start: ~/.*a.*/ "a"', ["ba"], ["aa"]),
        (r'start: /"[^\n]*(?<!\\)"/ "!"', ['"a"!'], ['"a\\"!']),
        ('start: S "!"\nS: %regex {"substring_words": "naïve, ça va"} & /.+/', ["naïve,!", " ça!"], ["!", "na!"]),
        (
            'start: head "1" | big\nhead[lazy]: PROSE "!"\nbig: /[a-z]+/~70\n%ignore " "' + PROSE,
            ["a " * 69 + "a"],
            ["a" * 70],
        ),
        (COUNTS, ["a.", "aacab.", "bda.", "baca."], [".", "aaa.", "bba.", "ac."]),
    ],
)
def test_examples(compiler, text, accept, reject):
    for constraint in on_every_machine(compiler.grammar(text)):
        check_texts(constraint, accept, reject)


@pytest.mark.parametrize("grammar", [{"type": "integer"}, "start: /[0-9]+/"])
def test_struct_tags(compiler, grammar):
    tags = [StructTag(trigger="<fn", begin=f"<fn={name}>", grammar=grammar, end="</fn>") for name in ("a", "b")]
    tags.append(StructTag(trigger="[run]", begin="[run]", grammar=grammar, end=";"))
    check_texts(
        compiler.grammar(StructTag.to_grammar(tags)),
        ["", "x <fn=a>1</fn> y <fn=b>2</fn>[run]3;"],
        dead=["<fn=c", "<fn=a>x", "[run]<fn", "<fn=a>1</fn>[run]x"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start: /a(?=b)/", "cannot look at the text around it"),
        ("start: /(?a:\\b)a/", "cannot look at the text around it"),
        ("start: /a\\b-/", "ASCII word boundaries"),
        ("start: /a/l", "unknown flag 'l'"),
        ('start[max_tokens=3]: "(" start? ")"', "max_tokens at line 1, column 1: it needs a regular part"),
        ("start[max_tokens=3]: %json {}", "max_tokens at line 1"),
        ("root[max_tokens=9] ::= x x\nx[max_tokens=3] ::= [a]+", "max_tokens at line 1.*inner max_tokens"),
        ("start[max_tokens=1.5]: /a+/", "max_tokens takes a whole number"),
        ('start[lazy]: "(" start? ")"', "lazy at line 1"),
        ('start[stop="a", suffix="b"]: /.*/', "one stop or one suffix"),
        ('%declare X\nstart: "a"', "%declare"),
        ('%llguidance {"allow_invalid_utf8": true}\nstart: "a"', "allow_invalid_utf8"),
        ('start: %regex {"type": "number"}', "substring_words"),
        ('start: %json {"const": 1, "const": 2}', "'const' comes twice"),
        ('start: %regex {"substring_chars": "[["} %json {"uniqueItems": true}', "could start at several places"),
        ("start: @other", "no grammar is named 'other'"),
        ('{"grammars": [{"lark_grammar": "start: x"}]}', "#/grammars/0/lark_grammar: 'x' is not defined .line 1"),
        ('{"grammars": [{"json_schema": {}}], "max_tokens": 5}', "max_tokens"),
        ('start: "a" %if true', "only a parametric rule"),
        ('start: x::0\nx::_: "a" x::incr(_) | ""', "parametric rule at line 2.*compile_work"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(oc.ConstraintError, match=message):
        oc.Compiler(limits=oc.Limits(compile_work=50_000)).grammar(text)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("start[temperature=0.7]: /a+/", "line 1, column 1: temperature has no effect"),
        ('start: A\nA.2: "a"', "line 2, column 1: a priority has no effect"),
        ('root ::= "\\x0Adone"', "line 1, column 11: this \\x takes two digits"),
        ('start: act | rest\nrest: PROSE | "(" rest ")"' + ROLL, "does not cut short a rival that is recursive"),
    ],
)
def test_notes(compiler, text, note):
    assert any(note in line for line in compiler.grammar(text).report().notes)


TOKENS = [b"<eos>", b"<pad>", b"<call>", b"<added>", b"a", b"1"]


@pytest.mark.parametrize(
    ("text", "before", "allowed"),
    [
        ("start: <[*]>", [], [1, 2, 3, 4, 5]),
        ("start: <[^2,4]>", [], [1, 3, 5]),
        ('start: PROSE | <added> "1"' + PROSE, [3], [5]),
        ('start: (head "1")* PROSE\nhead[lazy]: PROSE "<call>"' + PROSE, [4], [0, 2, 3, 4, 5]),
        ('start: (head "1")* PROSE\nhead[lazy]: PROSE "<call>"' + PROSE, [4, 2], [5]),
        ('start: head "1"\nhead[lazy]: PROSE <call>' + PROSE, [4, 2], [5]),
        ('start: /a+/ END\nEND: "<call>"\n%ignore " "', [4], [2, 4]),
    ],
)
def test_tokens(text, before, allowed):
    guide = oc.Compiler(oc.Vocabulary(TOKENS, eos_ids=[0], special_ids=[0, 1, 2])).grammar(text).guide()
    assert all(map(guide.advance, before))
    assert guide.allowed_tokens().tolist() == allowed
