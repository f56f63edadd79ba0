"""Reads the bytes of every id from a tokenizer.

Transformers, vLLM and SGLang wrap a few libraries in many ways. So we look through the wrappers for a library that we
know, take its table, add the tokens that the wrappers declare, and check the result against the outermost `decode`,
which is what will write the output. Libraries are told by their methods, and none is imported.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from oc_backend.vocabulary import pieces
from oc_backend.vocabulary.pieces import unmappable

# Where wrappers keep the tokenizer that they wrap.
INNER = ("_tokenizer", "tokenizer", "instruct_tokenizer", "sp_model", "sp", "_model", "model")
MOST_LAYERS = 8
SAMPLED_IDS = 500
SAMPLE_BYTES = [bytes([byte]) for byte in " é\n€\t😀  x".encode()]


class Table(NamedTuple):
    tokens: list[bytes]
    special_ids: set[int]


def read_table(tokenizer: Any) -> Table:
    *wrappers, innermost = _layers(tokenizer)
    reader = _reader(innermost)
    if reader is not None and not wrappers:
        return reader(innermost)
    if reader is None and not hasattr(tokenizer, "convert_ids_to_tokens"):
        raise unmappable(
            f"{type(tokenizer).__name__} is not a Hugging Face, tiktoken, SentencePiece or Mistral tokenizer"
        )
    for table in [reader(innermost)] if reader else _tables_from_pieces(tokenizer):
        added = _add_declared(table, tokenizer, known=reader is _from_tokenizers)
        if _decodes_alike(tokenizer, table.tokens, table.special_ids | added):
            return table
    raise unmappable(f"{type(tokenizer).__name__}.decode does not simply join the tokens' bytes")


def read_eos_ids(tokenizer: Any) -> list[int]:
    """The ids that the tokenizer itself says end a text, if any. A model's generation config may name more."""
    more = sorted(getattr(tokenizer, "additional_stop_token_ids", None) or ())
    for layer in _layers(tokenizer):
        for name in ("eos_token_id", "eos_id", "eot_token"):
            with suppress(KeyError):  # tiktoken's way to say that it has none
                found = getattr(layer, name, None)
                found = found() if callable(found) else found
                if found is not None and found >= 0:
                    return [found, *more]
    return more


def _layers(tokenizer: Any) -> list[Any]:
    """The tokenizer and those inside it, down to the first that we can read."""
    layers = [tokenizer]
    while _reader(layers[-1]) is None and len(layers) < MOST_LAYERS:
        inside = (getattr(layers[-1], name, None) for name in INNER)
        inner = next((each for each in inside if hasattr(each, "decode") and not isinstance(each, bytes)), None)
        if inner is None:
            break
        layers.append(inner)
    return layers


def _reader(tokenizer: Any) -> Callable[[Any], Table] | None:
    if type(tokenizer).__module__.partition(".")[0] == "tokenizers" and hasattr(tokenizer, "id_to_token"):
        return _from_tokenizers
    if hasattr(tokenizer, "decode_single_token_bytes"):
        return _from_tiktoken
    if hasattr(tokenizer, "id_to_byte_piece"):
        return _from_tekken
    if hasattr(tokenizer, "get_piece_size"):
        return _from_sentencepiece
    return None


def _from_tokenizers(tokenizer: Any) -> Table:
    try:
        decoder = tokenizer.decoder and json.loads(tokenizer.decoder.__getstate__())
    except Exception as error:  # The library raises nothing more exact.
        raise unmappable("its decoder is custom code") from error
    added = tokenizer.get_added_tokens_decoder()
    names = list(map(tokenizer.id_to_token, range(tokenizer.get_vocab_size(with_added_tokens=False))))
    last = max(tokenizer.get_vocab().values() if None in names else added, default=-1)  # Ids may have gaps.
    names += map(tokenizer.id_to_token, range(len(names), last + 1))
    tokens = pieces.through_decoder([name or "" for name in names], decoder)
    special_ids = {token for token, declared in added.items() if declared.special}
    for token in special_ids:
        tokens[token] = added[token].content.encode()
    return Table(tokens, special_ids)


def _from_tiktoken(encoding: Any) -> Table:
    tokens = []
    for token in range(encoding.n_vocab):
        try:
            tokens.append(encoding.decode_single_token_bytes(token))
        except KeyError:
            tokens.append(b"")
    return Table(tokens, set(filter(encoding.is_special_token, range(encoding.n_vocab))))


def _from_tekken(tekken: Any) -> Table:
    special_ids = range(tekken.num_special_tokens)
    tokens = [tekken.id_to_piece(token).encode() for token in special_ids]
    tokens += map(tekken.id_to_byte_piece, range(len(special_ids), tekken.n_words))
    return Table(tokens, set(special_ids))


def _from_sentencepiece(model: Any) -> Table:
    ids = list(range(model.get_piece_size()))
    names = model.id_to_piece(ids)
    tokens = [name.encode() for name in pieces.with_spaces(names)]
    special_ids = {token for token, control in enumerate(model.is_control(ids)) if control} | {model.unk_id()}
    for token, name in enumerate(names):
        if token in special_ids:
            tokens[token] = name.encode()
        elif name in pieces.BYTE_PIECES and model.is_byte(token):
            tokens[token] = pieces.BYTE_PIECES[name]
    return Table(tokens, special_ids)


def _tables_from_pieces(tokenizer: Any) -> Iterator[Table]:
    """What a tokenizer that shows nothing but its pieces could mean by them. Its `decode` then settles which."""
    by_id = {token: name for name, token in tokenizer.get_vocab().items()}
    names = [by_id.get(token, "") for token in range(max(by_id, default=-1) + 1)]
    if not all(isinstance(name, str) for name in names):
        yield Table([name.encode() if isinstance(name, str) else name for name in names], set())
        return
    one_a_byte = [name.encode("latin-1" if len(name) == 1 and name <= "\xff" else "utf-8") for name in names]
    for tokens in (pieces.byte_level(names), one_a_byte):
        if set(tokens).issuperset(SAMPLE_BYTES):
            yield Table(tokens, set())
    yield Table(pieces.byte_fallback(pieces.with_spaces(names)), set())
    yield Table(pieces.byte_fallback(names), set())


def _add_declared(table: Table, wrapper: Any, known: bool) -> set[int]:
    """Enters the wrapper's added and special tokens, and returns the added ids. Their bytes may be `known` already."""
    added = getattr(wrapper, "added_tokens_decoder", None)
    added = added if isinstance(added, dict) and not known else {}
    table.tokens.extend([b""] * (max(added, default=-1) + 1 - len(table.tokens)))
    for token, declared in added.items():
        table.tokens[token] = str(getattr(declared, "content", declared)).encode()
        if getattr(declared, "special", False):
            table.special_ids.add(token)
    table.special_ids.update(token for token in getattr(wrapper, "all_special_ids", ()) if token is not None)
    return set(added)


def _decodes_alike(tokenizer: Any, tokens: list[bytes], skipped: set[int]) -> bool:
    """Whether a spread of words, and a text spelled byte by byte, decode to what the table says.

    The sample holds no punctuation, since Transformers can be set to tidy the spaces around it.
    """
    singles = {text: token for token, text in enumerate(tokens) if len(text) == 1 and token not in skipped}
    spread = (token for token in range(0, len(tokens), len(tokens) // SAMPLED_IDS + 1) if token not in skipped)
    sample = [token for token in spread if _is_word(tokens[token])]
    if singles.keys() >= set(SAMPLE_BYTES):
        sample += [singles[byte] for byte in SAMPLE_BYTES]
    text = b"".join(tokens[token] for token in sample).decode()
    # Asked to keep special tokens, Mistral's SentencePiece tokenizers return pieces instead of text.
    option = "skip_special_tokens"
    options = {option: True} if option in inspect.signature(tokenizer.decode).parameters else {}
    return bool(sample) and bool(tokenizer.decode(sample, **options).strip(" ") == text.strip(" "))


def _is_word(token: bytes) -> bool:
    text = token.decode(errors="replace").removeprefix(" ")
    return text.isalnum() or text.startswith(pieces.SPACE)
