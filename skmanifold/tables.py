"""Results with one row for each unit, ensemble or decoder."""

from typing import Any


class Table(dict[str, Any]):
    """A dict of columns, which prints readably and which ``pandas.DataFrame`` takes."""

    def __repr__(self) -> str:
        return aligned(
            [list(self), *(list(map(_cell, row)) for row in zip(*self.values(), strict=True))]
        )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return " ".join(map(_cell, value)) if getattr(value, "ndim", 0) else str(value)


def aligned(rows: list[list[str]]) -> str:
    """Lines of text, in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
