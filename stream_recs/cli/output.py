"""Results go to standard output, as a table or as JSON. All else goes to standard error."""

import sys
from collections.abc import Iterable, Sequence
from enum import IntEnum

import msgspec


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    SOME_REJECTED = 3


def show(reply: object, text: str, *, as_json: bool) -> Status:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
    else:
        print(text)
    return Status.DONE


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str, *, as_json: bool) -> None:
    note(f"stream-recs: {message}")
    if as_json:
        show({"error": printable(message)}, "", as_json=True)


def printable(text: str) -> str:
    """Escapes control characters, so that an id cannot steer the terminal."""
    return text if text.isprintable() else "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Rows as text in columns, with numbers aligned to the right and text to the left."""
    values = list(rows)
    lines = [[_cell(value) for value in row] for row in values]
    if header:
        lines.insert(0, list(header))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = ["<" if any(isinstance(value, str) for value in column) else ">" for column in zip(*values, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(line, aligns, widths, strict=True)).rstrip()
        for line in lines
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(str(value))
