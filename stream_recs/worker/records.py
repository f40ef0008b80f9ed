"""From Kafka records to the events in them, and from a bad event to a record in `<topic>.rejected`."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from aiokafka import ConsumerRecord

from stream_recs.api import times
from stream_recs.api.decoding import Undecodable
from stream_recs.api.events import Checked, LogFile, check_records
from stream_recs.api.events.rows import as_rows, decode_file
from stream_recs.api.settings import Settings
from stream_recs.arrays import Indexes, Integers, Times
from stream_recs.arrays.grouping import numbered
from stream_recs.kafka.producer import FILE_HEADER, NATIVE, Producer, Record
from stream_recs.worker.unpacking import RecordTranslator, decode_value

_QUOTED_CHARACTERS = 16_000
_CAUSE_CHARACTERS = 2000


class Form(Enum):
    """What a record holds, unless that is the rows of a `LogFile`."""

    NATIVE = auto()  # live events as they are
    FOREIGN = auto()  # anything, for the mapping to read


class Origins(NamedTuple):
    """For each of some events, the record that held it."""

    partition: Integers
    offset: Integers
    arrival: Times  # the record's timestamp, or now if it has no plausible one


class Unpacked:
    """The unchecked events of some records. An exception stands for one that could not be decoded."""

    def __init__(self, translator: RecordTranslator) -> None:
        self._translator = translator
        self._forms: list[Form | LogFile] = []
        self.events: list[object] = []
        self._records: list[ConsumerRecord] = []
        self._starts: list[int] = []  # the index of each record's first event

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

    def origins(self, indexes: Indexes) -> Origins:
        by_record = [(record.partition, record.offset, record.timestamp or 0) for record in self._records]
        record_of_event = np.searchsorted(self._starts, indexes, "right") - 1
        partition, offset, milliseconds = np.array(by_record, np.int64).reshape(-1, 3)[record_of_event].T
        now = times.now()
        is_plausible = (milliseconds > 0) & (milliseconds <= (now + times.DAY) // 1000)
        return Origins(partition, offset, np.where(is_plausible, milliseconds * 1000, now))

    def name_of(self, index: int) -> str:
        """A unique name for an event. It does not depend on the batching, and differs in a recreated topic."""
        record, within = self._record_of(index)
        return f"{record.partition}:{record.offset}:{within}:{record.timestamp}"

    def rejection(self, index: int, cause: str) -> Record:
        """The record for `<topic>.rejected` that reports an event."""
        event = self.events[index]
        record, within = self._record_of(index)
        text = event.text if isinstance(event, Undecodable) else json.dumps(event, ensure_ascii=False)
        origin = {"topic": record.topic, "partition": record.partition, "offset": record.offset, "index": within}
        value = json.dumps({"error": cause[:_CAUSE_CHARACTERS], **origin, "event": text[:_QUOTED_CHARACTERS]})
        return Record(record.partition, f"{record.partition}:{record.offset}:{within}".encode(), value.encode())

    def _record_of(self, index: int) -> tuple[ConsumerRecord, int]:
        """The record that holds an event, and the event's index within it."""
        number = bisect_right(self._starts, index) - 1
        return self._records[number], index - self._starts[number]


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
    """Writes rejected events to `<topic>.rejected`."""

    def __init__(self, settings: Settings) -> None:
        self.producer = Producer(settings, f"{settings.events_topic}.rejected", 1)

    def send(self, unpacked: Unpacked, causes: Mapping[int, str]) -> None:
        if not causes:
            return
        sent = self.producer.send([unpacked.rejection(index, cause) for index, cause in causes.items()])
        if sent.failure:
            raise sent.failure
