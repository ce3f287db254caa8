"""Numbers as people read them, alike in the terminal and in the editor."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..model.core.dtypes import Array
from .run.statistics import Statistics

_MAX_QUOTE_LENGTH = 60
_MAX_VALUES_SHOWN = 6
_BARS = "▁▂▃▄▅▆▇█"


def format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e7 else f"{value:.4g}"


def format_count(count: float) -> str:
    for unit in ("", "k", "M", "G"):
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:.3g}T"


def format_bytes(size: float) -> str:
    return f"{format_count(size)}B"


def format_ms(ms: float) -> str:
    """Counters count whole microseconds."""
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.{1 if ms >= 10 else 2 if ms >= 1 else 3}f}"


def format_error(error: float) -> str:
    """A relative error, in percent."""
    return f"{error:,.0%}" if error >= 0.1 else f"{100 * error:.2g}%"


def format_share(part: int, whole: int) -> str:
    """0% and 100% are kept for none and all."""
    share = round(100 * part / whole) if whole else 0
    if part and share in (0, 100) and part != whole:
        return "<1%" if share == 0 else ">99%"
    return f"{share}%"


def format_histogram(statistics: Statistics) -> str:
    """One line of bars between the minimum and the maximum. Only an empty bin is blank."""
    bars = format_bars(statistics.histogram)
    return f"{format_number(statistics.min)} {bars} {format_number(statistics.max)}"


def format_bars(counts: Sequence[int]) -> str:
    tallest = max(counts)
    return "".join(_BARS[(len(_BARS) - 1) * n // tallest] if n else " " for n in counts)


def quote(value: object) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[:_MAX_QUOTE_LENGTH]}..."


def format_values(array: Array) -> str:
    """A number, or the first few of a tensor."""
    shown = ", ".join(format_number(float(each)) for each in array.flat[:_MAX_VALUES_SHOWN])
    more = ", ..." if array.size > _MAX_VALUES_SHOWN else ""
    return shown if array.size == 1 else f"[{shown}{more}]"
