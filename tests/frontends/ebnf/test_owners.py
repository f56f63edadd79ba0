"""Random grammars mean here what they mean to their dialect's owner: llguidance for Lark, xgrammar for GBNF."""

import random
from collections import Counter
from itertools import product

import llguidance
import pytest
import xgrammar
from lark_oracle import ALPHABET, Drawn
from reference import verdict

import oc_backend as oc

EOS = 256


class Bytes:
    """A tokenizer for llguidance in which id i is the byte i."""

    eos_token_id, bos_token_id, special_token_ids = EOS, None, (EOS,)
    tokens = (*(bytes([byte]) for byte in range(256)), b"<eos>")

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def walk(constraint, alphabet, rng, steps=7):
    """A random text along the masks, none of which may be empty."""
    guide, text = constraint.guide(), ""
    for _ in range(steps):
        allowed = set(guide.allowed_tokens().tolist())
        assert allowed and guide.error is None, f"a dead end after {text!r}"
        chars = [char for char in alphabet if ord(char) in allowed]
        if not chars or (EOS in allowed and rng.random() < 0.25):
            break
        text += rng.choice(chars)
        assert guide.advance(ord(text[-1]))
    return text


def texts_for(constraint, alphabet, rng):
    """Every short text, some that the masks lead to, and those with one character changed."""
    texts = {"".join(chars) for size in range(3) for chars in product(alphabet, repeat=size)}
    for _ in range(12):
        text = walk(constraint, alphabet, rng)
        at, char = rng.randint(0, len(text)), rng.choice(alphabet)
        texts |= {text, text + char, text[:at] + char + text[at:], text[:at] + text[at + 1 :]}
    return sorted(texts)


def llguidance_accepts(matcher, text):
    matcher = matcher.deep_copy()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


def test_lark_against_llguidance_and_the_manual(compiler, seeds):
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()), slices=[])
    outcomes = Counter()
    for seed in seeds(60):
        rng = random.Random(seed)
        drawn = Drawn(rng)
        constraint = compiler.grammar(drawn.text)
        matcher = llguidance.LLMatcher(tokenizer, drawn.text, log_level=0)
        assert not matcher.is_error(), matcher.get_error()
        for text in texts_for(constraint, ALPHABET, rng):
            ours, theirs = verdict(constraint, text) == "accepting", llguidance_accepts(matcher, text)
            case = f"{seed}: {text!r}, ours {ours}, llguidance {theirs}\n{drawn.text}"
            ends = [end for end in range(len(text)) if len(text) in drawn.after_ignored(text, end)]
            if not ours and any(verdict(constraint, text[:end]) == "accepting" for end in ends):
                if theirs:
                    outcomes["ignored text at the end, where only a distant rule could go on"] += 1
                    continue
            else:
                assert ours == drawn.accepts(text), case
            if ours == theirs:
                outcome = f"both say {ours}"
            elif ours:
                outcome = "a reading that a greedy lexer loses"
                assert not drawn.greedy_lexer_reads(text), case
            else:
                outcome = "a stop text, which llguidance takes back"
                assert any(piece.stop for piece in drawn.pieces), case
            outcomes[outcome] += 1
    agreed = outcomes["both say True"] + outcomes["both say False"]
    assert outcomes["both say True"] > 0.1 * agreed > 0.09 * outcomes.total(), outcomes


GBNF_ATOMS = [
    '"a"', '"b"', '"ab"', '""', r'"\x21"', r'"\u0061!"', '"<b>"', "[ab]", "[^a]", "[a-b!]+", "[^]", "[b]*", "( )",
    'Regex("a+b?")', 'Regex("A.", flags="i")', 'Substring("a", "b!", "a")', "short", "tags",
]  # fmt: skip
GBNF_DEFINITIONS = """
short[lazy, capture] ::= [ab]* "!"
tags ::= TagDispatch(("a!", bee), loop_after_dispatch=true, excludes=("bb",))
bee ::= "b"
"""


def random_gbnf(rng):
    """Half are automata written as rules, which call one another only at one side."""
    names = ["root", *(f"r{number}" for number in range(rng.choice([0, 1, 2, 5])))]
    side = rng.choice(["anywhere", "anywhere", "first", "last"])

    def element(depth):
        roll = rng.random()
        if roll < 0.2 and (side == "anywhere" or roll < 0.02):
            return rng.choice(names)
        if roll < 0.75 or not depth:
            return rng.choice(GBNF_ATOMS)
        group = " | ".join(sequence(depth - 1) for _ in range(rng.randint(1, 3)))
        return f"({group}){rng.choice(['', '?', '*', '+', '{2}', '{1,3}', '{2,}', '{0,4}', '{2,4}'])}"

    def sequence(depth):
        return " ".join(element(depth) for _ in range(rng.choice([1, 1, 2, 3])))

    def alternative():
        if side == "anywhere" or rng.random() < 0.3:
            return sequence(1)
        parts = [element(0), rng.choice(names)]
        return " ".join(parts if side == "last" else reversed(parts))

    rules = [f"{name} ::= {' | '.join(alternative() for _ in range(rng.randint(2, 3)))}" for name in names]
    return "\n".join([*rules, GBNF_DEFINITIONS])


@pytest.mark.parametrize("printed", [False, True])
def test_gbnf_against_xgrammar(compiler, seeds, printed):
    theirs = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1, cache_enabled=False)
    outcomes = Counter()
    for seed in seeds(60):
        rng = random.Random(f"{seed} {printed}")
        text = random_gbnf(rng)
        compiled = theirs.compile_grammar(text)
        if printed:
            text = str(compiled.grammar)
        try:
            constraint = compiler.grammar(text)
            samples = texts_for(constraint, "ab!<>", rng)
        except oc.UnsatisfiableError:
            constraint, samples = None, ["", "a", "b", "ab", "a!"]
        for sample in samples:
            matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
            expected = matcher.accept_string(sample) and matcher.is_completed()
            assert (bool(constraint) and verdict(constraint, sample) == "accepting") == expected, f"{sample!r}\n{text}"
            outcomes[expected] += 1
    assert min(outcomes[True], outcomes[False]) > 0.1 * outcomes.total()
