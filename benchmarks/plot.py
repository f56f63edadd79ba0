"""The README's plot."""

from __future__ import annotations

from math import nan
from pathlib import Path

from matplotlib.figure import Figure


def draw(figures: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    titles = {"step mean": "Mean step (µs)", "first mask p50": "Median first mask (µs)"}
    for axes, (column, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        values = [own.get(column, nan) for own in figures.values()]  # A lazy mode has no steps.
        known = [own[column] for own in figures.values() if column in own]
        bars = axes.barh(list(figures), values, log=True, color=["#1a7f64", *["#9aa4ad"] * (len(values) - 1)])
        axes.bar_label(bars, [f"{value:,.0f}" if value >= 100 else f"{value:.1f}" for value in values], padding=3)
        axes.set(
            title=f"{title}, lower is better", xlim=(min(known) / 3, max(known) * 5), ylim=(len(values) - 0.4, -0.6)
        )
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
