"""Generates with `LLM(...)`, by sampling and, on our backend, by beam search."""

import json
import sys
from pathlib import Path

from clients import FLAT

if __name__ == "__main__":
    from vllm import LLM, SamplingParams
    from vllm.sampling_params import BeamSearchParams, StructuredOutputsParams

    model, backend = sys.argv[1:]
    llm = LLM(
        model,
        structured_outputs_config={"backend": backend, "disable_any_whitespace": backend == "oc"},
        enforce_eager=True,
        dtype="float32",
        max_model_len=256,
        max_num_seqs=4,
        kv_cache_memory_bytes=100 << 20,
        kernel_config={"enable_jit_warmup": False},
    )
    outputs = StructuredOutputsParams(json=FLAT)
    sampling = SamplingParams(structured_outputs=outputs, max_tokens=100, temperature=0)
    texts = [llm.generate("JSON:", sampling)[0].outputs[0].text]
    if backend == "oc":
        beams = BeamSearchParams(beam_width=2, max_tokens=40, structured_outputs=StructuredOutputsParams(json=FLAT))
        found = llm.beam_search([{"prompt": "JSON:"}], beams)[0].sequences
        texts += [beam.text.removeprefix("JSON:") for beam in found]
    Path("answers.json").write_text(json.dumps(texts))
