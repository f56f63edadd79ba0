"""Our batch fill gives the rows of vLLM's own loop over our guides."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from clients import FLAT
from transformers import AutoTokenizer

from oc_backend.hosts.vllm import register

DRAFTS, START, END = 3, 3, 4


@pytest.fixture(params=["", "deepseek_r1"])
def manager(request, thinking_model, monkeypatch):
    register()
    from vllm.config import StructuredOutputsConfig
    from vllm.v1 import structured_output

    monkeypatch.setattr(
        structured_output, "cached_tokenizer_from_config", lambda **_: AutoTokenizer.from_pretrained(thinking_model)
    )
    config = SimpleNamespace(
        structured_outputs_config=StructuredOutputsConfig(backend="oc", reasoning_parser=request.param),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=12),
        model_config=SimpleNamespace(skip_tokenizer_init=False, is_diffusion=False, get_vocab_size=lambda: 49152),
        num_spec_tokens_for_verification=DRAFTS,
    )
    return structured_output.StructuredOutputManager(config)


def new_request(manager, name, rng):
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams
    from vllm.v1.request import Request

    outputs = StructuredOutputsParams(**rng.choice([{"json": FLAT}, {"regex": "[ab]{1,3}"}, {"choice": ["x", "xy"]}]))
    outputs._backend = "xgrammar"  # as the Rust front end labels it
    settings = SamplingParams(structured_outputs=outputs, ignore_eos=rng.random() < 0.2)
    settings.update_from_generation_config({}, eos_token_id=2)
    request = Request(name, [START], settings, None)
    manager.grammar_init(request)
    return request


def draft(request, rng):
    guide, tokens = request.structured_output_request.grammar.guide.fork(), []
    thinking = not request.structured_output_request.reasoning_ended and request.structured_output_request.reasoner
    for _ in range(rng.randint(0, DRAFTS)):
        if thinking:
            tokens.append(rng.choice([END, 300]))
            thinking = tokens[-1] != END
        else:
            tokens.append(rng.choice([-1, 2, 300]) if rng.random() < 0.2 else int(rng.choice(guide.allowed_tokens())))
            if tokens[-1] < 0:
                return tokens + [-1] * (DRAFTS - len(tokens))
            guide.advance(tokens[-1])
    return tokens


def test_random_batches(manager):
    rng = random.Random(0)
    stock = type(manager).grammar_bitmask.__wrapped__
    requests = {name: new_request(manager, name, rng) for name in "abcdefghijkl"}
    constrained = 0
    for _ in range(150):
        names = rng.sample(list(requests), rng.randint(1, 12))
        drafts = {name: draft(requests[name], rng) for name in names if rng.random() < 0.9}
        ours = manager.grammar_bitmask(requests, names, drafts).reshape(len(names), DRAFTS + 1, -1).copy()
        theirs = stock(manager, requests, names, drafts).reshape(ours.shape)
        for index, name in enumerate(names):
            used = len(drafts.get(name, ())) + 1
            assert np.array_equal(ours[index, :used], theirs[index, :used]), drafts.get(name)
            constrained += (ours[index, 1:used] != -1).any()
            tokens = manager.trim_spec_tokens(requests[name], drafts.get(name, []))[:1]
            requests[name].append_output_token_ids(tokens)
            if not manager.accept_tokens(requests[name], tokens) or rng.random() < 0.03:
                requests[name] = new_request(manager, name, rng)
    assert constrained > 100
