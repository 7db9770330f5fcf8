"""What a benchmark reports: its time beside a reference that ran on the same cores."""

import timeit
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    beside: str
    beside_seconds: float
    note: str = ""

    @property
    def ratio(self):
        ratio = self.seconds / self.beside_seconds
        return f"{ratio:.2f} times its time" if ratio >= 1 else f"{1 / ratio:.2f} times faster"


def best_of(work, repeats=3):
    """The shortest wall time in seconds."""
    return min(timeit.repeat(work, number=1, repeat=repeats))
