"""Model-written cases: inputs from public bug reports against other backends, loose schemas, and stateful rules."""

import json

import pytest
from manual import ROOT
from reference import check_texts, on_every_machine

import oc_backend as oc

CASES = [json.loads(line) for path in sorted((ROOT / "tests" / "data").glob("*.jsonl")) for line in path.open()]


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(compiler, case):
    rules = {name: case[name] for name in ("extensions", "imports") if name in case} | case.get("options", {})
    if not case["accept"]:
        with pytest.raises(oc.UnsatisfiableError):
            compiler.compile(case["kind"], case["spec"], **rules)
        return
    constraint = compiler.compile(case["kind"], case["spec"], **rules)
    for forced in on_every_machine(constraint):
        check_texts(forced, case["accept"], case["reject"], case.get("dead", ()))
