from typing import Any

RULES: dict[str, Any]
