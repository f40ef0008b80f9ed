"""Signs that a log is being misread. Each is a note for the user, or an obstacle that names the flag it needs."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stream_recs.api import readers
from stream_recs.api.events import FIELDS, Checked, Events
from stream_recs.api.times import SECOND
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.layout import REJECT_COLUMNS
from stream_recs.files.mapping.finder import Choice, Unmapped, listed, spelled, within
from stream_recs.files.mapping.plan import Plan, check_complete
from stream_recs.files.mapping.translator import Span, Translator

_SYSTEMATIC = 10  # rows; fewer with the same fault are just bad rows
_SPREADSHEET_DAYS = (30_000 * SECOND, 60_000 * SECOND)  # the years 1982 to 2064, taken for seconds
_PLACEHOLDERS = {"NULL", "null", "\\N", "NaN", "nan", "None", "NA", "N/A", "#N/A", "undefined"}
_NO_USER = ("user: is missing", "user: is empty")
_SHOWN = 8
_COLUMNS_SHOWN = 150
_SAMPLED_ROWS = 200
_NAME_OF_TIME = re.compile(r"(?i)time|date|when|stamp|epoch|zeit|datum|fecha|(\b|_)(ts|at|on|day)$|(?-i:[a-z]At$)")
_DATE = re.compile(
    r"(?i)\d{1,4}[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+\d{1,4}\b.*|\d{4}-\d\d-\d\dT.*|[a-z]{3,9} \d\d?,? \d{4}\b.*"
)
_JSON_LIST = re.compile(r'\[\s*(".*"|[\d, ]*)\s*\]')
_UNIX_TIME = re.compile(r"(1\d{9}|[89]\d{8})(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d")


class Warnings:
    """Sees a log as it is read, and then says what looks wrong with the way it was read."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self.first_row: object = None
        self.first_line = 0
        self._names: list[str] = []
        self._is_table = False
        self.of_rejects = False
        self._placeholders: set[str] = set()
        self._samples: dict[str, list[object]] = {}  # by column, its first values
        self._unreadable = 0
        self._userless = 0
        self._scale_trouble: str | None = None

    def see(self, block: Block, checked: Checked) -> None:
        if isinstance(block, TableBlock):
            self._settle_decimal_mark(block)
        self._unreadable += int(np.count_nonzero(checked.events.unreadable))
        self._userless += sum(cause in _NO_USER for cause in checked.rejected.values())
        if self.first_row is not None:
            return
        self._samples = _samples(block)
        self.first_line = block.lines[0]
        self._placeholders = _PLACEHOLDERS.intersection([*checked.events.user, *checked.events.item])
        if isinstance(block, TableBlock):
            self._is_table = True
            self._names = block.names
            self.of_rejects = block.of_rejects
            self.first_row = [cell.strip() for cell in block.cells([0])[0] if cell.strip()]
        else:
            self._names = list(dict.fromkeys(path for record in block.records[:100] for path in _paths(record)))
            self.first_row = json.dumps(block.records[0], default=str)
            self.of_rejects = REJECT_COLUMNS[1] in self._names

    def _settle_decimal_mark(self, block: TableBlock) -> None:
        """Any column of numbers may show it."""
        conventions = self._translator.conventions
        if conventions.is_decimal_mark_open:
            for name in set(block.names) - self._used():
                for cells in (block.column((name,)).values, self._samples.get(name, [])):
                    conventions.learn_decimal_mark(cells, point_is_usual=block.point_is_usual)

    def rating_scale(self) -> str | None:
        """The scale to read the log again with, if any. One that cannot be told becomes the obstacle."""
        try:
            return self._translator.ratings.scale()
        except Unmapped as cause:
            self._scale_trouble = str(cause)
            return None

    def _used(self) -> set[str]:
        plans = self._translator.plans
        choices = [choice for plan in plans for choice in (*dict(plan.columns).values(), *plan.rules.choices)]
        return {".".join(path) for choice in choices for joined in choice for path in joined}

    def _unused(self) -> list[str]:
        used = {*self._used(), *REJECT_COLUMNS}
        return [name for name in self._names if name not in used]

    def notes(self) -> list[str]:
        plans = [plan for plan, _ in self._translator.plans.most_common()]
        notes = [str(self._fullest(plans))] if plans else []
        unused = [name for name in self._unused() if not name.isdecimal()]
        if unused:
            shown = [name[:40] for name in unused[:_COLUMNS_SHOWN]]
            if len(unused) > _COLUMNS_SHOWN:
                shown.append("...")
            notes.append(f"not used: {', '.join(shown)}")
        if self._translator.options.rating_scale:
            notes[0] += f", ratings from {self._translator.options.rating_scale}"
        if +self._translator.skips:
            notes.append(
                f"skipped: {', '.join(f'{count:,} {cause}' for cause, count in (+self._translator.skips).items())}"
            )
        if plans and not any("time" in dict(plan.columns) or "time" in plan.options.constant for plan in plans):
            notes[0] += ", no times"
        if self._unreadable:
            notes.append(
                f"{self._unreadable:,} rows have a price, currency or list that is unreadable; the rest of each counts"
            )
        if self._userless >= _SYSTEMATIC or (self._userless and plans and "user" in plans[0].options.empty):
            notes.append("rows with no user, such as guests' orders, are rejected; --skip-userless passes them over")
        if self._placeholders:
            notes.append(
                f"{', '.join(sorted(self._placeholders))}: read as ids like any other; empty them if they mean none"
            )
        if self._translator.unknown_types:
            notes.append(self._about_types())
        return notes

    def obstacle(self, events: Events, rows: int) -> str | None:
        """Why the log should not be stored as it was read, if there is a reason."""
        translator = self._translator
        options = translator.options
        if translator.unmapped:
            return str(translator.unmapped)
        fullest = self._fullest(list(translator.plans)) if translator.plans else None
        found = dict(fullest.columns) if fullest else {}
        if fullest and not self._is_table:
            cause = self._missing_keys(fullest, events)
            if cause:
                return cause
        if translator.span != Span() and "time" not in found:
            return f"has no times, which --since and --until need: pass --time COLUMN. {listed(self._names)}"
        if fullest and fullest.options.skip_itemless and "item" not in translator.filled:
            return f"has no row with an item: pass --item COLUMN. {listed(self._names)}"
        if fullest and options.skip_userless and "user" not in translator.filled:
            return f"has no row with a user: pass --user COLUMN. {listed(self._names)}"
        unknown = translator.unknown_types
        if max(unknown.values(), default=0) >= _SYSTEMATIC and (translator.foreign_types or 2 * unknown.total() > rows):
            return self._about_types()
        listing = self._list_of_items(found.get("item", ()))
        if listing:
            return f"has a list of items in each cell of {listing!r}: pass --each {shlex.quote(listing)}"
        if self._scale_trouble:
            return self._scale_trouble
        if fullest and "time" not in found and fullest.options.time is None and "time" not in fullest.options.constant:
            for name in filter(self._looks_like_time, self._unused()):
                return (
                    f"has no column that is known for the time, but {name!r} looks like one: "
                    f"pass --time {shlex.quote(name)}, or --time '' to take the rows as undated"
                )
        low, high = _SPREADSHEET_DAYS
        in_range = len(events) and low < events.time.min() <= events.time.max() < high
        if in_range and self._is_table and not options.time_format:
            return (
                "its times may be a spreadsheet's days or Unix seconds: pass --time-format excel or --time-format unix"
            )
        return None

    def _list_of_items(self, choice: Choice) -> str | None:
        cells = self._samples.get(spelled(choice), [])
        are_lists = self._is_table and cells and all(_JSON_LIST.fullmatch(str(cell)) for cell in cells)
        return spelled(choice) if are_lists else None

    def _looks_like_time(self, name: str) -> bool:
        texts = [
            str(readers.whole(cell)).strip() for cell in self._samples.get(name, ()) if not readers.is_absent(cell)
        ]
        may_be_unix = name.isdecimal() or _NAME_OF_TIME.search(name)
        times = sum(bool(_DATE.fullmatch(text) or (may_be_unix and _UNIX_TIME.fullmatch(text))) for text in texts)
        return 2 * times > len(texts)

    def _missing_keys(self, plan: Plan, events: Events) -> str | None:
        """The obstacle, if every JSON record lacks a key that the mapping needs. Only some lacking it is no fault."""
        for field in FIELDS:
            source = getattr(plan.options if field == "type" else self._translator.options, field)
            if source and field not in self._translator.filled and not (plan.shape and field == "type"):
                return f"has no value at {source!r}, which is given for the {field}. {listed(self._names)}"
        if len(events):
            return None
        flat = tuple(
            (field, choice)
            for field, choice in plan.columns
            if not any(path.startswith(f"{spelled(choice)}.") for path in self._names)
        )
        try:
            check_complete(Plan(plan.shape, flat, plan.options), self._names)
        except Unmapped as cause:
            if any(name.endswith("[]") for name in self._names):
                return f"{cause}. For a list of events within a record, pass --each PATH"
            return str(cause)
        return None

    def _about_types(self) -> str:
        unknown = self._translator.unknown_types.most_common(_SHOWN)
        counts = ", ".join(f"{name[:64]!r} ({count:,})" for name, count in unknown)
        renames = " ".join(f"--rename-type {shlex.quote(f'{name[:64]}=TYPE')}" for name, _ in unknown)
        return (
            f"has rows of unknown types: {counts}. Pass {renames}, where TYPE is one of "
            f"{', '.join(self._translator.types)}; or --skip-type {shlex.quote(unknown[0][0][:64])} to pass them over"
        )

    @staticmethod
    def _fullest(plans: list[Plan]) -> Plan:
        """The first plan, with the columns that only others have."""
        columns = {field: choice for plan in reversed(plans) for field, choice in plan.columns}
        return replace(plans[0], columns=tuple(columns.items()))


def _samples(block: Block) -> dict[str, list[object]]:
    if isinstance(block, TableBlock):
        return dict(block.table.slice(0, _SAMPLED_ROWS).to_pydict())
    records = block.records[:_SAMPLED_ROWS]
    paths = {path for record in records for path in _paths(record)}
    return {path: [within(record, path.split(".")) for record in records] for path in paths}


def _paths(value: object, depth: int = 3) -> Iterator[str]:
    """The dotted paths of a JSON object's values. A list's ends in `[]`."""
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if isinstance(inner, dict) and depth:
            yield from (f"{key}.{path}" for path in _paths(inner, depth - 1))
        else:
            yield f"{key}[]" if isinstance(inner, list) else key
