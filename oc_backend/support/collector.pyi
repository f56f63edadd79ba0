from typing import TypeVar

_Held = TypeVar("_Held")

def hidden(held: _Held) -> _Held: ...
