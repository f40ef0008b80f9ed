"""The publisher: validates events, sends them on, and waits for the acknowledgement."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Protocol, Self, Unpack

import numpy as np

from stream_recs.api import times
from stream_recs.api.errors import BrokerError, InputError, StoreError
from stream_recs.api.events import Checked, Events, check_records
from stream_recs.api.mapping import ReadingKeywords
from stream_recs.api.outcomes import Outcome, Outcomes, Tally
from stream_recs.api.replies import Receipt
from stream_recs.api.rule import AnyType, Rule
from stream_recs.api.settings import Settings, load_settings
from stream_recs.arrays import Times
from stream_recs.client.recommender import Recommender
from stream_recs.files.formats.files import STANDARD_INPUT, faults_of, text_blocks
from stream_recs.files.formats.pipe import bursts
from stream_recs.files.logs.order import time_order
from stream_recs.files.logs.reader import Log, Reading, check_block, header_names, read_logs, report_bad_rows
from stream_recs.files.logs.rows import file_of, ordinals, refusal
from stream_recs.files.logs.watcher import Watcher
from stream_recs.files.mapping.translator import Translator
from stream_recs.write.screening import AMBIGUITIES

_EVENTS_PER_SEND = 5000
_SHORTEST_WAIT_SECONDS = 0.02


class Sink(Protocol):
    """Where a publisher sends events: a Kafka topic or a server."""

    def send_events(self, events: Events) -> Outcomes: ...

    def dry_run(self, rows: Events) -> dict[int, str]:
        """The cause for each of a file's rows that would be rejected, as far as that can be told beforehand."""

    def close(self) -> None: ...


class Publisher:
    """Checks events and sends them to a Kafka topic or a server. Threads may share it."""

    def __init__(self, sink: Sink, types: Collection[str], settings: Settings) -> None:
        self._settings = settings
        self._sink = sink
        self.types = types
        self._sending = threading.Lock()

    @classmethod
    def open(cls, *, url: str | None = None, **settings: Any) -> Self:
        """Publishes to the server at `url`, or else to the topic in the settings. Keywords beat all other settings."""
        return cls.from_settings(load_settings(**settings), url)

    @classmethod
    def from_settings(cls, settings: Settings, url: str | None = None) -> Self:
        if url:
            from stream_recs.client.server_sink import ServerSink

            sink = ServerSink(url, settings.api_key or settings.events_key)
            return cls(sink, AnyType(settings.ratings.get("types", ())), settings)
        from stream_recs.kafka.producer import Producer

        producer = Producer(settings, settings.events_topic, settings.partitions)
        rule = Rule().changed(settings.ratings)
        if settings.redis:
            with Recommender.from_settings(settings) as recs, suppress(StoreError):
                rule = recs.writer().rule()
        return cls(producer, rule.event_types, settings)

    def close(self) -> None:
        self._sink.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, events: Iterable[Mapping[str, Any]] | Mapping[str, Any]) -> Receipt:
        """Sends live events. Bad ones are listed in the receipt, and their neighbours go."""
        records = [events] if isinstance(events, Mapping) else list(events)
        return self.send(self.check(records), len(records)).receipt_or_raise()

    def check(self, records: Sequence[object]) -> Checked:
        return check_records(records, self.types, self._settings.placeholder_users)

    def send(self, checked: Checked, size: int) -> Outcomes:
        """Sends checked events, up to the first failure. Gives an outcome for each of the `size` records checked."""
        outcome = np.full(size, Outcome.SKIPPED)
        causes = dict(checked.rejected)
        outcome[checked.indexes] = Outcome.UNSENT
        outcome[list(causes)] = Outcome.REJECTED
        for at in range(0, len(checked.events), _EVENTS_PER_SEND):
            indexes = checked.indexes[at : at + _EVENTS_PER_SEND]
            with self._sending:
                sent = self._sink.send_events(checked.events[at : at + _EVENTS_PER_SEND])
            outcome[indexes] = sent.outcome
            causes.update({int(indexes[index]): cause for index, cause in sent.causes.items()})
            if sent.failure:
                return Outcomes(outcome, causes, sent.failure)
        return Outcomes(outcome, causes)

    def publish_file(
        self, *paths: str | Path, speed: float | None = None, as_new: bool = False, **options: Unpack[ReadingKeywords]
    ) -> Tally:
        """Sends logs in time order, at `speed` times real time if given. Rows that the store holds count once."""
        reading = Reading.of(self._settings, options)
        return self.publish_logs([Path(path) for path in paths], reading, Watcher(), speed, as_new=as_new)

    def publish_logs(
        self, paths: Sequence[Path], reading: Reading, watcher: Watcher, speed: float | None, *, as_new: bool
    ) -> Tally:
        if speed is not None and not speed > 0:
            raise InputError("speed: must be more than 0")
        tally = Tally()
        for log in read_logs(paths, self.types, reading, watcher):
            file = file_of(log, as_new=as_new)
            rows = log.events.of_file(file, ordinals(log.events))
            ambiguities = {} if file.as_new else self._ambiguities(rows)
            if ambiguities:
                raise refusal(log, file, ambiguities)
            tally.rejected += report_bad_rows(log, reading, watcher)
            tally.skip(log.skipped)
            self._send_log(log, rows, speed, tally, watcher)
        return tally

    def _ambiguities(self, rows: Events) -> dict[int, str]:
        """By index, the causes for the rows that cannot be told from stored events."""
        order = time_order(np.where(rows.time, rows.time, times.now()))
        ambiguities: dict[int, str] = {}
        for at in range(0, len(rows), _EVENTS_PER_SEND):
            indexes = order[at : at + _EVENTS_PER_SEND]
            with self._sending:
                causes = self._sink.dry_run(rows[indexes])
            ambiguities |= {int(indexes[index]): cause for index, cause in causes.items() if cause in AMBIGUITIES}
        return ambiguities

    def _send_log(self, log: Log, events: Events, speed: float | None, tally: Tally, watcher: Watcher) -> None:
        path = log.path
        done = 0
        order = time_order(np.where(events.time, events.time, times.now()))
        for end in _paced(events.time[order], speed):
            due = order[done:end]
            sent = self.send(Checked(events[due], np.arange(len(due)), {}), len(due))
            self._count(sent, log.lines[due].tolist(), path, tally, watcher)
            if sent.failure:
                arrived = done + np.count_nonzero(sent.outcome < Outcome.REJECTED)
                raise BrokerError(
                    f"{sent.failure}. {arrived:,} of the {len(events):,} events in {path} were acknowledged; "
                    "publish it again to send the rest, and none will count twice"
                )
            done = end
            watcher.applying(path, done, len(events))

    def publish_lines(self, stream: BufferedIOBase, reading: Reading, watcher: Watcher) -> Tally:
        """Sends the live events in a pipe's lines as they arrive, until it closes."""
        tally = Tally()
        options = reading.mapping
        translator = Translator(options, self.types, reading.placeholders, reading.span)
        with faults_of(STANDARD_INPUT):
            for block in text_blocks(bursts(stream, options.encoding), options, header_names(options), live=True):
                block, checked = check_block(block, translator)
                sent = self.send(checked, len(block.lines))
                self._count(sent, block.lines, STANDARD_INPUT, tally, watcher)
                if sent.failure:
                    first = block.lines[int(np.argmax(sent.outcome >= Outcome.UNSENT))]
                    raise BrokerError(
                        f"{sent.failure}. {tally.accepted:,} events were acknowledged, "
                        f"among them every good one before line {first:,}"
                    )
        return tally

    @staticmethod
    def _count(sent: Outcomes, lines: Sequence[int], path: Path, tally: Tally, watcher: Watcher) -> None:
        tally.add(sent.outcome)
        for index, cause in sorted(sent.causes.items()):
            watcher.rejected(path, lines[index], cause)


def _paced(event_times: Times, speed: float | None) -> Iterator[int]:
    """Sleeps until more events are due, then yields how many are due in all. Undated ones wait for nothing."""
    due = np.zeros(len(event_times))
    dated = event_times[event_times != 0]
    if speed and dated.size:
        due = np.maximum.accumulate(np.where(event_times, event_times - dated[0], 0)) / times.SECOND / speed
    start = time.monotonic()
    done = 0
    while done < len(due):
        wait = due[done] - (time.monotonic() - start)
        if wait > 0:
            time.sleep(min(max(wait, _SHORTEST_WAIT_SECONDS), 3600))
            continue
        due_by_now = int(due.searchsorted(time.monotonic() - start, "right"))
        done = min(due_by_now, done + _EVENTS_PER_SEND)
        yield done
