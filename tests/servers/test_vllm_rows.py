"""Our batch fill gives the rows of vLLM's own loop over our guides."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from clients import FLAT
from transformers import AutoTokenizer

from oc_backend.core.api.compact.store import Store
from oc_backend.hosts.vllm import register
from oc_backend.hosts.vllm.features import KERNEL, PLUGIN

DRAFTS, START, END, CALL = 3, 3, 4, 5


@pytest.fixture(params=[("", DRAFTS), ("deepseek_r1", DRAFTS), ("qwen3", DRAFTS), ("qwen3", 0)])
def manager(request, thinking_model, monkeypatch):
    register()
    from vllm.config import StructuredOutputsConfig
    from vllm.v1 import structured_output

    monkeypatch.setattr(
        structured_output, "cached_tokenizer_from_config", lambda **_: AutoTokenizer.from_pretrained(thinking_model)
    )
    config = SimpleNamespace(
        structured_outputs_config=StructuredOutputsConfig(backend="oc", reasoning_parser=request.param[0]),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=12),
        model_config=SimpleNamespace(skip_tokenizer_init=False, is_diffusion=False, get_vocab_size=lambda: 49152),
        num_spec_tokens_for_verification=request.param[1],
    )
    return structured_output.StructuredOutputManager(config)


def rows_of(manager, *arguments):
    """What a worker makes of the batch."""
    store, masks = vars(manager).setdefault("store", Store()), manager.grammar_bitmask(*arguments)
    if KERNEL in PLUGIN.fallbacks:
        return masks
    store.receive(masks)
    return store.expand(masks)


def new_request(manager, name, rng):
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams
    from vllm.v1.request import Request

    kinds = [{"json": FLAT}, {"regex": "[ab]{1,3}"}, {"choice": ["x", "xy"]}, {"choice": ["<tool_call>a"]}]
    outputs = StructuredOutputsParams(**rng.choice(kinds))
    outputs._backend = "xgrammar"  # as the Rust front end labels it
    settings = SamplingParams(structured_outputs=outputs, ignore_eos=rng.random() < 0.2)
    settings.update_from_generation_config({}, eos_token_id=2)
    request = Request(name, [START], settings, None)
    manager.grammar_init(request)
    return request


def draft(request, most, rng):
    guide, tokens = request.structured_output_request.grammar.guide.fork(), []
    thinking = not request.structured_output_request.reasoning_ended and request.structured_output_request.reasoner
    for _ in range(rng.randint(0, most)):
        if thinking:
            tokens.append(rng.choice([END, 300, 300, CALL]))
            thinking = tokens[-1] == 300
        else:
            tokens.append(rng.choice([-1, 2, 300]) if rng.random() < 0.2 else int(rng.choice(guide.allowed_tokens())))
            if tokens[-1] < 0:
                return tokens + [-1] * (most - len(tokens))
            guide.advance(tokens[-1])
    return tokens


@pytest.mark.parametrize("is_compact", [True, False])
def test_random_batches(manager, is_compact, monkeypatch):
    if not is_compact:
        monkeypatch.setitem(PLUGIN.fallbacks, KERNEL, "")
    rng, most = random.Random(0), manager.vllm_config.num_spec_tokens_for_verification
    stock = type(manager).grammar_bitmask.__wrapped__
    requests = {name: new_request(manager, name, rng) for name in "abcdefghijkl"}
    constrained = 0
    for _ in range(150):
        names = rng.sample(list(requests), rng.randint(1, 12))
        drafts = {name: draft(requests[name], most, rng) for name in names if rng.random() < 0.9}
        ours = rows_of(manager, requests, names, drafts).reshape(len(names), most + 1, -1)
        theirs = stock(manager, requests, names, drafts).reshape(ours.shape)
        for index, name in enumerate(names):
            used = len(drafts.get(name, ())) + 1
            assert np.array_equal(ours[index, :used], theirs[index, :used]), drafts.get(name)
            constrained += (ours[index, used - 1] != -1).any()
            tokens = manager.trim_spec_tokens(requests[name], drafts.get(name) or draft(requests[name], 1, rng))[:1]
            requests[name].append_output_token_ids(tokens)
            if not manager.accept_tokens(requests[name], tokens) or rng.random() < 0.03:
                requests[name] = new_request(manager, name, rng)
    assert constrained > 100


@pytest.mark.parametrize("manager", [("qwen3", 0), ("qwen3", DRAFTS)], indirect=True)
def test_reasoning_requests_stay_out_of_vllms_loop(manager, monkeypatch):
    rng = random.Random(0)
    requests = {name: new_request(manager, name, rng) for name in "abcdefghijkl"}
    drafts = dict.fromkeys(requests, [300] * manager.vllm_config.num_spec_tokens_for_verification)
    first = rows_of(manager, requests, list(requests), drafts)
    assert (first != -1).any()
    monkeypatch.setattr(manager, "_fill_bitmasks", None)
    assert np.array_equal(rows_of(manager, requests, list(requests), drafts), first)


def test_a_tokenizer_without_eos_takes_the_generation_configs(model_folder):
    from oc_backend.hosts.vllm.requests import start_service

    tokenizer = AutoTokenizer.from_pretrained(model_folder)
    tokenizer.eos_token = None
    model = SimpleNamespace(get_vocab_size=lambda: 49152, try_get_generation_config=lambda: {"eos_token_id": [2, 0]})
    config = SimpleNamespace(model_config=model, structured_outputs_config=None)
    assert start_service(config, tokenizer).vocabulary.eos_ids == (2, 0)


@pytest.mark.parametrize("manager", [("", 0)], indirect=True)
def test_vllms_own_way_to_a_grammar_works_too(manager):
    rng = random.Random(0)
    for request in [new_request(manager, name, rng) for name in "abcdefghijkl"]:
        grammar = type(manager)._create_grammar.__wrapped__(request, manager.oc_backend)
        expected = request.structured_output_request.grammar.guide
        assert np.array_equal(grammar.guide.allowed_tokens(), expected.allowed_tokens())


@pytest.mark.parametrize("manager", [("deepseek_r1", DRAFTS)], indirect=True)
def test_an_answer_gets_what_reasoning_leaves_wherever_that_ends_among_drafts(manager):
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams
    from vllm.v1.request import Request

    manager.vllm_config.reasoning_config, manager.vllm_config.model_config.max_model_len = None, 7
    outputs = StructuredOutputsParams(regex="1*2")
    outputs._backend = "oc"
    settings = SamplingParams(structured_outputs=outputs, extra_args={"oc_finish": True})
    settings.update_from_generation_config({}, eos_token_id=2)
    request = Request("a", [START], settings, None)
    manager.grammar_init(request)
    request.append_output_token_ids([300])
    one, two = manager.tokenizer.convert_tokens_to_ids(["1", "2"])

    def allowed_after(*drafts):
        row = rows_of(manager, {"a": request}, ["a"], {"a": list(drafts)})[len(drafts)]
        return np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little")).tolist()

    assert allowed_after(300, 300, END) == allowed_after(END, one, one) == [two]
    assert allowed_after(300, END) == allowed_after(END, one) == [one, two]
    request.append_output_token_ids([300, END, one])
    assert manager.accept_tokens(request, [300, END, one])
    assert allowed_after() == [two]


@pytest.mark.parametrize("manager", [("", DRAFTS)], indirect=True)
@pytest.mark.parametrize("is_known_runner", [True, False])
def test_a_rank_of_sharded_sampling_masks_its_own_requests_as_vllm_would(manager, is_known_runner):
    import torch
    from vllm.v1.core.sched.output import GrammarOutput
    from vllm.v1.worker.cpu.structured_outputs import CPUStructuredOutputsWorker
    from vllm.v1.worker.gpu.sample import batch_shard

    from oc_backend.hosts.vllm import worker

    rng, applier = random.Random(0), CPUStructuredOutputsWorker(0, 49152, "cpu", DRAFTS + 1)
    requests = {name: new_request(manager, name, rng) for name in "abcdef"}

    def sample(output):
        local = batch_shard._shard_grammar_output(output, batch.req_ids)
        logits = torch.zeros(int(batch.cu_num_logits[-1]), 49152)
        if local is not None:
            applier.apply_grammar_bitmask(logits, batch, local.structured_output_request_ids, local.grammar_bitmask)
        return logits, type(output.grammar_bitmask)

    model = SimpleNamespace(dtype=torch.float32, get_vocab_size=lambda: 49152)
    runner = SimpleNamespace(structured_outputs_worker=applier if is_known_runner else None)
    rank = SimpleNamespace(sample_tokens=sample, model_runner=runner)
    wrapper = SimpleNamespace(worker=rank, vllm_config=SimpleNamespace(model_config=model))
    worker.start(wrapper)
    names, masked = list(requests), 0
    for _ in range(20):
        drafts = {name: draft(requests[name], DRAFTS, rng) for name in names}
        owned = rng.sample([*names, "free"], rng.randint(1, 4))
        counts = [rng.randint(1, len(drafts.get(name, ())) + 1) for name in owned]  # Drafts may have been trimmed.
        batch = SimpleNamespace(req_ids=owned, cu_num_logits=torch.tensor([0, *counts]).cumsum(0).int())
        ours, kind = wrapper.sample_tokens(GrammarOutput(names, manager.grammar_bitmask(requests, names, drafts)))
        whole = type(manager).grammar_bitmask.__wrapped__(manager, requests, names, drafts)
        assert torch.equal(ours, sample(GrammarOutput(names, whole))[0])
        assert kind is (worker.Received if is_known_runner else np.ndarray)
        masked += bool(ours.isinf().any())
    assert masked > 10
