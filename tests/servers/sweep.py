"""Compares us with xgrammar on a constraint that an engine has made: each must accept the outputs drawn from the other.

Outputs are drawn byte by byte, in the plain spelling of JSON that both take. We must then accept them with the model's
markers as special tokens, as ordinary tokens, and spelled out.
"""

import json
import random
import re
from functools import cache
from itertools import count

import numpy as np
import xgrammar
from clients import closed
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import oc_backend as oc
from oc_backend.frontends.json_schema.options import SERVED

SIZE = 210_000  # Some formats hold the ids of their model's tokens.
EOS = 256
WALKS = 3
PARAMETERS = closed(
    city={"type": "string"},
    unit={"type": "string", "enum": ["C", "F"]},
    days={"type": "integer", "minimum": 1, "maximum": 7},
    place=closed(near={"type": "string"}, exact={"type": "boolean"}),
    hours={"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 9}, "maxItems": 2},
)
CHOICES = ["auto", "required", {"type": "function", "function": {"name": "weather"}}]
ANSWER = {"type": "json_schema", "json_schema": {"name": "answer", "schema": PARAMETERS}}
# The format of a model whose tokenizer describes it.
RESPONSE_TEMPLATE = {
    "start_anchor_pattern": r"<\|start\|>assistant",
    "fields": {
        "thinking": {"open": "<|channel|>analysis<|message|>", "close": "<|end|><|start|>assistant", "content": "text"},
        "content": {"open": "<|channel|>final<|message|>", "close": "<|end|>", "content": "text"},
        "tool_calls": {
            "open_pattern": r" to=(?P<name>[^\s<]+)<\|channel\|>commentary<\|message\|>",
            "close": "<|call|>",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
        },
    },
}

_MARKER = r'\]<\]minimax\[>\[|<\|"\|>|<[^<>\s"\'={}()\\*+?,]{1,32}>|\[/?[A-Z_]{4,}\]'
_CLOSERS = ["</parameter>", "</｜DSML｜parameter>", "</｜DSML｜ parameter>", "</arg_value>", "</cofl:value>"]
_CLOSERS += ["<|close|>argument<|sep|>", "]<]minimax[>[", '<|"|>']
_PLAIN = set(b'"{}[],:<>/=1qxz')


def tools(strict):
    functions = [
        {"name": "weather", "parameters": PARAMETERS},
        {"name": "turn", "parameters": closed(on={"type": "null"})},
    ]
    said = {} if strict is None else {"strict": strict}
    return [{"type": "function", "function": json.loads(json.dumps(each | said))} for each in functions]


def enforces(constraint):
    """Whether the constraint knows of a parameter deep in a tool."""
    return isinstance(constraint, tuple) and "near" in str(constraint)


def compare(constraint_for):
    """Check one tool parser. `constraint_for(tools, choice, stock)` raises if the engine refuses the request."""

    def outcome(*arguments):
        try:
            return constraint_for(*arguments)
        except Exception as error:
            return error

    for choice in CHOICES:
        stock, ours = (
            {strict: outcome(tools(strict), choice, is_stock) for strict in (None, True, False)}
            for is_stock in (True, False)
        )
        assert choice != "auto" or not isinstance(stock[None], Exception), stock[None]
        for strict, found in ours.items():
            assert enforces(found) == enforces(stock[strict is not False])
            if isinstance(stock[strict], Exception):
                assert repr(found) == repr(stock[strict])
            elif stock[strict] or found:
                check(*found)


def stand_in_tokenizer(sources):
    """A tokenizer of bytes that has, as special tokens, all the markers that these source files spell."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({piece: token for token, piece in enumerate(alphabet)}, []))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    inner.add_special_tokens(["<eos>", *sorted({found for path in sources for found in markers(path.read_text())})])
    inner.add_tokens(["Ġ</", "</", "think"])  # OLMo's marker is three ordinary tokens.
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<eos>")
    tokenizer.response_template, tokenizer.additional_stop_token_ids = RESPONSE_TEMPLATE, None
    vocabulary = dict(sorted(tokenizer.get_vocab().items()))  # A parser may take the first of several that it finds.
    tokenizer.get_vocab = lambda: vocabulary
    return tokenizer


def markers(text):
    return [marker for marker in re.findall(_MARKER, text) if ":SUF" not in marker]  # That one is in a docstring.


def check(kind, spec):
    _check(kind, spec if isinstance(spec, str) else json.dumps(spec))


@cache
def _check(kind, spec):
    spec, phrases, named = _prepared(kind, spec)
    words = sorted({*markers(" ".join(phrases)), "</think>", "<arg_key>", "</arg_key>", "<arg_value>"} - {*named})
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>", *(text.encode() for text in (*named, *words))]
    first_word = len(tokens) - len(words)
    ours = [
        oc.Compiler(oc.Vocabulary(tokens, [EOS], range(EOS, end)), **SERVED).compile(kind, spec)
        for end in (len(tokens), first_word)
    ]
    theirs = _their_grammar(kind, spec, tokens[:first_word])
    # In any order, xgrammar repeats and skips keys, so its outputs are drawn in the declared one.
    in_order = spec.replace('"any_order": true', '"any_order": false')
    source = theirs if in_order == spec else _their_grammar(kind, in_order, tokens[:first_word])
    exits = [list(text.encode()) for text in phrases] + [[token] for token in range(EOS + 1, first_word)]
    pieces = re.compile(b"|".join([*map(re.escape, sorted(tokens[first_word:], key=len, reverse=True)), b"(?s:.)"]))

    def merged(output):
        runs = re.split("([^\0-\xff])", "".join(map(chr, output)))  # text, then a token that a format names, in turn
        found = [
            [ord(run)] if index % 2 else map(tokens.index, pieces.findall(run.encode("latin-1")))
            for index, run in enumerate(runs)
        ]
        return [token for run in found for token in run]

    def shown(output):
        return b"".join(tokens[token] for token in output).decode(errors="replace")

    rng = random.Random(0)
    for _ in range(WALKS):
        output = _walk(_Theirs(source, first_word), exits, rng, shown)
        for constraint in ours:
            for spelling in (output, merged(output)):
                taken = constraint.guide().validate(spelling)
                assert taken == len(spelling), f"we refuse the end of {shown(spelling[: taken + 1])!r} in {spec}"
        output = _walk(_Ours(ours[0], first_word), exits, rng, shown)
        matcher = xgrammar.GrammarMatcher(theirs)
        taken = next((at for at, token in enumerate(output) if not matcher.accept_token(token)), None)
        assert taken is None, f"xgrammar refuses the end of {shown(output[: taken + 1])!r} in {spec}"


def _prepared(kind, spec):
    """The constraint, the texts that may end its free text, and the tokens that it names, which are numbered anew."""
    phrases, named = set(_CLOSERS), {}
    if kind != "structural_tag":
        literals = re.findall(r'"((?:[^"\\\n]|\\.)*)"', spec) if kind == "grammar" else []
        return spec, sorted(phrases.union(markers(" ".join(literals)))), []

    def renumbered(token):
        return named.setdefault(token if isinstance(token, str) else f"\1{token}", EOS + 1 + len(named))

    def visit(name, value):
        if name in ("json_schema", "schema", "x-oc") or value is None:
            return value
        if isinstance(value, dict):
            if value.get("type") == "any_text":  # It must not take the spellings that we give to named tokens.
                value = {**value, "excludes": [*(value.get("excludes") or ()), "\1"]}
            return {key: visit(key, each) for key, each in value.items()}
        if isinstance(value, list):
            return [visit(name, each) for each in value]
        if name in ("token", "trigger_tokens", "exclude_tokens"):
            return renumbered(value)
        if name in ("begin", "end", "value", "triggers", "separator") and value:
            phrases.add(value)
        if name == "pattern":
            phrases.update(markers(value.replace("\\", "")))
        return value

    return json.dumps(visit("", json.loads(spec))), sorted(phrases), list(named)


def _their_grammar(kind, spec, tokens, first_word=None):
    named, words = tokens[EOS + 1 : first_word], tokens[first_word or len(tokens) :]
    hidden = [*tokens[: EOS + 1], *(b"\xff" + token for token in named), *words]  # so that no text matches the named
    vocabulary = xgrammar.TokenizerInfo(hidden, stop_token_ids=[EOS])
    compiler = xgrammar.GrammarCompiler(vocabulary, max_threads=1, cache_enabled=False)
    if kind == "json_schema":
        return compiler.compile_json_schema(spec)
    if kind == "grammar":
        return compiler.compile_grammar(spec)
    tag = json.loads(spec)
    if "structures" in tag:
        calls = [
            {"type": "tag", "begin": each["begin"], "end": each["end"]}
            | {"content": {"type": "json_schema", "json_schema": each["schema"]}}
            for each in tag["structures"]
        ]
        first = tag.get("at_least_one") or False
        tag["format"] = {"type": "triggered_tags", "triggers": tag["triggers"], "tags": calls, "at_least_one": first}
    return compiler.compile_structural_tag(json.dumps({"type": "structural_tag", "format": tag["format"]}))


class _Ours:
    def __init__(self, constraint, size):
        self.guide, self.size = constraint.guide(), size
        self.advance, self.rollback = self.guide.advance, self.guide.rollback

    def allowed(self):
        tokens = self.guide.allowed_tokens()
        return tokens[tokens < self.size].tolist()


class _Theirs:
    def __init__(self, grammar, size):
        self.matcher, self.size, self.bitmask = xgrammar.GrammarMatcher(grammar), size, oc.allocate_bitmask(1, size)
        self.advance, self.rollback = self.matcher.accept_token, self.matcher.rollback

    def allowed(self):
        self.matcher.fill_next_token_bitmask(self.bitmask)
        return np.flatnonzero(np.unpackbits(self.bitmask.view(np.uint8), bitorder="little")[: self.size]).tolist()


def _walk(matcher, exits, rng, shown):
    output, words = [], (f"{number:04b}".translate({48: "q", 49: "z"}).encode() for number in count())
    while len(output) < 1200:
        options = matcher.allowed()
        if EOS in options and (len(options) == 1 or len(output) > 300 or (output and rng.random() < 0.1)):
            return [*output, EOS]
        if len(options) > 100 and {*b"qxz"} <= {*options}:  # Words differ, since we write no key twice.
            step = (output[-1:] == [*b"x"] and _exit(matcher, options, exits, rng)) or [*next(words), *b"x"]
        elif len(options) > 1 and rng.random() < 0.5 and (phrases := _fitting(matcher, options, exits)):
            step = rng.choice(phrases)
        else:
            visible = [token for token in options if token > 32 and token != EOS]
            choices = [token for token in visible if token in _PLAIN or token > EOS] or visible
            step = [rng.choice(choices or [token for token in options if token != EOS])]
        output += step
        assert all(map(matcher.advance, step)), shown(output)
    return output  # Where closing markers may be text too, a walk may never find the end.


def _after(matcher, phrase):
    """The tokens that would be allowed after the phrase, if it is."""
    taken = next((at for at, token in enumerate(phrase) if not matcher.advance(token)), len(phrase))
    options = matcher.allowed() if taken == len(phrase) else None
    if taken:
        matcher.rollback(taken)
    return options


def _fitting(matcher, options, phrases):
    markup = [phrase for phrase in phrases if len(phrase) > 3 and phrase[0] not in b'{]"']
    return [phrase for phrase in markup if phrase[0] in options and _after(matcher, phrase)]


def _exit(matcher, options, exits, rng):
    """Some tokens that end the free text in which the matcher is. A walk would never guess them."""
    for phrase in [[*b'"'], *rng.sample(exits, len(exits))]:
        if (found := _after(matcher, phrase)) and _letters(found) != _letters(options):
            return phrase
    return None


def _letters(options):
    return [token for token in options if token >= EOS or token in b"qxz\n"]
