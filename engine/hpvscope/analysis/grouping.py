"""How patients are split into groups: by a category, by cut-offs on a number, or by a combination."""

import math
from dataclasses import dataclass
from typing import Literal

from hpvscope.errors import InputError

_HOW = "Write locked, median, percentiles such as 30,70, or values such as =1.5 or =0.2,1.5."


@dataclass(frozen=True)
class Cut:
    """High is above the last cut-off. With two cut-offs, low is below the first, and a tie with either is medium."""

    kind: Literal["locked", "percentile", "value"]
    values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(sorted(map(float, self.values))))
        if len(self.values) not in {"locked": (0,), "percentile": (1, 2), "value": (1, 2)}.get(self.kind, ()):
            raise InputError(f"A cut has one or two cut-offs. {_HOW}")
        lowest, highest = (0, 100) if self.kind == "percentile" else (-math.inf, math.inf)
        if not all(lowest < value < highest for value in self.values):
            raise InputError(f"Cut-offs are finite, and percentiles lie between 0 and 100. {_HOW}")

    @classmethod
    def parse(cls, text: "str | Cut") -> "Cut":
        if isinstance(text, Cut):
            return text
        word = text.strip().casefold()
        if word in ("locked", "median"):
            return cls("locked") if word == "locked" else cls("percentile", (50,))
        try:
            values = tuple(float(part) for part in word.removeprefix("=").replace("%", "").split(","))
        except ValueError:
            raise InputError(f"'{text}' is not a cut. {_HOW}") from None
        return cls("value" if word.startswith("=") else "percentile", values)

    def __str__(self) -> str:
        if self.kind == "locked":
            return "locked"
        if (self.kind, self.values) == ("percentile", (50,)):
            return "median"
        return "=" * (self.kind == "value") + ",".join(repr(value).removesuffix(".0") for value in self.values)


@dataclass(frozen=True)
class Grouping:
    """With tests in `combine`, two groups: those in `tier` (by default the last) who pass them all, and the others."""

    variable: str
    cut: Cut | None = None
    combine: tuple[str, ...] = ()
    tier: str | None = None

    @classmethod
    def of(cls, by: "Grouping | str") -> "Grouping":
        return by if isinstance(by, Grouping) else cls(by)
