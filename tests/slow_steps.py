"""Searches for slow steps on the Llama 3 vocabulary: `make fuzz-steps ARGS="--minutes 30"`.

It draws grammars, counted and nested patterns and unique composite values, and walks each at random. A step is a mask
and an advance, in CPU time, cold. It prints each new worst, and each that passes the bound and so fails the search.
A virtual machine can take microseconds to give a process a fresh page, so it prints the step's page faults too.
"""

import argparse
import json
import random
import sys
from collections import Counter
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from time import monotonic, thread_time

import numpy as np

import oc_backend as oc

sys.path.append(str(Path(__file__).resolve().parent.parent))
from benchmarks import tokens  # noqa: E402

MOST_MS = 50
SETS = ["[a-z]", "[a-z ]", r"[^\n]", "[^*]", "[A-Za-z0-9_]", "[0-9]", "[ ,.]", "[^ ]", "[aeiou]"]
LITERALS = ["*", "(", ")", " ", ",", "e", "the", "-", "==", "\n"]


def count(rng):
    least = rng.choice([0, 1, 1, 2, 5, 20])
    return rng.choice(["", "?", "*", "+", f"{{{least},{least + rng.choice([0, 3, 20, 200])}}}"])


def pattern(rng, depth=3):
    if not depth or rng.random() < 0.25:
        return rng.choice(SETS) + count(rng)
    parts = [pattern(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return f"({rng.choice(['', '', '|']).join(parts)}){count(rng)}"


def regex(rng):
    return "regex", pattern(rng)


def string(rng):
    text = rng.choice(["^", ""]) + pattern(rng, 2) + rng.choice(["$", ""])
    bounds = rng.choice([{}, {"maxLength": rng.choice([10, 80, 3000])}, {"minLength": 30}])
    return "json_schema", {"type": "string", "pattern": text, **bounds}


def grammar(rng):
    names = ["root", "a", "b", "c"][: rng.randint(1, 4)]

    def item():
        return rng.choice([rng.choice(names), rng.choice(SETS), json.dumps(rng.choice(LITERALS))]) + count(rng)

    def body():
        return " | ".join(" ".join(item() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 4)))

    return "grammar", "\n".join(f"{name} ::= {body()}" for name in names)


def value(rng, depth):
    if not depth:
        halves = {"type": "number", "minimum": 0, "maximum": 1, "multipleOf": 0.5}
        return rng.choice([{"const": 1}, {"const": 1}, {"enum": ["a", "b"]}, {"type": "boolean"}, halves])
    if rng.random() < 0.4:
        size = rng.randint(1, 5)
        return {"type": "array", "items": value(rng, depth - 1), "minItems": rng.choice([0, size]), "maxItems": size}
    properties = {f"k{i}": value(rng, rng.randrange(depth)) for i in range(rng.randint(1, 12))}
    required = [key for key in properties if rng.random() < 0.85]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def unique(rng):
    settings = {"property_order": rng.choice(["flexible", "any"])}
    return "json_schema", {"type": "array", "items": value(rng, 2), "uniqueItems": True, "x-oc": settings}


def walk(guide, bitmask, rng):
    """The slowest step's milliseconds and page faults. Low ids are common tokens, and keep a walk in the usual ways."""
    worst = (0.0, 0)
    for _ in range(150):
        faults = getrusage(RUSAGE_SELF).ru_minflt
        started = thread_time()
        guide.fill_bitmask(bitmask, 0)
        spent = thread_time() - started
        words = np.flatnonzero(bitmask[0])
        word = int(words[int(len(words) * rng.random() ** 3)])
        token = 32 * word + rng.choice([bit for bit in range(32) if int(bitmask[0, word]) >> bit & 1])
        started = thread_time()
        taken = guide.advance(token)
        spent += thread_time() - started
        worst = max(worst, (spent * 1000, getrusage(RUSAGE_SELF).ru_minflt - faults))
        assert taken or guide.error is not None
        if guide.error is not None or guide.is_finished():
            break
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    settings = parser.parse_args()
    compiler = oc.Compiler(tokens.vocabulary())
    bitmask = oc.allocate_bitmask(1, compiler.vocabulary.size)
    end, worst, outcomes, seed = monotonic() + 60 * settings.minutes, 0.0, Counter(), settings.seed
    while monotonic() < end:
        rng, seed = random.Random(seed), seed + 1
        make = rng.choice([regex, string, grammar, unique])
        kind, spec = make(rng)
        try:
            guide = compiler.compile(kind, spec).guide()
        except oc.ConstraintError:
            outcomes[make.__name__, "refused"] += 1
            continue
        slowest, faults = walk(guide, bitmask, rng)
        outcomes[make.__name__, "stopped by a limit" if guide.error else "walked"] += 1
        outcomes[make.__name__, "over the bound"] += slowest > MOST_MS
        if slowest > min(worst, MOST_MS):
            worst = max(worst, slowest)
            print(
                f"{slowest:.1f} ms, {faults} page faults, seed {seed - 1}, {guide.error}: {json.dumps(spec)[:400]}",
                flush=True,
            )
    print(f"worst step {worst:.1f} ms;", ", ".join(f"{' '.join(key)} {n}" for key, n in sorted((+outcomes).items())))
    return worst > MOST_MS


if __name__ == "__main__":
    sys.exit(main())
