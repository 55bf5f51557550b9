"""Prints rows as a table that reads well in a terminal and pastes into Markdown."""

from collections.abc import Mapping, Sequence


def format_table(rows: Sequence[Mapping[str, str]]) -> str:
    """The columns are the rows' keys, in order of first appearance. A missing cell is blank."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    widths = [max(len(column), *(len(row.get(column, "")) for row in rows)) for column in columns]
    lines = [columns, ["-" * width for width in widths], *([row.get(column, "") for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
