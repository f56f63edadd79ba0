"""Drafts change how many passes `Generator` takes, and not what it writes."""

import math
from collections import Counter

import pytest
import torch
from tokenizers import Tokenizer, decoders, models
from transformers import AutoModelForCausalLM, LlamaConfig, MistralConfig, PreTrainedTokenizerFast

import oc_backend as oc

LETTERS = '$"[],abc'
WORDS = {"type": "array", "items": {"enum": ["abc", "abb", "ca"]}, "minItems": 2, "maxItems": 2}


def toy(config_class=LlamaConfig, **more):
    """A model of eight tokens with random weights, which counts its passes."""
    core = Tokenizer(models.BPE({letter: number for number, letter in enumerate(LETTERS)}, []))
    core.decoder = decoders.Fuse()
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = config_class(vocab_size=8, num_hidden_layers=1, initializer_range=0.3, eos_token_id=0, **sizes, **more)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval()
    passes = []
    model.register_forward_hook(lambda *_: passes.append(None))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="$")
    return oc.from_transformers(model, tokenizer, whitespace="compact"), passes


def chance(runtime, prompt, text, temperature):
    """Of the text, from the model's logits and the list of all valid texts."""
    texts = [f'["{first}","{second}"]' for first in WORDS["items"]["enum"] for second in WORDS["items"]["enum"]]
    with torch.no_grad():
        logits = runtime.model(torch.tensor([list(map(LETTERS.index, prompt + text))])).logits[0, len(prompt) - 1 :]
    total = 1.0
    for at, letter in enumerate(text):
        allowed = {each[at] for each in texts if each.startswith(text[:at])}
        weights = {each: math.exp(logits[at, LETTERS.index(each)] / temperature) for each in allowed}
        total *= weights[letter] / sum(weights.values())
    return total


def test_sampled_answers_keep_their_distribution():
    (runtime, passes), rounds, temperature = toy(), 300, 1.5
    generator = oc.Generator(runtime, WORDS)
    seen = Counter(tuple(generator("ab", do_sample=True, temperature=temperature)) for _ in range(rounds))
    assert len(passes) < 6 * rounds  # An answer has twelve tokens or more.
    expected = {pair: rounds * chance(runtime, "ab", '["{}","{}"]'.format(*pair), temperature) for pair in seen}
    assert sum(expected.values()) == pytest.approx(rounds) and min(expected.values()) > 3
    chi_square = sum((seen[pair] - count) ** 2 / count for pair, count in expected.items())
    assert chi_square < 26.1  # One in a thousand, with eight degrees of freedom.


@pytest.mark.parametrize("config", [{}, {"config_class": MistralConfig, "sliding_window": 4}], ids=["full", "window"])
def test_greedy_answers_are_the_same(config):
    runtime, passes = toy(**config)
    generator = oc.Generator(runtime, WORDS | {"minItems": 5, "maxItems": 5})
    for prompt in ["a", "cab", "[bb", "c,c,c,"]:
        passes.clear()
        plain, plain_passes = generator(prompt, drafts=0, repetition_penalty=1.3), len(passes)
        assert generator(prompt, repetition_penalty=1.3) == plain
        assert len(passes) - plain_passes < plain_passes / 2


def test_a_callers_processor_sees_each_token_once():
    (runtime, passes), lengths = toy(), []
    oc.Generator(runtime, WORDS)("a", logits_processor=[lambda ids, scores: lengths.append(ids.shape[1]) or scores])
    assert lengths == list(range(1, len(passes) + 1))


def test_drafts_do_not_pass_the_token_limit():
    with pytest.raises(oc.TruncatedError) as caught:
        oc.Generator(toy()[0], {"const": "abcabcabc"})("a", max_new_tokens=4)
    assert caught.value.text == '"abc'


@pytest.mark.parametrize("settings", [{}, {"drafts": 0}, {"do_sample": True}, {"num_beams": 2}], ids=str)
def test_finish_ends_in_time_and_says_when_it_hurried(settings):
    runtime, schema = toy()[0], {"type": "array", "items": {"enum": ["abcabc", "abcabb"]}, "maxItems": 3}
    settings = settings | {"sequence_bias": {(LETTERS.index("]"),): -50.0}}  # Left alone, it writes three items.
    with pytest.raises(oc.TruncatedError):
        oc.Generator(runtime, schema)("a", max_new_tokens=15, **settings)
    generator = oc.Generator(runtime, schema, finish=True)
    for answer in [generator("a", 15, **settings), *generator(["b", "cab"], 15, **settings)]:
        assert answer.hurried and answer.value in (["abcabc"], ["abcabb"])
    value, hurried = generator("a", 200, **settings)
    assert len(value) == 3 and not hurried
    with pytest.raises(oc.LimitError):
        generator("a", 2, **settings)
