"""From Kafka records to the events in them, and from a bad event to a record in `<topic>.rejected`."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from aiokafka import ConsumerRecord

from stream_recs.api.events import Checked, LogFile, check_records, times
from stream_recs.api.events.decoding import Undecodable
from stream_recs.api.events.rows import as_rows, decode_file
from stream_recs.api.settings import Settings
from stream_recs.arrays import Array
from stream_recs.arrays.grouping import numbered
from stream_recs.kafka.producer import FILE_HEADER, NATIVE, Producer, Record
from stream_recs.worker.unpacking import RecordTranslator, decode_value

_QUOTED_CHARACTERS = 16_000
_CAUSE_CHARACTERS = 2000


class Form(Enum):
    """What a record holds, unless that is the rows of a `LogFile`."""

    NATIVE = auto()  # live events as they are
    FOREIGN = auto()  # anything, for the mapping to read


class Unpacked:
    """The unchecked events of some records. An exception stands for one that could not be decoded."""

    def __init__(self, translator: RecordTranslator) -> None:
        self._translator = translator
        self._forms: list[Form | LogFile] = []
        self.events: list[object] = []
        self._records: list[ConsumerRecord] = []
        self._starts: list[int] = []

    def add(self, record: ConsumerRecord, events: list[object], form: Form | LogFile) -> None:
        self._records.append(record)
        self._starts.append(len(self.events))
        self.events += events
        self._forms += [form] * len(events)

    def checked(self) -> Checked:
        forms, form_of_event = numbered(self._forms)
        parts = []
        for number, form in enumerate(forms):
            indexes = np.flatnonzero(form_of_event == number).tolist()
            parts.append((self._check_apart([self.events[index] for index in indexes], form), indexes))
        return parts[0][0] if len(parts) == 1 else Checked.join(parts, {})

    def _check_apart(self, events: list[object], form: Form | LogFile) -> Checked:
        """Checks events. If a check itself fails, it halves them until it has found the event to reject."""
        try:
            return self._check(events, form)
        except Exception as error:
            if len(events) <= 1:
                return Checked.join([], {0: _unforeseen(error)})
        half = len(events) // 2
        parts = [
            (self._check_apart(events[:half], form), range(half)),
            (self._check_apart(events[half:], form), range(half, len(events))),
        ]
        return Checked.join(parts, {})

    def _check(self, events: list[object], form: Form | LogFile) -> Checked:
        if form is Form.FOREIGN:
            return self._translator.records(events)
        checked = check_records(events, self._translator.types, self._translator.placeholders)
        return as_rows(checked, events, form) if isinstance(form, LogFile) else checked

    def origins(self, indexes: Array) -> tuple[Array, Array, Array]:
        """For the events at these places, their record's partition, offset and time."""
        marks = [(record.partition, record.offset, record.timestamp or 0) for record in self._records]
        records = np.searchsorted(self._starts, indexes, "right") - 1
        partition, offset, stamp = np.array(marks, np.int64).reshape(-1, 3)[records].T
        now = times.now()
        return partition, offset, np.where((stamp > 0) & (stamp <= (now + times.DAY) // 1000), stamp * 1000, now)

    def name_of(self, index: int) -> str:
        """It is the same however the records are batched, and another in a topic that was recreated."""
        record = self._records[number := bisect_right(self._starts, index) - 1]
        return f"{record.partition}:{record.offset}:{index - self._starts[number]}:{record.timestamp}"

    def rejection(self, place: int, cause: str) -> Record:
        number = bisect_right(self._starts, place) - 1
        event = self.events[place]
        record = self._records[number]
        index = place - self._starts[number]
        text = event.text if isinstance(event, Undecodable) else json.dumps(event, ensure_ascii=False)
        origin = {"topic": record.topic, "partition": record.partition, "offset": record.offset, "index": index}
        value = json.dumps({"error": cause[:_CAUSE_CHARACTERS], **origin, "event": text[:_QUOTED_CHARACTERS]})
        return record.partition, f"{record.partition}:{record.offset}:{index}".encode(), value.encode()


def events_in(record: ConsumerRecord, translator: RecordTranslator) -> tuple[list[object], Form | LogFile]:
    headers = dict(record.headers or ())
    try:
        events = decode_value(record.value)
        if NATIVE not in headers.items():
            return translator.expand_within_limit(events, record.value), Form.FOREIGN
        return events, decode_file(headers[FILE_HEADER]) if FILE_HEADER in headers else Form.NATIVE
    except Exception as error:  # only the record's content is at work here, and it must not end the worker
        cause = str(error) if isinstance(error, ValueError) else _unforeseen(error)
        return [Undecodable(cause, (record.value or b"").decode(errors="backslashreplace"))], Form.NATIVE


def _unforeseen(error: Exception) -> str:
    return f"the event could not be read: {type(error).__name__}: {error}"


class Rejects:
    def __init__(self, settings: Settings) -> None:
        self.producer = Producer(settings, f"{settings.events_topic}.rejected", 1)

    def send(self, unpacked: Unpacked, causes: Mapping[int, str]) -> None:
        if causes and (failure := self.producer.send([unpacked.rejection(*one) for one in causes.items()]).failure):
            raise failure
