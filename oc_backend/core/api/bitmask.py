"""Allocates packed masks, and applies them to logits with the kernel that suits their device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from oc_backend.core.api.logits import Masking

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any] | torch.Tensor
    Rows: TypeAlias = Sequence[int] | Array


def allocate_bitmask(rows: int, size: int) -> NDArray[np.int32]:
    """A bitmask of `rows` rows for `size` token ids, with every token allowed."""
    import numpy as np

    if rows < 0 or size < 1:
        raise ValueError(f"a bitmask needs 0 or more rows and 1 or more token ids, not {rows} and {size}")
    return np.full((rows, (size + 31) // 32), -1, dtype=np.int32)


def apply_bitmask(logits: Array, bitmask: Array, rows: Rows | None = None, mask_rows: Rows | None = None) -> None:
    """Sets to `-inf`, in place, each logit of row `rows[i]` that bitmask row `mask_rows[i]` does not allow.

    `rows` defaults to every row of `logits`, and `mask_rows` to `rows`. Columns past the bitmask's width are masked
    out. In a tensor of row numbers, `-1` skips its pair, for callers that work out their rows on the device.

    Row numbers that are on a GPU are never read back, so they cannot be checked: there, a pair that is out of range is
    skipped, and `rows` must not name a row twice.
    """
    masking = Masking(logits, bitmask, rows, mask_rows)
    if masking.on_host:
        masking.run()
    else:
        apply_on_device(masking, cast("torch.Tensor", logits), bitmask, rows, mask_rows)


def apply_on_device(
    masking: Masking, logits: torch.Tensor, bitmask: Array, rows: Rows | None, mask_rows: Rows | None
) -> None:
    from oc_backend.core.api import kernels, torch_masks  # They import torch, as the caller has.

    if masking.count and logits.shape[1]:
        given = [None if each is None else torch_masks.on_device(each, logits.device) for each in (rows, mask_rows)]
        kernels.choose(logits.device, logits.dtype, logits.shape[1], "dense").apply_dense(
            logits, torch_masks.on_device(bitmask, logits.device), *given, masking.count, masking.repeats_a_row()
        )
