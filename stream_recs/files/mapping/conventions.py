"""Dates and numbers as people write them. What one value leaves open, the rest of its source may decide."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from stream_recs.api import times
from stream_recs.api.mapping import TIME_FORMATS, FormatOptions
from stream_recs.files.mapping.amounts import split_money
from stream_recs.files.mapping.finder import Unmapped

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9}),?[-/. ] ?(?P<c>\d{1,4})"
    r"(?:,?[ t]+(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d)(?:[.,](?P<f>\d+))?)?\s?(?P<half>[ap]m)?)?"
    r"\s?(?:(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)"
)
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in ((".", ","), (",", "."))
}
_NUMERAL = re.compile(r"[-+]?(\d+|\d{1,3}([.,]\d{3})+)([.,]\d+)?")
_GROUPED_ONCE = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED = re.compile(r"(?<=\d)[\s'](?=\d{3}(?!\d))")
_GO_TIME = re.compile(r"(\d{4}-\d\d-\d\d [\d:.]+) ?([+-]\d{4}) [-+\w]+( m=[-+][\d.]+)?")
_NO_TIME = re.compile(r"000[01]-0[01]-0[01]([ T]00:00:00.*)?")  # as Go, .NET and MySQL write it
_EXCEL_ZERO = datetime(1899, 12, 30)


class Question:
    """Something about a source, such as whether the day comes first, which some of its values show and some do not."""

    def __init__(self, field: str, given: str | None, answers: Mapping[str, str], *, guessing: bool) -> None:
        """`answers` has the flag for each. Guess only where the source can be read again if the guess was wrong."""
        self._field = field
        self._answers = answers
        self._guessing = guessing
        self.given = given if given in answers else None
        self._shown: dict[str, str] = {}  # by answer, a value that shows it
        self._guessed: dict[str, str] = {}

    @property
    def is_open(self) -> bool:
        """Whether a value had to be guessed at, and none has shown the answer."""
        return bool(self._guessed and not self._shown)

    def show(self, answer: str, text: str) -> str:
        """Notes that a value can be read in only one way. Returns the answer to read it by."""
        self._shown.setdefault(answer, text)
        return self.given or answer

    def guess(self, text: str) -> str:
        """The answer to read a value by that could be read either way."""
        if self.given:
            return self.given
        if not self._guessing:
            raise ValueError(f"can be read in two ways: pass {' or '.join(self._answers.values())}")
        answer = next(iter(self._shown or self._answers))
        self._guessed.setdefault(answer, text)
        return answer

    def correction(self) -> str | None:
        """Once all is read: the answer, if a guess was wrong."""
        if not self._guessed:
            return None
        if len(self._shown) != 1:
            examples = " and ".join(map(repr, self._shown.values()))
            why = f"others disagree, such as {examples}" if self._shown else "no other settles it"
            raise Unmapped(
                f"the {self._field} {next(iter(self._guessed.values()))!r} can be read in two ways, and {why}: "
                f"pass {' or '.join(self._answers.values())}"
            )
        return next(iter(self._shown)) if self._guessed.keys() != self._shown.keys() else None


class Conventions:
    def __init__(self, options: FormatOptions, *, guessing: bool) -> None:
        self._format = options.time_format
        self._zone = options.zone
        orders = {order: f"--time-format {order}" for order in TIME_FORMATS[:2]}
        self._order = Question("date", options.time_format, orders, guessing=guessing)
        marks = {mark: f"--decimal {mark}" for mark in ("point", "comma")}
        self._mark = Question("number", options.decimal, marks, guessing=guessing)

    def corrections(self) -> dict[str, str]:
        """The options to read the source again with, if any."""
        found = {"time_format": self._order.correction(), "decimal": self._mark.correction()}
        return {option: answer for option, answer in found.items() if answer}

    @property
    def is_decimal_mark_open(self) -> bool:
        return self._mark.is_open

    def learn_decimal_mark(self, cells: Sequence[object], *, point_is_usual: bool) -> None:
        """From a column that is not read otherwise, if it holds only numbers."""
        texts = [str(split_money(cell)[0]).strip() for cell in cells if isinstance(cell, str) and cell.strip()]
        if all(_NUMERAL.fullmatch(text) for text in texts):
            for text in texts:
                if not _GROUPED_ONCE.fullmatch(text):
                    self.number(text, point_is_usual=point_is_usual)

    def number(self, value: object, *, point_is_usual: bool) -> object:
        """Text with its grouping taken out and a point for its decimal mark. Anything else is left as it is."""
        if not isinstance(value, str) or value.isdecimal():
            return value
        text = _SPACED.sub("", value.strip())
        if not _NUMBER.fullmatch(text):
            return value
        readings = {
            answer: text.replace(group, "").replace(mark, ".")
            for answer, (mark, group) in {"point": (".", ","), "comma": (",", ".")}.items()
            if text.count(mark) <= 1 and (group not in text or _GROUPED[group].fullmatch(text))
        }
        if len(set(readings.values())) == 2:
            usual = point_is_usual and "." in text and not self._mark.given
            return readings["point" if usual else self._mark.guess(text)]
        if len(readings) != 1:
            return text
        answer = self._mark.show(next(iter(readings)), text)
        if answer not in readings:
            raise ValueError(f"does not have a {answer} as its decimal mark")
        return readings[answer]

    def time(self, value: object) -> int:
        if isinstance(value, str):
            value = value.strip()
            if _NO_TIME.fullmatch(value):
                return 0
        if self._format == "excel" and not isinstance(value, bool):
            try:
                days = float(str(value).replace(",", "."))
                return times.read_time(_EXCEL_ZERO + timedelta(seconds=round(days * 86400)), self._zone)
            except (ValueError, OverflowError):
                raise ValueError("is not a spreadsheet's count of days") from None
        if self._format and self._format not in TIME_FORMATS:
            try:
                return times.read_time(datetime.strptime(str(value), self._format), self._zone)
            except (ValueError, re.error):
                raise ValueError(f"does not match the format {self._format!r}") from None
        try:
            return times.read_time(value, self._zone)
        except ValueError:
            from_go = _GO_TIME.fullmatch(str(value))
            if from_go:
                return times.read_time(from_go[1] + from_go[2])
            match = _DATE.fullmatch(value.lower()) if isinstance(value, str) else None
            if match:
                return times.read_time(self._written(match), self._zone)
            if re.fullmatch(r"\d\d?:[\d:.]+( ?[ap]m)?", str(value).lower()):
                raise ValueError("has no date: join two columns, as in --time date+time") from None
            raise ValueError("is not a date or a Unix time that is known: pass --time-format") from None

    def _written(self, match: re.Match[str]) -> datetime:
        year, month, day = self._date(match)
        hour = int(match["h"] or 0)
        if match["half"] and hour <= 12:
            hour = hour % 12 + (12 if match["half"] == "pm" else 0)
        clock = f"{hour:02}:{match['m'] or '00'}:{match['s'] or '00'}.{match['f'] or 0}"
        zone = match["offset"] or ("Z" if match["utc"] else "")
        try:
            return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}{zone}")
        except ValueError:
            cause = "is not a date that exists"
            if self._order.given:
                cause += f", read {self._order.given}"
            raise ValueError(cause) from None

    def _date(self, match: re.Match[str]) -> tuple[int, int, int]:
        """The year, month and day, from a date's three parts as they were written."""
        a, b, c = match.group("a", "b", "c")
        if len(a) == 4 and a.isdecimal():
            return int(a), _month(b), int(c)
        year_may_lead = len(c) == 2 and match["mark"] == "-" and (a + b).isdecimal() and not self._order.given
        if len(c) not in (2, 4) or year_may_lead:
            raise ValueError("does not show which part is the year: pass --time-format")
        year = int(c) if len(c) == 4 else int(c) + (2000 if int(c) < 69 else 1900)
        if not (a + b).isdecimal():
            day, month = (a, b) if a.isdecimal() else (b, a)
            return year, _month(month), int(day) if day.isdecimal() else 0
        first = int(a)
        second = int(b)
        if first == second or min(first, second) > 12 or not (first and second) or max(first, second) > 31:
            return year, first, second
        if max(first, second) > 12:
            order = self._order.show("day-first" if first > 12 else "month-first", match[0])
        else:
            order = self._order.guess(match[0])
        return (year, second, first) if order == "day-first" else (year, first, second)


def _month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0)
