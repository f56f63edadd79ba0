"""Each backend through its fastest public calls, with the options that the servers give it, behind one face.

A backend is a function from a vocabulary's size and a bitmask to a compiler. A compiler maps a kind and a constraint to
a starter, which gives the `fill` and `advance` of a new output.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import oc_backend as oc
from benchmarks import tokens
from oc_backend.frontends.json_schema.options import SERVED

Starter: TypeAlias = Callable[[], tuple[Callable[[], Any], Callable[[int], Any]]]
Compile: TypeAlias = Callable[[str, Any], Starter]


def ours(size: int, bitmask: Any, served: bool = True) -> Compile:
    compiler = oc.Compiler(tokens.vocabulary(size), **({**SERVED, "isolate": True} if served else {}))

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
    import_module("llguidance.gbnf_to_lark")  # Its first grammar would, on the clock.
    tokenizer = llguidance_tokenizer(size)
    return lambda kind, spec: llguidance_starter(llguidance_matcher(tokenizer, kind, spec), bitmask)


def xgrammar_compiler(size: int, lazy: bool = False) -> Any:
    from xgrammar import GrammarCompiler, TokenizerInfo

    info = TokenizerInfo(tokens.text_tokens(size) + [b""] * tokens.SPECIALS, stop_token_ids=[size - 1])
    return GrammarCompiler(info, enable_dynamic_compilation=lazy)


def xgrammar(size: int, bitmask: Any, lazy: bool = False) -> Compile:
    import torch
    from xgrammar import GrammarMatcher

    compiler, tensor = xgrammar_compiler(size, lazy), torch.from_numpy(bitmask)
    methods = {
        "json_schema": compiler.compile_json_schema,
        "choice": lambda words: compiler.compile_grammar(f"root ::= {' | '.join(map(json.dumps, words))}"),
        "regex": compiler.compile_regex,
        "grammar": lambda text: compiler.compile_grammar(text) if "::=" in text else compiler.compile_lark(text),
        "structural_tag": compiler.compile_structural_tag,
    }

    def start(compiled: Any) -> Any:
        matcher = GrammarMatcher(compiled)
        return partial(matcher.fill_next_token_bitmask, tensor, 0), matcher.accept_token

    return lambda kind, spec: partial(start, methods[kind](spec))


def glrmask(size: int, bitmask: Any, lazy: bool = False) -> Compile:
    from glrmask import Grammar, MaskStrategy, Vocab

    vocabulary = Vocab.from_id_to_bytes(dict(enumerate(tokens.text_tokens(size))))
    strategy = MaskStrategy.FAST_COMPILE if lazy else MaskStrategy.AUTO

    def start(constraint: Any) -> Any:
        state = constraint.start()
        return partial(state.fill_mask, bitmask[0]), state.commit_token

    def compile_(kind: str, spec: Any) -> Starter:
        if kind not in ("json_schema", "grammar"):
            raise ValueError("it reads only JSON Schema and Lark")
        grammar = Grammar.from_json_schema(spec) if kind == "json_schema" else Grammar.from_lark(spec)
        return partial(start, grammar.compile(vocabulary, mask_strategy=strategy))

    compile_("json_schema", '{"type":"object"}')  # Its first compile prepares the vocabulary.
    return compile_


class Backend(NamedTuple):
    make: Callable[[int, Any], Compile]
    module: str
    is_lazy: bool = False  # This mode moves work from the compile into the steps, so only its first masks are timed.


BACKENDS = {
    "oc": Backend(ours, "oc_backend"),
    "oc, library defaults": Backend(partial(ours, served=False), "oc_backend"),
    "llguidance": Backend(llguidance, "llguidance"),
    "xgrammar": Backend(xgrammar, "xgrammar"),
    "xgrammar, lazy": Backend(partial(xgrammar, lazy=True), "xgrammar", is_lazy=True),
    "GLRMask": Backend(glrmask, "glrmask"),
    "GLRMask, lazy": Backend(partial(glrmask, lazy=True), "glrmask", is_lazy=True),
}


def modes(*products: str) -> list[str]:
    """The backends of these products: each as it is by default, and in its lazy mode if it has one."""
    return [name for product in products for name in (product, f"{product}, lazy") if name in BACKENDS]
