from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from oc_backend.core.api.compact.masks import Masks

TASK_INTS: int

class StaleMasks(RuntimeError): ...

@final
class Store:
    @property
    def rows(self) -> NDArray[np.int32]: ...
    @property
    def changed(self) -> set[int]: ...
    def receive(self, masks: Masks) -> None: ...
    def work(self, masks: Masks, places: Sequence[int] | None = None) -> tuple[int, NDArray[np.int32]]: ...
    def mask(
        self, logits: Any, masks: Masks, places: Sequence[int] | None = None, bounds: Sequence[int] | None = None
    ) -> None: ...
    def expand(self, masks: Masks, bitmask: Any = None) -> Any: ...
