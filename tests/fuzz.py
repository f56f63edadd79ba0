"""Fuzzes one parser with atheris: `make fuzz ARGS="regex -max_total_time=600"`.

Whatever the input, a compile ends in a constraint or a ConstraintError, and a constraint never runs into a dead end.
Texts are mutated as bytes. Documents are mutated as trees, so that they stay JSON and reach past its parser.
"""

import copy
import json
import random
import sys
import tempfile
import tomllib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["oc_backend"]):
    import oc_backend as oc
    from oc_backend.frontends import ebnf, structural_tag  # noqa: F401
    from oc_backend.frontends.json_schema.emit.markup import STYLES
    from oc_backend.frontends.json_schema.read.keywords import ASSERTIONS
    from oc_backend.frontends.structural_tag.formats import _FORMATS

ROOT = Path(__file__).resolve().parent.parent
CASES = [json.loads(line) for path in ROOT.glob("tests/data/*.jsonl") for line in path.open()]
CASES += [case for path in ROOT.glob("benchmarks/corpus/*.toml") for case in tomllib.loads(path.read_text()).values()]
SCHEMAS = [
    json.loads(spec) if isinstance(spec := case["spec"], str) else spec
    for case in CASES
    if case["kind"] == "json_schema"
]
TAG = {"type": "tag", "begin": "<f>", "content": {"type": "json_schema", "json_schema": SCHEMAS[0]}, "end": "</f>"}
FORMATS = [
    {"type": "triggered_tags", "triggers": ["<f"], "tags": [TAG], "excludes": ["x"]},
    {"type": "tags_with_separator", "separator": ",", "tags": [TAG], "at_least_one": True},
    {"type": "repeat", "min": 1, "max": 30, "content": {"type": "or", "elements": [{"type": "any_text"}, TAG]}},
    {"type": "token_dispatch", "rules": [[1, {"type": "any_tokens", "max_tokens": 2}]]},
    {"type": "dispatch", "rules": [["a", {"type": "regex", "pattern": "b+"}]]},
    *(
        {"type": "json_schema", "json_schema": schema, "style": style}
        for style, schema in zip(STYLES, SCHEMAS[::-1], strict=False)
    ),
]
SEEDS = {
    "regex": [case["spec"] for case in CASES if case["kind"] == "regex"]
    + [r"(?i)(?P<n>\p{L}\b)(?=a)(?!b)[^\d-z]{2,}?"],
    "grammar": [case["spec"] for case in CASES if case["kind"] == "grammar"],
    "schema": SCHEMAS,
    "tag": [{"type": "structural_tag", "format": each} for each in FORMATS],
    "extensions": [[case["spec"], case["extensions"], case.get("imports")] for case in CASES if "extensions" in case],
}
WORDS = [*ASSERTIONS, *STYLES, *_FORMATS, *{name for _, names in _FORMATS.values() for name in names}]
WORDS += [
    "$id",
    "id",
    "$anchor",
    "$dynamicAnchor",
    "$schema",
    "$defs",
    "x-oc",
    "#",
    "#/a",
    "http://[",
    "",
    "\ud800",
    "\0",
]
WORDS += [
    "http://json-schema.org/draft-04/schema#",
    "integer",
    "object",
    "array",
    "string",
    "date",
    "^a+$",
    "$.a[*]",
    "a",
    "b",
]
WORDS += ["equal", "notEqual", "memberOf", "notMemberOf", "propertyOrder", "capture", "import"]
ATOMS = [None, True, False, 0, 1, 2, -1, 0.5, 1e308, 5e-324, 10**30, 10**400, 2**31, [], {}, [{}], ["a", "b"]]
LIMITS = oc.Limits(compile_work=30_000, automaton_states=1_000, cache_bytes=0, table_bytes=1 << 24)
VOCABULARY = oc.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>", b'","', b'":', b"1,"], eos_ids=[256])
COMPILER = oc.Compiler(VOCABULARY, limits=LIMITS)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def mutate_tree(data, most, seed):
    rng = random.Random(seed)
    document = json.loads(data) if data[:1] in (b"[", b"{") else copy.deepcopy(rng.choice(SEEDS[TARGET]))
    for _ in range(rng.randint(1, 3)):
        places = list(containers(document))
        place, donor = rng.choice(places), rng.choice(SEEDS[TARGET] + SCHEMAS)
        new = copy.deepcopy(rng.choice(rng.choice([WORDS, ATOMS, places, list(containers(donor)) or ATOMS])))
        keys = list(place) if isinstance(place, dict) else range(len(place))
        if keys and rng.random() < 0.5:
            place.pop(rng.choice(keys)) if rng.random() < 0.3 else place.__setitem__(rng.choice(keys), new)
        else:
            place.append(new) if isinstance(place, list) else place.__setitem__(rng.choice(WORDS), new)
    mutated = json.dumps(document).encode()
    return mutated if len(mutated) <= most else data


def compiled(data):
    text = data.decode(errors="replace")
    if TARGET == "extensions":
        return COMPILER.json_schema(*map(json.dumps, json.loads(text or "[true]")[:3] or [True]))
    return COMPILER.compile({"schema": "json_schema", "tag": "structural_tag"}.get(TARGET, TARGET), text)


def run(data):
    try:
        constraint = compiled(data)
    except oc.ConstraintError as error:
        assert str(error).isprintable()
        return
    rng, guide = random.Random(data), constraint.guide()
    for _ in range(30):
        allowed = guide.allowed_tokens().tolist()
        if guide.error:
            assert isinstance(guide.error, oc.LimitError) or TARGET in ("tag", "grammar") and b"oken" in data, (
                guide.error
            )
            return
        assert guide.advance(rng.choice(allowed)) or guide.error
    assert constraint.report().tier == constraint.tier


if __name__ == "__main__":
    TARGET = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        for index, seed in enumerate(SEEDS[TARGET]):
            Path(folder, str(index)).write_bytes((seed if isinstance(seed, str) else json.dumps(seed)).encode())
        trees = {} if TARGET in ("regex", "grammar") else {"custom_mutator": mutate_tree}
        atheris.Setup([sys.argv[0], folder, "-max_len=3000", "-timeout=20", *sys.argv[2:]], run, **trees)
        atheris.Fuzz()
