"""Signs that a log is being misread. Each is a note for the user, or an obstacle that names the flag it needs."""

import json
import shlex
from collections.abc import Iterator

from stream_recs.api.events import FIELDS, Checked, Events
from stream_recs.api.times import SECOND
from stream_recs.files.formats.blocks import Block, TableBlock
from stream_recs.files.formats.layout import REJECT_COLUMNS
from stream_recs.files.mapping.plan import Plan, Unmapped, check_complete, listed, spelled
from stream_recs.files.mapping.translator import Span, Translator

_SYSTEMATIC = 10  # rows; fewer with the same fault are just bad rows
_SPREADSHEET_DAYS = (30_000 * SECOND, 60_000 * SECOND)  # the years 1982 to 2064, taken for seconds
_PLACEHOLDERS = {"NULL", "null", "\\N", "NaN", "nan", "None", "NA", "N/A", "#N/A", "undefined"}
_SHOWN = 8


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

    def see(self, block: Block, checked: Checked) -> None:
        if self.first_row is not None:
            return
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

    def notes(self) -> list[str]:
        plans = [plan for plan, _ in self._translator.plans.most_common()]
        notes = [str(self._fullest(plans))] if plans else []
        used = {".".join(path) for plan in plans for _, choice in plan.columns for joined in choice for path in joined}
        unused = [name for name in self._names if name not in (*used, *REJECT_COLUMNS) and not name.isdecimal()]
        if unused:
            shown = [name[:40] for name in unused[:_SHOWN]]
            if len(unused) > _SHOWN:
                shown.append("...")
            notes.append(f"not used: {', '.join(shown)}")
        if plans and not any("time" in dict(plan.columns) or "time" in plan.options.constant for plan in plans):
            notes[0] += ", no times"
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
        if translator.high_ratings >= max(_SYSTEMATIC, rows / 10):
            return (
                f"{translator.high_ratings:,} of its ratings are above 5: pass their range, such as "
                "--rating-scale 1-10, or a --type if they are no ratings"
            )
        low, high = _SPREADSHEET_DAYS
        in_range = len(events) and low < events.time.min() <= events.time.max() < high
        if in_range and self._is_table and not options.time_format:
            return (
                "its times may be a spreadsheet's days or Unix seconds: pass --time-format excel or --time-format unix"
            )
        return None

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
        return Plan(plans[0].shape, tuple(columns.items()), plans[0].options)


def _paths(value: object, depth: int = 3) -> Iterator[str]:
    """The dotted paths of a JSON object's values. A list's ends in `[]`."""
    if not isinstance(value, dict):
        return
    for key, inner in value.items():
        if isinstance(inner, dict) and depth:
            yield from (f"{key}.{path}" for path in _paths(inner, depth - 1))
        else:
            yield f"{key}[]" if isinstance(inner, list) else key
