"""The vocabulary, and the bytes read from each kind of tokenizer, against that tokenizer's own `decode`."""

import io
import pickle
import random
from importlib.resources import files

import fastokens
import pytest
import sentencepiece
import tiktoken
import transformers
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

import oc_backend as oc

TEXT = 'the café said: {"naïve": [1, 2.5]}\n\tthen  東京 paid €3 😀 . Don \'t\r\n'
CORPUS = [f"the cat {number} said then that the café paid naïve cats" for number in range(40)]
MISTRAL = files("mistral_common") / "data"


def spelled(vocabulary, ids):
    return b"".join(vocabulary.tokens[token] for token in ids)


def assert_decodes_alike(vocabulary, decode):
    """Each text id that is whole UTF-8, and random runs of the others, when they follow a prompt."""
    ids = [token for token, text in enumerate(vocabulary.tokens) if text and token not in vocabulary.special_ids]
    letter = next(token for token in ids if vocabulary.tokens[token] == b"a")
    partial = [token for token in ids if not is_utf8(vocabulary.tokens[token])]
    draw = random.Random(0)
    runs = [[token] for token in sorted(set(ids) - set(partial))]
    runs += [draw.choices(partial, k=draw.randint(2, 3)) for _ in range(3000 if partial else 0)]
    sample = [letter, *(token for run in runs if is_utf8(spelled(vocabulary, run)) for token in run), letter]
    assert decode(sample).encode().split(b"a") == spelled(vocabulary, sample).split(b"a")


def is_utf8(text):
    return text.decode(errors="replace").encode() == text


def byte_level_bpe():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<|end|>"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def with_decoder(decoder, names=("</s>", "a", "▁a", "▁", "▁▁b▁", "<0x61>", "<0xC3>", "<0xA9>", "<0xZZ>", "é")):
    tokenizer = Tokenizer(models.BPE({name: token for token, name in enumerate(names)}, []))
    tokenizer.add_special_tokens(["</s>"])
    if decoder is not None:
        tokenizer.decoder = decoder
    return tokenizer


def small_tiktoken(special):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b" the": 256, b"\xe2\x82": 258}
    return tiktoken.Encoding("small", pat_str=r" ?\S+|\s", mergeable_ranks=ranks, special_tokens=special)


@pytest.fixture(scope="module")
def sentencepiece_file(tmp_path_factory):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        vocab_size=310,
        model_type="bpe",
        byte_fallback=True,
        control_symbols=["<▁turn>"],
        user_defined_symbols=["<b>"],
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    path = tmp_path_factory.mktemp("sentencepiece") / "tokenizer.model"
    path.write_bytes(model.getvalue())
    return str(path)


def test_byte_level_with_added_tokens():
    tokenizer = byte_level_bpe()
    tokenizer.add_tokens(["<tool call>", "東京", "ĠĠx", "\n\n\n"])
    tokenizer.add_special_tokens([AddedToken("<é▁>", special=True), AddedToken("<é>", special=True)])
    vocabulary = oc.Vocabulary.from_tokenizer(tokenizer, eos_ids=0)
    assert_decodes_alike(vocabulary, tokenizer.decode)
    assert spelled(vocabulary, tokenizer.encode(TEXT).ids) == TEXT.encode()
    assert {vocabulary.tokens[token].decode() for token in vocabulary.special_ids} == {"<|end|>", "<é▁>", "<é>"}
    assert {text for text in vocabulary.tokens if len(text) == 1} == {bytes([byte]) for byte in range(256)}


SPACES = decoders.Replace("▁", " ")


@pytest.mark.parametrize(
    "steps",
    [
        [SPACES, decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)],
        [SPACES, decoders.ByteFallback(), decoders.Fuse()],
        [decoders.Sequence([decoders.Metaspace()]), decoders.ByteFallback()],
        [decoders.Metaspace()],
        [decoders.Fuse()],
    ],
)
def test_decoder_chains(steps):
    tokenizer = with_decoder(decoders.Sequence(steps))
    tokenizer.add_tokens(["▁added▁"])
    assert_decodes_alike(oc.Vocabulary.from_tokenizer(tokenizer, eos_ids=0), tokenizer.decode)


def test_a_leading_space_is_kept_because_output_follows_a_prompt():
    tokenizer = with_decoder(decoders.Sequence([SPACES, decoders.Fuse(), decoders.Strip(" ", left=1)]))
    assert (tokenizer.decode([2]), tokenizer.decode([1, 2])) == ("a", "a a")
    assert oc.Vocabulary.from_tokenizer(tokenizer, eos_ids=0).tokens[2] == b" a"


def test_ids_with_gaps_and_repeated_pieces():
    gaps = Tokenizer(models.BPE({"a": 0, "b": 2, "c": 7}, []))
    repeats = Tokenizer(models.Unigram([("a", -1.0), ("b", -1.0), ("a", -2.0)]))
    gaps.decoder = repeats.decoder = decoders.Fuse()
    assert oc.Vocabulary.from_tokenizer(gaps, eos_ids=1).tokens == (b"a", b"", b"b", b"", b"", b"", b"", b"c")
    assert oc.Vocabulary.from_tokenizer(repeats, eos_ids=1).tokens == (b"a", b"b", b"a")


class Custom:
    def decode_chain(self, pieces):
        return pieces[::-1]


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        (None, "no decoder"),
        (decoders.WordPiece(), "WordPiece"),
        (decoders.BPEDecoder(), "BPEDecoder"),
        (decoders.CTC(), "CTC"),
        (decoders.Strip(" ", left=1), "Strip"),
        (decoders.Sequence([decoders.Fuse(), decoders.Strip(" ", right=1)]), "Strip"),
        (decoders.Sequence([decoders.Fuse(), decoders.Replace("aa", "b")]), "Replace"),
        (decoders.Sequence([decoders.ByteFallback(), SPACES]), "Replace"),
        (decoders.Replace(Regex("^a"), "b"), "Replace"),
        (decoders.Decoder.custom(Custom()), "custom code"),
    ],
)
def test_refuses_decoders_that_look_at_neighbours(decoder, message):
    with pytest.raises(oc.UnsupportedError, match=message):
        oc.Vocabulary.from_tokenizer(with_decoder(decoder), eos_ids=0)


@pytest.mark.parametrize("value", ["gpt2", None, {"a": 0}, b"a"])
def test_refuses_what_is_no_tokenizer(value):
    with pytest.raises(oc.UnsupportedError, match=f"{type(value).__name__} is not a"):
        oc.Vocabulary.from_tokenizer(value)


def test_refuses_a_wrapper_that_rewrites_the_text():
    class Shouting(transformers.PreTrainedTokenizerFast):
        def _decode(self, *args, **kwargs):
            return super()._decode(*args, **kwargs).upper()

    with pytest.raises(oc.UnsupportedError, match="Shouting.decode"):
        oc.Vocabulary.from_tokenizer(Shouting(tokenizer_object=byte_level_bpe(), eos_token="<|end|>"))


def test_added_tokens_under_fastokens(tmp_path):
    inner = byte_level_bpe()
    inner.add_tokens(["<think>", "a b"])
    transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<|end|>").save_pretrained(tmp_path)
    expected = oc.Vocabulary.from_tokenizer(transformers.AutoTokenizer.from_pretrained(tmp_path))
    fastokens.patch_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    finally:
        fastokens.unpatch_transformers()
    assert type(tokenizer._tokenizer).__module__.startswith("fastokens")
    found = oc.Vocabulary.from_tokenizer(tokenizer)
    assert found.tokens[-2:] == (b"<think>", b"a b") and found == expected


def test_size_and_eos_ids():
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=byte_level_bpe(), eos_token="<|end|>")
    tokenizer.add_special_tokens({"pad_token": "<pad>"})
    count = len(tokenizer)
    own = oc.Vocabulary.from_tokenizer(tokenizer)
    assert (own.size, own.eos_ids, own.special_ids) == (count, (0,), {0, count - 1})
    wide = oc.Vocabulary.from_tokenizer(tokenizer, size=count + 3, eos_ids=[count + 1, 5])
    assert (wide.tokens, wide.eos_ids) == (own.tokens + (b"",) * 3, (count + 1, 5))
    narrow = oc.Vocabulary.from_tokenizer(tokenizer, size=count - 1)
    assert (narrow.tokens, narrow.special_ids) == (own.tokens[:-1], {0})
    with pytest.raises(ValueError, match="pass eos_ids"):
        oc.Vocabulary.from_tokenizer(tokenizer.backend_tokenizer)


def test_tiktoken():
    encoding = small_tiktoken({"<|endoftext|>": 260, "<|call|>": 262})
    vocabulary = oc.Vocabulary.from_tokenizer(encoding)
    assert vocabulary.tokens[256:] == (b" the", b"", b"\xe2\x82", b"", b"<|endoftext|>", b"", b"<|call|>")
    assert (vocabulary.eos_ids, vocabulary.special_ids) == ((260,), {260, 262})
    assert_decodes_alike(vocabulary, encoding.decode)
    with pytest.raises(ValueError, match="pass eos_ids"):
        oc.Vocabulary.from_tokenizer(small_tiktoken({}))


def test_sentencepiece(sentencepiece_file):
    model = sentencepiece.SentencePieceProcessor(model_file=sentencepiece_file)
    vocabulary = oc.Vocabulary.from_tokenizer(model)
    assert_decodes_alike(vocabulary, model.decode)
    assert {vocabulary.tokens[token].decode() for token in vocabulary.special_ids} == {
        "<unk>",
        "<s>",
        "</s>",
        "<▁turn>",
    }
    assert vocabulary.eos_ids == (model.eos_id(),)


def test_a_python_tokenizer_around_sentencepiece(sentencepiece_file):
    class Wrapper(transformers.SentencePieceBackend):
        def convert_tokens_to_string(self, tokens):
            return self.sp_model.decode(tokens)

    tokenizer = Wrapper(vocab_file=sentencepiece_file, eos_token="</s>")
    tokenizer.add_tokens(["<think>", AddedToken("<call>", special=True)])
    vocabulary = oc.Vocabulary.from_tokenizer(tokenizer)
    assert vocabulary.tokens == (*oc.Vocabulary.from_tokenizer(tokenizer.sp_model).tokens, b"<think>", b"<call>")
    assert vocabulary.special_ids & {310, 311} == {311}


@pytest.mark.parametrize(
    "source", [byte_level_bpe(), with_decoder(decoders.Sequence([SPACES, decoders.ByteFallback()]))]
)
def test_a_python_tokenizer_that_shows_only_its_pieces(source):
    class Opaque(transformers.PreTrainedTokenizer):
        vocab_size = source.get_vocab_size()
        get_vocab = staticmethod(source.get_vocab)
        _convert_id_to_token = staticmethod(source.id_to_token)
        _convert_token_to_id = staticmethod(source.token_to_id)
        convert_tokens_to_string = staticmethod(source.decoder.decode)

    vocabulary = oc.Vocabulary.from_tokenizer(Opaque(eos_token=source.id_to_token(0)))
    assert vocabulary == oc.Vocabulary.from_tokenizer(source, eos_ids=0)


def test_a_tokenizer_of_single_bytes():
    tokenizer = transformers.ByT5Tokenizer()
    assert spelled(oc.Vocabulary.from_tokenizer(tokenizer), tokenizer.encode(TEXT)) == TEXT.encode() + b"</s>"


@pytest.mark.parametrize("name", ["tekken_240718.json", "mistral_instruct_tokenizer_241114.model.v7"])
def test_mistral(name):
    backend = transformers.MistralCommonBackend(str(MISTRAL / name))
    tokenizer = backend.tokenizer
    assert isinstance(tokenizer, MistralTokenizer)
    vocabulary = oc.Vocabulary.from_tokenizer(tokenizer)
    assert_decodes_alike(vocabulary, tokenizer.decode)
    assert vocabulary.eos_ids == (2,)
    assert vocabulary.tokens.index(b"[TOOL_CALLS]") in vocabulary.special_ids
    assert oc.Vocabulary.from_tokenizer(backend) == vocabulary


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "google-t5/t5-small"])
def test_published_tokenizers(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    vocabulary = oc.Vocabulary.from_tokenizer(tokenizer)
    assert_decodes_alike(vocabulary, tokenizer.backend_tokenizer.decode)
    assert vocabulary.special_ids >= set(tokenizer.all_special_ids)
    assert (vocabulary.size, vocabulary.eos_ids) == (len(tokenizer), (tokenizer.eos_token_id,))


def test_equal_content_has_one_digest_and_any_change_another():
    def variants():
        return [
            oc.Vocabulary([b"a", b"bc", b""], [2]),
            oc.Vocabulary([b"ab", b"c", b""], [2]),
            oc.Vocabulary([b"a", b"bc", b""], [2], size=4),
            oc.Vocabulary([b"a", b"bc", b""], [2], special_ids=[0]),
            oc.Vocabulary([b"a", b"bc", b""], [2, 0]),
        ]

    assert len({vocabulary.digest for vocabulary in variants()}) == 5
    assert pickle.loads(pickle.dumps(variants())) == variants()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"tokens": ["a"]}, TypeError, r"tokens\[0\] must be bytes"),
        ({"tokens": {b"a": 0}}, TypeError, "in order"),
        ({"tokens": []}, ValueError, "not 0"),
        ({"size": 1}, ValueError, "there are 2 tokens"),
        ({"size": 2**40}, ValueError, "holds 1 to"),
        ({"size": 2.0}, TypeError, "size must be an integer"),
        ({"eos_ids": []}, ValueError, "no output could ever end"),
        ({"eos_ids": [2]}, ValueError, "eos_ids holds 2"),
        ({"eos_ids": None}, TypeError, "not NoneType"),
        ({"special_ids": [-1]}, ValueError, "special_ids holds -1"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        oc.Vocabulary(**{"tokens": [b"a", b""], "eos_ids": [1], **change})
