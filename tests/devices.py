"""The ways in which logits get masked, and an oracle for them. Nothing here compiles a constraint."""

import importlib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch

import oc_backend as oc
from oc_backend.core.api import kernels, torch_masks

ROOT = Path(__file__).parents[1]
DTYPES = [torch.float16, torch.bfloat16, torch.float32]


class Way(NamedTuple):
    device: str
    is_host: bool  # compiled code on the CPU; the other ways on the CPU take a device's path


def triton_module(monkeypatch, interpreted):
    triton = pytest.importorskip("triton")
    monkeypatch.setattr(oc, "__path__", [*oc.__path__, str(ROOT)])  # The checkout may be built but not installed.
    module = importlib.import_module("oc_backend.triton_kernels.bitmask")
    if interpreted:
        from triton.runtime.interpreter import InterpretedFunction

        for name, kernel in list(vars(module).items()):
            if isinstance(kernel, triton.JITFunction):
                monkeypatch.setattr(module, name, InterpretedFunction(kernel.fn))
    return module


@pytest.fixture(params=["host", "torch", "interpreter", "gpu-torch", "gpu-triton"])
def way(request, monkeypatch):
    """It skips the kernel's own check, whose falling back would hide a fault."""
    name = request.param
    if name.startswith("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    uses_triton = name in ("interpreter", "gpu-triton")
    module = triton_module(monkeypatch, name == "interpreter") if uses_triton else torch_masks
    monkeypatch.setattr(kernels, "choose", lambda *_: module)
    return Way("cuda" if name.startswith("gpu") else "cpu", name == "host")


@contextmanager
def moved(logits, device):
    """A view like this one on the device. All of its storage goes there and back, so that a stray write shows."""
    whole = torch.empty(0, dtype=logits.dtype).set_(logits.untyped_storage())
    copy = whole.to(device, copy=True)
    yield copy.as_strided(logits.shape, logits.stride(), logits.storage_offset())
    whole.copy_(copy)


def random_masks(words):
    """Rows that are empty, full, sparse, nearly full, even, and made of runs."""
    random = np.random.default_rng(words)
    bits = random.random((6, words * 32)) < np.array([0, 1, 0.003, 0.997, 0.5, 0])[:, None]
    bits[5] = np.repeat(random.random(words) < 0.5, 1500)[: words * 32]
    return np.packbits(bits, axis=1, bitorder="little").view(np.int32)


def random_logits(rows, width, dtype=torch.float32):
    logits = torch.randn(rows, width, generator=torch.Generator().manual_seed(width)).to(dtype)
    logits[:, ::7] = torch.nan
    logits[:, 3::11] = torch.inf
    return logits


def expected(logits, bitmask, pairs):
    column = torch.arange(logits.shape[1])
    padded = torch.nn.functional.pad(torch.tensor(np.array(bitmask)), (0, logits.shape[1]))
    allowed = (padded[:, column // 32] >> (column % 32)) & 1 == 1
    result = logits.clone()
    for row, mask_row in pairs:
        result[row].masked_fill_(~allowed[mask_row], -torch.inf)
    return result


def assert_same(actual, wanted):
    """Bit for bit."""
    bits = torch.int16 if wanted.element_size() == 2 else torch.int32
    assert actual.dtype == wanted.dtype and torch.equal(actual.view(bits), wanted.view(bits))
