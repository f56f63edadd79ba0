"""Rewrites the docs' tables of keywords, formats, rules and limits from the code. A test checks that they are fresh."""

from __future__ import annotations

import re
from pathlib import Path

from oc_backend.cli.capabilities import tables


def refreshed(page: str) -> str:
    for name, rows in tables().items():
        lines = [list(rows[0]), ["---"] * len(rows[0])]
        for first, *rest in (row.values() for row in rows):
            lines.append(
                [f"`{first}`", *(f"{cell:,}" if name == "limits" and type(cell) is int else str(cell) for cell in rest)]
            )
        text = "".join(f"| {' | '.join(line)} |\n" for line in lines).replace("\\", "\\\\")
        page = re.sub(rf"(?s)(?<=<!-- table of {name} -->\n).*?(?=<!-- end -->)", text, page)
    return page


if __name__ == "__main__":
    for path in (Path(__file__).resolve().parent.parent / "docs").glob("*.md"):
        path.write_text(refreshed(path.read_text()))
