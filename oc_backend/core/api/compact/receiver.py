"""A worker's end of the compact masks: keeps the base rows on its device, and masks logits wherever they are."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from oc_backend.core.api import kernels
from oc_backend.core.api.compact.masks import Masks
from oc_backend.core.api.compact.store import Store
from oc_backend.core.api.logits import check_logits
from oc_backend.core.api.torch_masks import on_device


class Receiver:
    """One thread at a time uses it. `store.receive` takes each step's masks, before they are applied."""

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self.store = Store()
        self._logger = logger or logging.getLogger("oc_backend")
        self._bases: torch.Tensor | None = None  # the device's copy of `store.rows`, but for `store.changed`
        self._stream: Any = None  # the last one that used them

    def check(self, device: Any, dtypes: Iterable[torch.dtype], width: int) -> None:
        """Compile and check the kernel now, so that no request waits for that."""
        if kernels.has_triton(device):
            device = torch.empty(0, device=device).device  # with its index, as the logits will name it
            for dtype in dtypes:
                kernels.choose(device, dtype, width, "compact", self._logger)

    def apply(
        self,
        logits: torch.Tensor,
        masks: Masks,
        places: Sequence[int] | None = None,
        bounds: torch.Tensor | None = None,
    ) -> None:
        """Mask the logits in place. `store.pyx` says what `places` and `bounds` are. Other rows are not touched."""
        if logits.is_cpu:
            self.store.mask(logits, masks, places, None if bounds is None else bounds.tolist())
        else:
            self.apply_on_device(logits, masks, places, bounds)

    def apply_on_device(
        self, logits: torch.Tensor, masks: Masks, places: Sequence[int] | None, bounds: torch.Tensor | None
    ) -> None:
        """One small copy and one launch, unless the step has brought new bases. It never waits for the device."""
        check_logits(logits)
        count, work = self.store.work(masks, places)
        if count and logits.numel():
            device = logits.device
            chosen = kernels.choose(device, logits.dtype, logits.shape[1], "compact", self._logger)
            chosen.apply_compact(logits, self._bases_on(device), on_device(work, device), count, bounds)

    def _bases_on(self, device: torch.device) -> torch.Tensor:
        if device.type == "cuda":
            last, self._stream = self._stream, torch.cuda.current_stream(device)
            if last is not None and last.cuda_stream != self._stream.cuda_stream:
                self._stream.wait_stream(last)  # A slot is not read before it is written, nor written while it is read.
        rows, changed = self.store.rows, self.store.changed
        if self._bases is None or self._bases.device != device or self._bases.shape != rows.shape:
            with torch.inference_mode(False):  # Engines call from inside and outside that mode.
                self._bases = on_device(rows, device)
        elif changed:
            slots = list(changed)
            self._bases.index_copy_(0, on_device(slots, device).long(), on_device(rows[slots], device))
        changed.clear()
        return self._bases
