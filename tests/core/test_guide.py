"""The guide's and the recognizer's calls, their edges, and their misuse."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from reference import vocabulary_of

import oc_backend as oc

EOS = 256


def fed(constraint, text, **arguments):
    guide = constraint.guide(**arguments)
    assert all(map(guide.advance, text))
    return guide


def test_importing_loads_no_torch_and_no_engine():
    code = "import sys, oc_backend; print(sys.modules.keys() & {'torch', 'vllm', 'sglang', 'transformers', 'numpy'})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_end_and_rolling_back_across_it(compiler):
    guide = fed(compiler.regex("ab?"), b"a")
    assert (guide.is_accepting(), guide.is_finished(), guide.allowed_tokens().tolist()) == (True, False, [98, EOS])
    assert guide.advance(EOS) and guide.is_finished()
    assert guide.allowed_tokens().tolist() == [EOS]
    assert not guide.advance(98)
    guide.rollback(1)
    assert not guide.is_finished() and guide.advance(98)
    guide.reset()
    assert guide.allowed_tokens().tolist() == [97]


def test_validate_and_a_refusal_change_nothing(compiler):
    guide = compiler.choice(["abc", "abd"]).guide()
    assert [guide.validate(tokens) for tokens in (b"abx", [*b"abc", EOS], [97, -1, 98], [EOS])] == [2, 4, 1, 0]
    assert not guide.advance(98)
    assert (guide.token_count, guide.forced_bytes()) == (0, b"ab")


def test_a_fork_has_its_own_memory_and_history(compiler):
    guide = fed(compiler.json_schema({"items": {"enum": [1, 2], "type": "integer"}, "uniqueItems": True}), b"[1,")
    fork = guide.fork()
    fork.rollback(2)
    assert fork.validate(b"2,1]") == 4
    assert (guide.validate(b"1"), guide.validate(b"2]")) == (0, 2)


def test_a_requests_stop_token_is_never_text(compiler):
    guide = compiler.regex("[ab]{2}").guide(stop_ids=[97, EOS])
    assert guide.allowed_tokens().tolist() == [98]
    assert guide.validate([98, 98, 97]) == 3


def test_special_padding_and_twin_ids():
    vocabulary = oc.Vocabulary([b"a", b"a", b"a", b"", b"</s>", b"<e>"], eos_ids=[4, 5], special_ids=[2], size=70)
    guide = oc.Compiler(vocabulary).regex(".*").guide()
    assert guide.allowed_tokens().tolist() == [0, 1, 4, 5]
    assert [token for token in range(70) if guide.validate([token])] == [0, 1, 4, 5]
    assert guide.explain(2).rule == "special"


def test_tokens_that_split_a_character():
    vocabulary = vocabulary_of([b"\xc3", b"\xa9", b"\xa9\xc3", b"\xa8", b"\xed\xa0", b"\xed\x9f", b"\xc0"])
    compiler = oc.Compiler(vocabulary)
    assert fed(compiler.regex("é+"), [1]).allowed_tokens().tolist() == [2, 3]
    assert compiler.regex(".*").guide().allowed_tokens().tolist() == [0, 1, 6]


def test_a_byte_that_no_token_spells_fails_only_that_guide():
    constraint = oc.Compiler(vocabulary_of([b"a", b"b"])).regex("az|b")
    stuck, other = fed(constraint, [1]), constraint.guide()
    assert stuck.allowed_tokens().tolist() == [0]
    assert "no token" in str(stuck.error)
    assert not stuck.advance(0) and not stuck.is_accepting()
    assert other.advance(2) and other.error is None
    stuck.rollback(1)
    assert stuck.error is None and stuck.advance(2)


def test_forced_bytes_see_the_rules(compiler):
    schema = {"type": "array", "items": {"enum": ["red", "green"]}, "uniqueItems": True, "minItems": 2}
    assert fed(compiler.json_schema(schema, whitespace="compact"), b'["g').forced_bytes() == b'reen","red"]'


def test_explain(compiler):
    schema = {"properties": {"t": {"items": {"enum": ["x", "y"]}, "uniqueItems": True}}}
    constraint = compiler.json_schema(schema)
    repeat = fed(constraint, b'{"t":["x","').explain(ord("x"))
    assert (repeat.rule, repeat.where, repeat.allowed) == ("uniqueItems", "#/properties/t/uniqueItems", b"y")
    assert fed(constraint, b'{"k":1,"k').explain(ord('"')).rule == "uniqueKeys"
    assert fed(constraint, b'{"t":["x"').explain(ord("}")).rule == "structure"
    assert "expected" in str(fed(constraint, b'{"t"').explain(EOS))
    assert constraint.guide().explain(ord("{")) is None


def test_a_tensor_and_a_strided_array_take_masks(compiler):
    guide = compiler.regex("a").guide()
    for bitmask in (torch.zeros((2, 9), dtype=torch.int32), np.zeros((4, 9), np.int32)[::2]):
        guide.fill_bitmask(bitmask, 1)
        assert bitmask.tolist() == [[0] * 9, [0, 0, 0, 2, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("bitmask", "row", "error"),
    [
        (np.zeros((1, 9), np.int64), 0, TypeError),
        (np.zeros((1, 9), np.float32), 0, TypeError),
        (np.zeros((1, 9), ">i4"), 0, TypeError),
        ([[0] * 9], 0, TypeError),
        (torch.zeros((1, 9), dtype=torch.int32, device="meta"), 0, TypeError),
        (np.zeros((1, 8), np.int32), 0, ValueError),
        (np.zeros(9, np.int32), 0, ValueError),
        (np.zeros((1, 18), np.int32)[:, ::2], 0, ValueError),
        (np.frombuffer(bytes(36), np.int32).reshape(1, 9), 0, ValueError),
        (np.zeros((1, 9), np.int32), 1, IndexError),
        (np.zeros((1, 9), np.int32), -1, IndexError),
    ],
)
def test_a_wrong_bitmask_raises(compiler, bitmask, row, error):
    guide = compiler.regex("a").guide()
    with pytest.raises(error):
        guide.fill_bitmask(bitmask, row)
    assert guide.advance(97)


def test_other_misuse_raises(compiler):
    constraint = compiler.regex("a")
    guide = constraint.guide()
    calls = [lambda: guide.advance(257), lambda: guide.advance(-1), lambda: guide.advance(2**70), guide.rollback]
    calls += [lambda: guide.validate([999]), lambda: constraint.guide([]), lambda: constraint.guide([300])]
    for call in [*calls, oc.Compiler().regex("a").guide]:
        with pytest.raises(ValueError):
            call()
    for call in (lambda: guide.advance(97.0), oc.Guide, lambda: oc.Guide.__new__(oc.Guide)):
        with pytest.raises(TypeError):
            call()


def test_the_recognizer_and_its_checkpoints():
    constraint = oc.Compiler().json_schema({"type": "array", "uniqueItems": True})
    recognizer = constraint.recognizer()
    assert recognizer.advance("[1,") == "live"
    early = recognizer.checkpoint()
    assert recognizer.advance(b"1]") == "rejected"
    assert recognizer.advance("2") == "live"
    late = recognizer.checkpoint()
    recognizer.restore(early)
    assert recognizer.advance("3,2]") == "accepting"
    recognizer.restore(late)
    assert [recognizer.advance(",2]"), recognizer.advance(",3]")] == ["rejected", "accepting"]
    with pytest.raises(ValueError):
        constraint.recognizer().restore(late)
