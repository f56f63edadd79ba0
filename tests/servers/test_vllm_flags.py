"""Our flag through vLLM's own parser, and the seams of the tested release."""

import json

import pytest

from oc_backend.hosts.vllm import register
from oc_backend.hosts.vllm.features import PLUGIN

FLAG, LONG = "--guided-decoding-backend", "--structured-outputs-config"


def parse(*words):
    register()
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser()
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="command"))
    return parser.parse_args(["serve", "model", *words])


@pytest.fixture(autouse=True)
def without_a_device(monkeypatch):
    from vllm.config import DeviceConfig

    monkeypatch.setattr(DeviceConfig, "__post_init__", lambda _: None)


def test_the_tested_release_has_every_seam():
    assert (PLUGIN.version, PLUGIN.problem, PLUGIN.fallbacks) == (PLUGIN.tested, None, {})


def test_every_spelling_gives_the_same_arguments(tmp_path):
    (tmp_path / "server.yaml").write_text("guided-decoding-backend: oc")
    compact = [f"{LONG}.disable_any_whitespace", "true"]
    expected = vars(parse(f"{LONG}.backend", "oc", *compact))
    assert expected["structured_outputs_config"].backend == "oc"
    for words in [
        [FLAG, "oc", *compact],
        [*compact, "--guided_decoding_backend=oc"],
        [LONG, json.dumps({"disable_any_whitespace": True}), FLAG, "oc"],
        ["--config", str(tmp_path / "server.yaml"), *compact],
    ]:
        assert vars(parse(*words)) == expected


def test_the_api_server_sees_the_engines_reasoning_parser():
    args = parse(FLAG, "oc", "--reasoning-parser", "qwen3")
    from vllm.engine.arg_utils import AsyncEngineArgs

    assert AsyncEngineArgs.from_cli_args(args).create_structured_outputs_config() is args.structured_outputs_config
    assert args.structured_outputs_config.reasoning_parser == "qwen3"


def test_two_backends_are_refused(capsys):
    with pytest.raises(SystemExit):
        parse(FLAG, "oc", f"{LONG}.backend", "xgrammar")
    assert f"{FLAG} is oc, but {LONG} has xgrammar" in capsys.readouterr().err


def test_the_rust_front_end_is_not_told_our_name():
    args = parse(FLAG, "oc")
    from vllm.v1.utils import rust_frontend_args

    assert '"oc"' not in json.dumps(rust_frontend_args(args, None))
    assert args.structured_outputs_config.backend == "oc"
