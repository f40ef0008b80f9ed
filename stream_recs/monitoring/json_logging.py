"""Logs as one JSON object a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

from stream_recs.api.errors import StoreError
from stream_recs.store.connection.client import Connection

_OWN = ("stream_recs.server", "stream_recs.worker", "stream_recs.store")


class _AsJson(logging.Formatter):
    """Formats as JSON, without a library's arguments and an exception's message, which may quote an event."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if record.name in _OWN else str(record.msg).partition("\n")[0],
        }
        error_type, _, trace = record.exc_info or (None, None, None)
        if error_type:
            line["error"] = error_type.__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(trace)]
        return json.dumps(line)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson())
    logging.basicConfig(handlers=[handler], level=logging.ERROR)
    for name in _OWN:
        logging.getLogger(name).setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs every retry; lasting trouble is reported by us


def describe_durability(connection: Connection) -> str:
    """A sentence on whether the store survives a crash, for the first line of a log."""
    try:
        durable = connection.durable
    except StoreError:
        durable = None
    if durable is None:
        return "It is unknown whether the store is durable"
    return "The store is durable" if durable else "The store is not durable: it has no append-only file"
