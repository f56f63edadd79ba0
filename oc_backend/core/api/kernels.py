"""Chooses what masks logits on a device: the Triton kernels, once they have matched plain torch there.

The check runs once for each device, dtype and width. It waits for the device, so a server asks at its start.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from oc_backend.core.api import torch_masks
from oc_backend.core.api.compact.masks import MOST_FLIPS
from oc_backend.core.api.compact.sender import Sender
from oc_backend.core.api.compact.store import Store
from oc_backend.core.api.torch_masks import on_device

Form: TypeAlias = Literal["dense", "compact"]

_LOGGER = logging.getLogger("oc_backend")
_ROWS = 8
_chosen: dict[tuple[torch.device, torch.dtype, int, Form], ModuleType] = {}


def has_triton(device: object) -> bool:
    """An engine's device may be a name, or not torch's at all."""
    return str(device).startswith("cuda") and find_spec("triton") is not None


def choose(
    device: torch.device, dtype: torch.dtype, width: int, form: Form, logger: logging.Logger = _LOGGER
) -> ModuleType:
    """`torch_masks`, or the Triton module with the same functions."""
    key = device, dtype, width, form
    if key not in _chosen:
        if device.type == "cuda" and torch.cuda.is_current_stream_capturing():  # A check would end the capture.
            return torch_masks
        _chosen[key] = _checked(*key, logger) if has_triton(device) else torch_masks
    return _chosen[key]


def _checked(device: torch.device, dtype: torch.dtype, width: int, form: Form, logger: logging.Logger) -> ModuleType:
    case = f"{form} masks on {width} logits of {dtype} on {device}"
    try:
        kernels = import_module("oc_backend.triton_kernels.bitmask")
        problem = None if _agrees(kernels, device, dtype, width, form) else "its logits differ from plain torch's"
    except Exception as error:  # Triton may fail in its import, its compiler, ptxas, the C compiler or the driver.
        problem = f"{type(error).__name__}: {error}"
    if problem is None:
        logger.info("The oc kernel matches plain torch for %s", case)
        return kernels
    logger.warning("The oc kernel failed its check for %s, so plain torch applies them: %s", case, problem)
    return torch_masks


def _agrees(kernels: ModuleType, device: torch.device, dtype: torch.dtype, width: int, form: Form) -> bool:
    """Engines pad their logits or do not, and Triton compiles for each, so both are tried. Padding must not change."""
    random = np.random.default_rng(0)
    bits = torch.int16 if dtype.itemsize == 2 else torch.int32
    calls = list((_dense_calls if form == "dense" else _compact_calls)(_sample_masks(width, random), device))
    for padded in (width, width + 64 - width % 64):
        given = torch.from_numpy(random.standard_normal((_ROWS, padded), np.float32)).to(device, dtype)
        for call in calls:
            ours, plain = given.clone(), given.clone()
            call(kernels, ours[:, :width])
            call(torch_masks, plain[:, :width])
            if not torch.equal(ours.view(bits), plain.view(bits)):
                return False
    return True


def _sample_masks(width: int, random: np.random.Generator) -> Any:
    """Rows that are even, near that one, nearly empty, nearly full, full, made of runs, sparse and dense."""
    columns = (width + 31) // 32 * 32
    even, few = random.random(columns) < 0.5, np.zeros(columns, bool)
    few[[0, 31, width - 1, *random.integers(width, size=MOST_FLIPS - 3)]] = True
    runs, sparse = np.arange(columns) // 1500 % 2 == 0, random.random(columns) < 0.01
    rows = [even, even ^ few, few, ~few, few | ~few, runs, sparse, ~sparse]
    return np.packbits(rows, axis=1, bitorder="little").view(np.int32)


def _dense_calls(bitmask: Any, device: torch.device) -> Iterator[Callable[[ModuleType, torch.Tensor], None]]:
    def call(kernels: ModuleType, logits: torch.Tensor, rows: list[int] | None, repeats: bool) -> None:
        pairs = [rows and on_device(each, device) for each in (rows, range(_ROWS))]
        kernels.apply_dense(logits, on_device(bitmask, device), *pairs, _ROWS, repeats)

    yield partial(call, rows=None, repeats=False)
    yield partial(call, rows=[7, 6, -1, 4, 3, 2, 1, 0], repeats=False)
    yield partial(call, rows=[1, 2, 3, 4, 5, 1, 2, 2], repeats=True)


def _compact_calls(bitmask: Any, device: torch.device) -> Iterator[Callable[[ModuleType, torch.Tensor], None]]:
    sender, store = Sender(32 * bitmask.shape[1], budget=4 * bitmask[0].nbytes), Store()  # Some rows find no slot.
    sender.begin(_ROWS // 2, 2)
    sender.put(0, bitmask)
    masks = sender.finish()
    store.receive(masks)

    def call(kernels: ModuleType, logits: torch.Tensor, places: list[int] | None, bounds: list[int] | None) -> None:
        count, work = store.work(masks, places)
        tensors = on_device(store.rows, device), on_device(work, device)
        kernels.apply_compact(logits, *tensors, count, bounds and on_device(bounds, device))

    yield partial(call, places=None, bounds=None)
    yield partial(call, places=[4, 0, 2, 3], bounds=[0, 2, 3, 5, 6, 8])
