"""Writes rows to a file, a batch at a time: CSV, NDJSON or Parquet, by its name."""

import csv
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from stream_recs.api.errors import InputError, LogError
from stream_recs.files.formats.separated import FORMULA

Batches = Iterable[Sequence[Mapping[str, Any]]]
_RUNS_IN_A_SPREADSHEET = re.compile(rf"(?![-+]?[\d.,]+\Z){FORMULA}")


def as_text(cell: str) -> str:
    """A cell of a CSV file that no spreadsheet takes for a formula."""
    return f"'{cell}" if _RUNS_IN_A_SPREADSHEET.match(cell) else cell


def write_rows(path: Path, columns: Mapping[str, type], batches: Batches) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    write = {".csv": _csv, ".ndjson": _ndjson, ".jsonl": _ndjson, ".parquet": _parquet}.get(path.suffix.lower())
    if not write:
        raise InputError(f"--output: {path.name} must end in .csv, .ndjson, .jsonl or .parquet")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            unfinished = Path(folder, path.name)
            unfinished.touch(0o600)
            write(unfinished, columns, batches)
            unfinished.replace(path)
    except OSError as error:
        raise LogError(f"{path}: {error.strerror}") from None


def _csv(path: Path, columns: Mapping[str, type], batches: Batches) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for rows in batches:
            writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    return as_text(value) if isinstance(value, str) else _flat(value)


def _flat(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, dict) else value


def _ndjson(path: Path, columns: Mapping[str, type], batches: Batches) -> None:
    with path.open("wb") as file:
        for rows in batches:
            file.write(msgspec.json.Encoder().encode_lines([{name: row.get(name) for name in columns} for row in rows]))


def _parquet(path: Path, columns: Mapping[str, type], batches: Batches) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {int: pa.int64(), float: pa.float64()}
    schema = pa.schema({name: types.get(kind, pa.string()) for name, kind in columns.items()})
    with ParquetWriter(path, schema) as writer:
        for rows in batches:
            writer.write_table(pa.table({name: [_flat(row.get(name)) for row in rows] for name in columns}, schema))
