"""What the Transformers logits processor adds to each token, beside xgrammar's."""

from __future__ import annotations

from argparse import Namespace
from statistics import mean
from time import perf_counter

import torch
from xgrammar.contrib import hf

import oc_backend as oc
from benchmarks import cases, peers, tokens
from benchmarks.measuring import ratio, table


def run(settings: Namespace) -> str:
    torch.set_num_threads(1)
    ours, theirs = oc.Compiler(tokens.vocabulary()), peers.xgrammar_compiler(tokens.LLAMA)
    rows = []
    for batch in (1, 4, 32):
        times: list[list[float]] = [[], []]
        for case in cases.corpus("schemas"):
            ids = torch.tensor([[0] * 50 + tokens.encoding().encode_ordinary(case.texts[0])] * batch)
            compiled = theirs.compile_json_schema(case.spec, strict_mode=False)
            for own, processor in zip(
                times, [oc.LogitsProcessor(ours.json_schema(case.spec)), hf.LogitsProcessor(compiled)], strict=True
            ):
                for length in range(50, ids.shape[1]):
                    given, scores = ids[:, :length].contiguous(), torch.zeros((batch, tokens.LLAMA))
                    started = perf_counter()
                    processor(given, scores)
                    own.append((perf_counter() - started) * 1e6)
        rows.append([batch, mean(times[0]), mean(times[1]), ratio(mean(times[0]), [mean(times[1])])])
    return table(["rows", "oc, µs a token", "xgrammar", "ratio"], rows)
