"""The numbers behind the page's plots, as percentages of a plot's width."""

import math
from dataclasses import dataclass
from typing import Any

TICKS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def __call__(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    @property
    def ticks(self) -> list[float]:
        return [self.low + (self.high - self.low) * step / TICKS for step in range(TICKS + 1)]


def score_plot(result: dict[str, Any]) -> tuple[Axis, dict[str, dict[str, Any]]]:
    """One metric's estimates by name, and an axis from 0 that holds them all."""
    rows = {"system": result} | {name: result[name] for name in ("compared", "shuffled", "fixed") if name in result}
    values = [value for row in rows.values() for value in (row["score"], *row["interval"])]
    low, high = min(0, *values), max(0, *values)
    unit = 2 * 10 ** math.floor(math.log10((high - low) / 1.001 or 1))  # so that the ticks are round
    unit = min(unit, 0.2) if high - low <= 1 else unit
    low, high = math.floor(low / unit) * unit, math.ceil(round(high / unit, 9)) * unit
    return Axis(low, high if high > low else low + 1), rows
