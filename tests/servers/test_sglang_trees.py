"""SGLang's own draft-tree walk and reasoning wrapper, over our grammar objects, give the masks of fresh guides."""

import json
import random
import sys

import numpy as np
import pytest
import serve
from clients import FLAT
from transformers import AutoTokenizer

sys.path.append(serve.variables("sglang").get("PYTHONPATH", ""))

SIZE, EOS, END, NODES = 49152, 2, 4, 10


@pytest.fixture(scope="module")
def backends(thinking_model):
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    from oc_backend.hosts.service import Service
    from oc_backend.hosts.sglang.backend import Backend

    tokenizer = AutoTokenizer.from_pretrained(thinking_model)
    plain = Backend(Service(tokenizer, SIZE, [EOS], whitespace="compact"))
    parser = ReasoningParser(model_type="deepseek-r1", stream_reasoning=False, tokenizer=tokenizer)
    return plain, ReasonerGrammarBackend(plain, parser, tokenizer)


def replayed(constraint, tokens, reasoning):
    """The allowed tokens after these: all while reasoning, and None where there is no mask."""
    if reasoning and END not in tokens:
        return list(range(SIZE))
    guide = constraint.guide()
    tokens = tokens[tokens.index(END) + 1 :] if reasoning else tokens
    if EOS in tokens or guide.validate(tokens) < len(tokens):
        return None
    for token in tokens:
        guide.advance(token)
    return guide.allowed_tokens().tolist()


@pytest.mark.parametrize("reasoning", [False, True])
@pytest.mark.parametrize("key", [("regex", "[ab]{1,3}"), ("json", json.dumps(FLAT))])
def test_draft_trees(backends, key, reasoning):
    import torch
    from sglang.srt.sampling.grammar_mask import traverse_tree

    rng = random.Random(0)
    constraint = backends[0]._init_value_dispatch(key, False).constraint
    compiled, history, masked = backends[reasoning]._init_value_dispatch(key, reasoning), None, 0
    for _ in range(40):
        if history is None:
            grammar, history = compiled.copy(), []
            grammar.maybe_init_reasoning(reasoning)
        paths, children, siblings, tokens = [history], [-1] * NODES, [-1] * NODES, [0]
        for node in range(1, NODES):
            parent = rng.randrange(node)
            allowed = replayed(constraint, paths[parent], reasoning) or [300]
            tokens.append(rng.choice([END, 300] if len(allowed) == SIZE else [EOS, 300, *rng.choices(allowed, k=6)]))
            paths.append([*paths[parent], tokens[-1]])
            siblings[node], children[parent] = children[parent], node
        mask = grammar.allocate_vocab_mask(SIZE, NODES, "cpu")
        traverse_tree(*map(torch.tensor, (children, siblings, tokens)), grammar, mask, SIZE)
        for path, row in zip(paths, mask.numpy(), strict=True):
            found = np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")).tolist()
            assert found == (replayed(constraint, path, reasoning) or list(range(SIZE))), path
            masked += len(found) < SIZE
        allowed = replayed(constraint, history, reasoning)
        history = [*history, rng.choice([END, 300] if len(allowed) == SIZE else allowed)]
        grammar.accept_token(history[-1])
        history = None if grammar.is_terminated() else history
    assert masked > 50
