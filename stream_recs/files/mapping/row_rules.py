"""The options that logs and catalogues share: conditions on rows, and cells that a group of rows has only once."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from stream_recs.api import readers
from stream_recs.api.conditions import parse
from stream_recs.api.conditions.tree import Name, Parameter
from stream_recs.api.events.validation import Column
from stream_recs.api.mapping import FormatOptions
from stream_recs.arrays import Mask, Times
from stream_recs.files.mapping.finder import Choice, Finder, Path, Unmapped
from stream_recs.files.mapping.rows import Rows, chosen, marks
from stream_recs.files.mapping.sources import conditions_in
from stream_recs.model.conditions import columns
from stream_recs.model.conditions.evaluation import evaluate
from stream_recs.model.conditions.operands import Cells, Constant, Operand

_NULLS = ("null", "\\n", "n/a", "#n/a", "nan")


@dataclass(frozen=True, slots=True)
class RowRules:
    """The columns that those options read."""

    named: tuple[tuple[str, Choice], ...]  # by their names in conditions
    group: Choice
    shared: frozenset[Path]

    @classmethod
    def of(cls, finder: Finder, options: FormatOptions, given: FormatOptions) -> "RowRules":
        """`options` are the `given` ones with a known source's, whose columns may be missing."""
        for name in (name for text in conditions_in(given.given) for name in parse(text).names):
            if not finder.is_keyed and not finder.choice(name.name):
                nearest = get_close_matches(name.name, finder.names, 1)
                raise Unmapped(
                    f"has no column {name.name!r}, which a condition reads"
                    + "".join(f"; the nearest is {one!r}" for one in nearest)
                )
        for column in given.shared:
            finder.given("group", column)
        group = finder.choice(options.group or "") if given.group is None else finder.given("group", given.group)
        names = {name.name.lower() for text in conditions_in(options.given) for name in parse(text).names}
        shared = {path for name in options.shared for joined in finder.choice(name) for path in joined}
        named = tuple((name, finder.choice(name)) for name in sorted(names))
        return cls(named, group if shared else (), frozenset(shared))

    @property
    def choices(self) -> list[Choice]:
        return [choice for _, choice in self.named if choice]

    def passing(self, condition: str, rows: Rows, fields: Mapping[str, Column] = {}) -> Mask:
        """Marks the rows for which it is true. Letter case is ignored, and `:type` is a field as it was mapped."""

        def look_up(node: Name | Parameter) -> Operand:
            choice = dict(self.named).get(node.name) if isinstance(node, Name) else None
            cells = chosen(rows, choice) if choice else fields.get(node.name) if isinstance(node, Parameter) else None
            if cells is None:
                return Constant(None)
            column = columns.Column.of(map(_as_text, cells.values))
            return Cells(column, column.codes.take(cells.codes))

        return evaluate(parse(condition.lower()).tree, look_up, len(rows)).passes

    def causes_unless(self, condition: str, rows: Rows, fields: Mapping[str, Column]) -> dict[int, str]:
        """By index, a cause for each row for which the condition is false."""
        indexes = np.flatnonzero(self.passing(f"not ({condition})", rows, fields)).tolist()
        read = {name.name for name in parse(condition.lower()).names}
        cells = {name: chosen(rows, choice) for name, choice in self.named if name in read and choice and indexes}
        return {
            index: _unexpected({name: one.values[one.codes[index]] for name, one in cells.items()}) for index in indexes
        }


NO_RULES = RowRules((), (), frozenset())


def _unexpected(cells: Mapping[str, object]) -> str:
    shown = ", ".join(f"{name}: {str(value)[:40]!r}" for name, value in cells.items())
    return f"{shown} has no known meaning: say which rows to keep with --where"


def _as_text(value: object) -> str | None:
    text = "" if value is None else str(readers.whole(value)).strip().lower()
    return None if not text or text in _NULLS else text


class Groups:
    """Remembers each group's shared cells, from block to block."""

    def __init__(self) -> None:
        self._known: dict[Path, dict[object, object]] = {}

    def filled(self, rows: Rows, rules: RowRules) -> Rows:
        if not rules.group:
            return rows
        groups = chosen(rows, rules.group)
        return _Filled(rows, {path: self._column(path, rows.column(path), groups) for path in rules.shared})

    def _column(self, path: Path, cells: Column, groups: Column) -> Column:
        is_empty = marks(cells, readers.is_absent)
        earlier = self._known.get(path, {})
        in_group = ~marks(groups, readers.is_absent)
        filled = np.flatnonzero(~is_empty & in_group)[::-1]
        pairs = zip(groups.codes[filled].tolist(), cells.codes[filled].tolist(), strict=True)
        own = {groups.values[group]: cells.values[code] for group, code in pairs}
        if is_empty.any():
            earlier.update(own)
        self._known[path] = known = earlier if is_empty.any() else own  # a column with no gaps needs no long memory
        of_groups = [known.get(group) for group in groups.values]
        return Column([*cells.values, *of_groups], np.where(is_empty, len(cells.values) + groups.codes, cells.codes))


class _Filled:
    def __init__(self, rows: Rows, filled: Mapping[Path, Column]) -> None:
        self._rows = rows
        self._filled = filled
        self.point_is_usual = rows.point_is_usual

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, path: Path) -> Column:
        return self._filled.get(path) or self._rows.column(path)

    def instants(self, path: Path, *, in_utc: bool) -> Times | None:
        return self._rows.instants(path, in_utc=in_utc)  # which takes no column with an empty cell
