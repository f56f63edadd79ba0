"""What only SGLang has: its wrapper for reasoning, and its own JSON options."""

from clients import FLAT, STORY, parsed

EOS, END_OF_REASONING = 2, 4


def test_reasoning_and_compact_json(start, thinking_model):
    arguments = ["--reasoning-parser", "deepseek-r1", "--constrained-json-disable-any-whitespace"]
    with start(thinking_model, *arguments, deployed=True, OC_SETTINGS='{"finish": true}') as server:
        choices = server.chat(
            schema=FLAT, logit_bias={END_OF_REASONING: 13, EOS: -100}, temperature=1, n=6, max_tokens=400
        ).choices
        for choice in choices:
            parsed(FLAT, choice)
            assert " " not in choice.message.content
        assert any(choice.message.reasoning_content for choice in choices)
        endless = {"logit_bias": {END_OF_REASONING: -100, EOS: -100}, "temperature": 1}
        for choice in server.chat("Tell a story.", STORY, n=3, max_tokens=24, **endless).choices:
            parsed(STORY, choice, "length")
            assert choice.message.reasoning_content
