"""JSON: one value a line, or values over any lines, within an array or one after another."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from stream_recs.api.decoding import MAX_DEPTH, decode_lines, within_depth
from stream_recs.files.formats.blocks import RecordBlock

_LONGEST_VALUE = 64 << 20
_BETWEEN = re.compile(r"[\s,\[\]]*")


def is_lines(head: Sequence[str]) -> bool:
    """Whether a file's first lines look like one JSON object a line."""
    filled = [line.strip() for line in head if line.strip()]
    objects = sum(line.startswith("{") and line != "{" and not line.endswith((",", "[")) for line in filled)
    return 2 * objects >= len(filled) and not (filled and re.match(r"\[\s*(\{|$)", filled[0]))


def is_document(head: Sequence[str]) -> bool:
    """Whether the first lines open a JSON value. One below a comment or code fence counts, to get a JSON error."""
    return bool(re.match(r'\s*([`#/][^\n]*\s*)?(\[\s*[{\]]|\{\s*")', "\n".join(line[:1000] for line in head)))


def line_blocks(texts: Iterable[str]) -> Iterator[RecordBlock]:
    first = 1
    for text in texts:
        lines = text.split("\n")
        numbers = [number for number, line in enumerate(lines, first) if line and not line.isspace()]
        yield RecordBlock(decode_lines([lines[number - first] for number in numbers]), numbers)
        first += len(lines) - 1


def document_blocks(texts: Iterable[str]) -> Iterator[RecordBlock]:
    """Decodes a value at a time, so that a large array is never held whole. Invalid JSON fails the whole file."""
    decode = json.JSONDecoder().raw_decode
    rest = ""
    line = 1
    depth = 0
    fault = ""
    for text in texts:
        rest += text
        at = 0
        records: list[object] = []
        lines: list[int] = []
        while True:
            between = _BETWEEN.match(rest, at)
            assert between
            at = between.end()
            line += between[0].count("\n")
            fault = ""
            depth += between[0].count("[") - between[0].count("]")
            if at == len(rest):
                break
            try:
                value, end = decode(rest, at)
            except json.JSONDecodeError as error:
                fault = f"is not valid JSON at line {line + rest.count(chr(10), at, error.pos)}: {error.msg.lower()}"
                break
            except RecursionError:
                raise ValueError(
                    f"has JSON nested too deeply at line {line}: the limit is {MAX_DEPTH} levels"
                ) from None
            records.append(within_depth(value, rest[at:end]))
            lines.append(line)
            line += rest.count("\n", at, end)
            at = end
        rest = rest[at:]
        if len(rest) > _LONGEST_VALUE:
            raise ValueError(f"{fault}, or has one value of more than {_LONGEST_VALUE >> 20} MiB")
        yield RecordBlock(records, lines)
    if fault or depth:
        raise ValueError(fault or "is truncated: its JSON array is not closed")
