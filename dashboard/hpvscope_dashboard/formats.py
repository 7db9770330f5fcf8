"""Numbers as journals print them."""

import math
from collections.abc import Callable
from typing import TypeGuard

ABSENT = "–"


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def count(n: float | None) -> str:
    return f"{n:,.0f}" if known(n) else ABSENT


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def fixed(value: float | None, decimals: int = 3) -> str:
    return f"{value:.{decimals}f}" if known(value) else ABSENT


def number(value: float | None) -> str:
    """Two decimals in the range of ordinary ratios, fewer above it and significant digits below it."""
    if not known(value):
        return ABSENT
    size = abs(value)
    if size >= 1000:
        return f"{value:,.0f}"
    if size >= 100:
        return f"{value:.1f}"
    return f"{value:.2f}" if size >= 0.01 or size == 0 else f"{value:.2g}"


def months(value: float | None) -> str:
    return fixed(value, 1)


def percent(share: float | None) -> str:
    return f"{100 * share:.1f}%" if known(share) else ABSENT


def p_value(p: float | None) -> str:
    if not known(p):
        return ABSENT
    if p < 0.001:
        return "< 0.001"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_phrase(p: float | None) -> str:
    """As in a sentence: "p = 0.012" or "p < 0.001"."""
    shown = p_value(p)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def interval(
    value: float | None, low: float | None, high: float | None, style: Callable[[float | None], str] = number
) -> str:
    if not known(value):
        return ABSENT
    if not known(low) and not known(high):
        return style(value)
    return f"{style(value)} ({style(low)} to {style(high)})"


def sentence(text: str) -> str:
    """With a capital and a full stop, leaving names such as "p16" and "t-SNE" as they are."""
    text = capital(text.strip())
    return text if text.endswith((".", "?", "!")) else f"{text}."


def capital(text: str) -> str:
    first = text.split(" ", 1)[0]
    return text[:1].upper() + text[1:] if first.isalpha() and first.islower() else text


def ratio_interval(value: float | None, low: float | None, high: float | None) -> str:
    """A ratio per unit may lie so near 1 that two decimals would hide it."""
    narrow = known(low) and known(high) and high - low < 0.05 and low > 0.5
    decimals = 3 if not narrow or (high or 0) - (low or 0) > 0.002 else 5
    return interval(value, low, high, (lambda ratio: fixed(ratio, decimals)) if narrow else number)
