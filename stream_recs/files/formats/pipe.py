"""A pipe's lines, as they arrive."""

import codecs
import io
from collections.abc import Iterator

from stream_recs.files.formats.files import MAX_LINE


def bursts(stream: io.BufferedIOBase, encoding: str) -> Iterator[str]:
    """Whatever whole lines have arrived, as soon as they have."""
    # One line in another encoding must not end the stream: its event is rejected for its id.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), translate=True)
    rest = ""
    while more := stream.read1(1 << 20):
        whole, newline, rest = (rest + decoder.decode(more)).rpartition("\n")
        if len(rest) > MAX_LINE:
            raise ValueError(f"has a line of more than {MAX_LINE >> 20} MiB")
        if newline:
            yield whole + newline
    rest += decoder.decode(b"", final=True)
    if rest:
        yield rest
