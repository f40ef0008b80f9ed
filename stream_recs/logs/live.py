"""Reads a pipe's lines as they arrive."""

import io
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from stream_recs.errors import LogError
from stream_recs.events import Checked
from stream_recs.logs.reader import HEAD_LINES, MAX_LINE, check_lines, layout_of


def read_live(stream: io.BufferedIOBase, types: Collection[str]) -> Iterator[tuple[Checked, Sequence[int]]]:
    """Whatever has arrived, as soon as it has: the events, and the line of each row."""
    bursts, first = _bursts(stream), 1
    head: list[str] = []
    layout, fault = None, None
    for burst in bursts:
        head += burst
        try:
            layout, fault = layout_of(head[:HEAD_LINES]), None
        except ValueError as error:
            fault = error
        if (not fault and "".join(head).strip()) or len(head) >= HEAD_LINES:
            break
    if fault:
        raise LogError(f"standard input: {fault}")
    for burst in chain([head], bursts):
        yield from check_lines(iter(burst), first, layout, types)
        first += len(burst)


def _bursts(stream: io.BufferedIOBase) -> Iterator[list[str]]:
    rest, more = b"", b"\n"
    while more:
        more = stream.read1(MAX_LINE)
        whole, newline, rest = (rest + more).rpartition(b"\n") if more else (rest, b"", b"")
        if len(rest) > MAX_LINE:
            raise LogError(f"standard input: has a line of more than {MAX_LINE:,} bytes")
        # One line in another encoding must not end the stream: its event is rejected for its id.
        if text := (whole + newline).decode("utf-8-sig", "surrogateescape"):
            yield io.StringIO(text, newline="").readlines()
