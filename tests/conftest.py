import pytest

import oc_backend as oc


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="multiply the cases of each property test")
    parser.addoption("--engine", choices=["vllm", "sglang"], default="vllm", help="for tests/servers")


@pytest.fixture
def seeds(request):
    """`seeds(n)` is a range of n seeds, or more with --rounds."""
    return lambda count: range(count * request.config.getoption("--rounds"))


@pytest.fixture(scope="session")
def byte_vocabulary():
    """Id i is the byte i, and 256 is the end."""
    return oc.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_ids=[256])


@pytest.fixture
def compiler(byte_vocabulary):
    return oc.Compiler(byte_vocabulary)
