"""What was measured, its verdict, and how it is printed."""

import statistics
from dataclasses import dataclass
from typing import Any, Optional, Sequence


@dataclass(frozen=True)
class Figure:
    """Repeated measurements of one thing. The median stands for them, and meets the target."""

    name: str
    unit: str
    samples: Sequence[float]
    at_least: Optional[float] = None
    at_most: Optional[float] = None
    note: str = ""
    wrong: bool = False  # statd's own total did not add up, which no speed excuses.

    @property
    def median(self) -> Optional[float]:
        return statistics.median(self.samples) if self.samples else None

    @property
    def quartiles(self) -> Optional[tuple[float, float]]:
        if len(self.samples) < 2:
            return None
        low, _, high = statistics.quantiles(self.samples, n=4, method="inclusive")
        return low, high

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f">= {number(self.at_least)}"
        return "" if self.at_most is None else f"<= {number(self.at_most)}"

    def _meets(self, value: float) -> bool:
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )

    @property
    def verdict(self) -> Optional[str]:
        if self.wrong:
            return "wrong"
        if self.median is None:
            return "skipped"
        if not self.target:
            return None
        return "met" if self._meets(self.median) else "missed"

    @property
    def close(self) -> bool:
        """Whether the target lies between the quartiles, so that another run may disagree."""
        return self.quartiles is not None and len(set(map(self._meets, self.quartiles))) == 2

    def as_json(self) -> dict[str, Any]:
        derived = ("median", "quartiles", "verdict", "close")
        return {**vars(self), **{key: getattr(self, key) for key in derived}}

    def cells(self) -> list[str]:
        spread = "" if not self.quartiles else " to ".join(map(number, self.quartiles))
        verdict = self.verdict or ""
        verdict = verdict.upper() if verdict in ("missed", "wrong") else verdict
        value = "-" if self.median is None else number(self.median)
        closeness = " (close)" if self.close else ""
        return [self.name, value, self.unit, spread, self.target, verdict + closeness, self.note]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Round by round, so that what slowed a whole round cancels."""
    return [a / b for a, b in zip(above, below)]


def percent_more(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [100 * (ratio - 1) for ratio in ratios(above, below)]


def total_check(name: str, written: int, counted: int) -> Figure:
    note = f"{counted:,} of {written:,}"
    return Figure(
        f"{name}: writes miscounted",
        "",
        [abs(written - counted)],
        None,
        0,
        note,
        counted != written or written == 0,
    )


def table(title: str, figures: Sequence[Figure]) -> str:
    rows = [[title, "median", "", "quartiles", "target", "", ""]]
    rows += [["  " + first, *rest] for first, *rest in (figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if column == 1 else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    )
