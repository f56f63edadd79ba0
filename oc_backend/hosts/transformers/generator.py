"""Generates parsed values from a Transformers model."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from oc_backend.compiling.compiler import Compiler
from oc_backend.errors import TruncatedError
from oc_backend.frontends.json_schema.options import SERVED
from oc_backend.hosts.transformers.drafts import Candidates, can_verify, with_candidates
from oc_backend.hosts.transformers.processor import LogitsProcessor
from oc_backend.vocabulary import Vocabulary


@dataclass(frozen=True)
class Runtime:
    """A model and its tokenizer, with the compiler that all of their generators share."""

    model: Any
    tokenizer: Any
    vocabulary: Vocabulary
    compiler: Compiler


def from_transformers(model: Any, tokenizer: Any, **settings: Any) -> Runtime:
    """`settings` go to the `Compiler`. As in the servers, objects are closed and schemas narrowed by default."""
    configured = model.generation_config.eos_token_id
    stops = [*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id]
    size = model.config.get_text_config(decoder=True).vocab_size
    vocabulary = Vocabulary.from_tokenizer(tokenizer, size, [token for token in stops if token is not None])
    return Runtime(model, tokenizer, vocabulary, Compiler(vocabulary, **{**SERVED, **settings}))


class Answer(NamedTuple):
    """What a `Generator` with `finish=True` returns. A value that was `hurried` is valid, but may be cut short."""

    value: Any
    hurried: bool


class _Output(NamedTuple):
    text: str
    is_complete: bool  # it has ended, or could only end now
    hurried: bool


class Generator:
    """Call it with a prompt or a chat for one value, or with a list of them for a list of values.

    With `finish`, here or in the schema, every output ends validly within `max_new_tokens`, and comes in an `Answer`.
    """

    def __init__(
        self,
        runtime: Runtime,
        schema: Any,
        extensions: Any = None,
        imports: Any = None,
        *,
        finish: bool = False,
        **options: Any,
    ) -> None:
        self.runtime = runtime
        self.constraint = runtime.compiler.json_schema(schema, extensions, imports, **options)
        self.finish = finish or self.constraint.finish
        self._parse: Any = json.loads
        if not isinstance(schema, str | bytes | dict | bool):
            from pydantic import TypeAdapter

            self._parse = (schema if isinstance(schema, TypeAdapter) else TypeAdapter(schema)).validate_json

    def __call__(self, prompts: Any, max_new_tokens: int = 512, *, drafts: int = 8, **settings: Any) -> Any:
        """`settings` go to `model.generate`. Raises `TruncatedError` if any output runs out of tokens.

        For a single prompt, each forward pass also verifies up to `drafts` guessed tokens.
        """
        if drafts < 0:
            raise ValueError(f"drafts must be 0 or more, not {drafts}")
        single = isinstance(prompts, str) or (len(prompts) > 0 and isinstance(prompts[0], dict))
        rows = [self._encode(prompt) for prompt in ([prompts] if single else prompts)]
        generated = self._generate(rows, max_new_tokens, drafts, settings) if rows else []
        outputs = [self._read(tokens, max_new_tokens) for tokens in generated]
        values = [self._value(output) if output.is_complete else None for output in outputs]
        for index, output in enumerate(outputs):
            if not output.is_complete:
                raise TruncatedError(output.text, index, values)
        return values[0] if single and len(values) == 1 else values

    def _budget(self, max_new_tokens: int) -> int | None:
        return max_new_tokens if self.finish else None

    def _value(self, output: _Output) -> Any:
        value = self._parse(output.text)
        return Answer(value, output.hurried) if self.finish else value

    def _encode(self, prompt: Any) -> list[int]:
        tokenizer = self.runtime.tokenizer
        if isinstance(prompt, str):
            return list(tokenizer(prompt)["input_ids"]) or [
                tokenizer.bos_token_id or self.runtime.vocabulary.eos_ids[0]
            ]
        return list(tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=True)["input_ids"])

    def _generate(
        self, rows: list[list[int]], max_new_tokens: int, drafts: int, settings: dict[str, Any]
    ) -> list[list[int]]:
        model, stops = self.runtime.model, list(self.runtime.vocabulary.eos_ids)
        budget, width = self._budget(max_new_tokens), max(map(len, rows))
        padded = torch.tensor([[stops[0]] * (width - len(row)) + row for row in rows], device=model.device)
        attended = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows], device=model.device)
        if drafts and len(rows) == 1 and can_verify(model, settings):
            guide = self.constraint.guide(budget=budget, context=rows[0])
            model = with_candidates(model, Candidates(guide, width, max_new_tokens, drafts))
            settings = {**settings, "prompt_lookup_num_tokens": drafts}
        processors = [*settings.pop("logits_processor", ()), LogitsProcessor(self.constraint, budget=budget)]
        settings = {"eos_token_id": stops, "pad_token_id": stops[0], **settings, "return_dict_in_generate": False}
        output = model.generate(
            padded, attention_mask=attended, max_new_tokens=max_new_tokens, logits_processor=processors, **settings
        )
        return output[:, 1 if model.config.is_encoder_decoder else width :].tolist()  # type: ignore[no-any-return]

    def _read(self, tokens: list[int], max_new_tokens: int) -> _Output:
        guide = self.constraint.guide(budget=self._budget(max_new_tokens))
        vocabulary, text = self.runtime.vocabulary, b""
        for token in tokens:
            if not guide.advance(token) or guide.is_finished():
                break
            text += vocabulary.tokens[token]
        complete = guide.is_finished() or set(guide.allowed_tokens().tolist()) == set(vocabulary.eos_ids)
        return _Output(text.decode(errors="replace"), complete and guide.error is None, guide.hurried)
