"""Timing a call, and writing a table."""

import time
from collections.abc import Callable, Sequence
from typing import Any


def seconds(
    call: Callable[[], Any], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """The least time of a few calls, so that the first one's imports do not count."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """A simple table of reStructuredText."""
    cells = [
        [number(c) if isinstance(c, float) else str(c) for c in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule, head, *body = (
        "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()
        for row in (["=" * w for w in widths], *cells)
    )
    return "\n".join([rule, head, rule, *body, rule, ""])
