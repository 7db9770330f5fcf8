"""How long work reports how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the step's name, the amount done and the total."""


def no_progress(step: str, done: float, total: float) -> None:
    """For callers that show nothing."""
