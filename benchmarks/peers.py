"""Each backend through its fastest public path, behind one face.

A backend is a function from a vocabulary's size and a bitmask to a compiler. A compiler maps a kind and a constraint to
a starter, which gives the `fill` and `advance` of a new output.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import oc_backend as oc
from benchmarks import tokens

Starter: TypeAlias = Callable[[], tuple[Callable[[], Any], Callable[[int], Any]]]
Compile: TypeAlias = Callable[[str, Any], Starter]


def ours(size: int, bitmask: Any) -> Compile:
    compiler = oc.Compiler(tokens.vocabulary(size))

    def start(constraint: oc.Constraint) -> Any:
        guide = constraint.guide()
        return partial(guide.fill_bitmask, bitmask, 0), guide.advance

    return lambda kind, spec: partial(start, compiler.compile(kind, spec))


def llguidance_tokenizer(size: int) -> Any:
    from llguidance.tiktoken import lltokenizer_from_encoding

    return lltokenizer_from_encoding(tokens.encoding(size), eos_token=size - 1)


def llguidance_matcher(tokenizer: Any, kind: str, spec: Any) -> Any:
    from llguidance import LLMatcher, grammar_from

    if kind == "structural_tag":
        raise ValueError("it does not read xgrammar's tags")
    text = spec if isinstance(spec, str) else json.dumps(spec)
    grammar = f'{{"grammars":[{{"json_schema":{text}}}]}}' if kind == "json_schema" else grammar_from(kind, text)
    matcher = LLMatcher(tokenizer, grammar, log_level=0)
    if matcher.is_error():
        raise ValueError(matcher.get_error())
    return matcher


def llguidance_starter(first: Any, bitmask: Any) -> Starter:
    def start() -> Any:
        matcher = first.deep_copy()
        return partial(matcher.unsafe_compute_mask_ptr, bitmask.ctypes.data, bitmask.nbytes), matcher.consume_token

    return start


def llguidance(size: int, bitmask: Any) -> Compile:
    tokenizer = llguidance_tokenizer(size)
    return lambda kind, spec: llguidance_starter(llguidance_matcher(tokenizer, kind, spec), bitmask)


def xgrammar_compiler(size: int) -> Any:
    from xgrammar import GrammarCompiler, TokenizerInfo

    info = TokenizerInfo(tokens.text_tokens(size) + [b""] * tokens.SPECIALS, stop_token_ids=[size - 1])
    return GrammarCompiler(info, max_threads=1)


def xgrammar(size: int, bitmask: Any) -> Compile:
    import torch
    from xgrammar import GrammarMatcher

    compiler, tensor = xgrammar_compiler(size), torch.from_numpy(bitmask)
    methods = {
        "json_schema": partial(compiler.compile_json_schema, strict_mode=False),
        "choice": lambda words: compiler.compile_grammar(f"root ::= {' | '.join(map(json.dumps, words))}"),
        "regex": compiler.compile_regex,
        "grammar": compiler.compile_grammar,
        "structural_tag": compiler.compile_structural_tag,
    }

    def start(compiled: Any) -> Any:
        matcher = GrammarMatcher(compiled)
        return partial(matcher.fill_next_token_bitmask, tensor, 0), matcher.accept_token

    return lambda kind, spec: partial(start, methods[kind](spec))


def glrmask(size: int, bitmask: Any) -> Compile:
    from glrmask import Grammar, Vocab

    vocabulary = Vocab.from_id_to_bytes(dict(enumerate(tokens.text_tokens(size))))
    Grammar.from_json_schema('{"type":"object"}').compile(vocabulary)  # Its first compile prepares the vocabulary.

    def start(constraint: Any) -> Any:
        state = constraint.start()
        return partial(state.fill_mask, bitmask[0]), state.commit_token

    return lambda kind, spec: partial(start, Grammar.from_json_schema(spec).compile(vocabulary))


BACKENDS = {"oc": ours, "llguidance": llguidance, "xgrammar": xgrammar, "GLRMask": glrmask}
