"""SGLang's own draft-tree walk and reasoning wrapper, over our grammar objects, give the masks of fresh guides."""

import itertools
import json
import random
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import serve
from clients import FLAT, STORY
from transformers import AutoTokenizer

sys.path.append(serve.variables("sglang").get("PYTHONPATH", ""))

SIZE, EOS, START, END, NODES = 49152, 2, 3, 4, 10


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


@pytest.fixture(scope="module")
def stages(backends):
    """SGLang's module of mask stages, with ours in it. Few bases fit."""
    from sglang.srt.sampling import grammar_mask

    from oc_backend.core.api.compact.sender import Sender
    from oc_backend.hosts.sglang.features import PLUGIN
    from oc_backend.hosts.sglang.masks import Channel

    PLUGIN.activate()
    Channel(backends[0].service, "cpu").sender = Sender(SIZE, 4 * SIZE // 8)
    return grammar_mask


@pytest.mark.parametrize("parser", [None, "deepseek-r1", "qwen3", "strict"])
def test_compact_masks_give_the_logits_of_sglangs_own_stages(backends, stages, thinking_model, parser):
    import torch
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    from oc_backend.hosts.sglang.masks import Step

    rng, backend, tokenizer = random.Random(0), backends[0], AutoTokenizer.from_pretrained(thinking_model)
    if parser:
        reader = ReasoningParser("qwen3" if parser == "strict" else parser, stream_reasoning=False, tokenizer=tokenizer)
        backend = ReasonerGrammarBackend(backend, reader, tokenizer, enable_strict_thinking=parser == "strict")
    call = tokenizer.convert_tokens_to_ids("<tool_call>")
    keys = [("regex", "[ab]{1,3}"), ("regex", "<tool_call>[a-z]+"), ("json", json.dumps(STORY))]

    def new_grammar():
        return None if rng.random() < 0.15 else backend._init_value_dispatch(rng.choice(keys), rng.random() < 0.7)

    def masked(mask, rows):
        logits = torch.zeros(rows, SIZE)
        mask.apply(logits)
        return logits

    def next_token(row):
        allowed = row.isfinite().nonzero().flatten().tolist()
        return rng.choice([each for each in (START, END, call, EOS) if row[each] == 0] + rng.choices(allowed, k=3))

    grammars, counts = [backend._init_value_dispatch(keys[2], True), *(new_grammar() for _ in range(5))], [0, 0]
    for _ in range(50):
        mask = stages.build_grammar_mask(grammars, vocab_size=SIZE, device="cpu")
        logits = masked(mask, 6)
        assert type(mask.vocab_mask) is Step
        assert logits.equal(masked(stages.build_grammar_mask.__wrapped__(grammars, vocab_size=SIZE, device="cpu"), 6))
        children, siblings = torch.full((2, 6, NODES), -1)
        for request, node in itertools.product(range(6), range(1, NODES)):
            parent = rng.randrange(node)
            siblings[request, node], children[request, parent] = children[request, parent], node
        tree = children, siblings, torch.tensor([[next_token(row) for _ in range(NODES)] for row in logits])
        given = {"grammars": grammars, "tree": SimpleNamespace(resolve=partial(tuple, tree)), "vocab_size": SIZE}
        ours = masked(stages.build_verify_grammar_mask(**given, device="cpu"), 6 * NODES)
        whole, grammar = stages._generate_token_bitmask.__wrapped__(grammars, *tree, SIZE)
        assert ours.equal(masked(stages.GrammarMask(grammar, whole), 6 * NODES))
        counts = [count + int(each.isinf().any(1).sum()) for count, each in zip(counts, (logits, ours), strict=True)]
        for index, grammar in enumerate(grammars):
            if index and (grammar is None or grammar.is_terminated() or rng.random() < 0.1):
                grammars[index] = new_grammar()
            elif not grammar.is_terminated():
                grammar.accept_token(next_token(logits[index]))
    assert counts[0] > 50 and counts[1] > 2 * counts[0]
