"""Tables for reports, which read as well in a terminal as when rendered."""

import pandas as pd


def table(frame: pd.DataFrame) -> str:
    """A frame's columns as a Markdown table."""
    rows = [list(map(str, row)) for row in [frame.columns, *frame.itertuples(index=False)]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
