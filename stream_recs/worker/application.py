"""The stream processor: a Faust application whose one agent feeds the write path."""

import asyncio
import signal
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, TypeVar, cast

import faust
from aiokafka import AIOKafkaConsumer

from stream_recs.api.errors import BrokerError, StoreError, TopicError
from stream_recs.client.recommender import Recommender
from stream_recs.kafka.erasures import announce_erasures, announced_erasures
from stream_recs.kafka.internals import client_of
from stream_recs.kafka.lag import extents_of
from stream_recs.kafka.topics import TopicMissing, find_topic, offline_partitions
from stream_recs.monitoring.json_logging import describe_durability
from stream_recs.monitoring.metrics import BATCH_SECONDS, Metrics
from stream_recs.store.shard import SourceConflict
from stream_recs.worker.choices import Choices
from stream_recs.worker.health import health_checks
from stream_recs.worker.intake import Fetch, Intake, log
from stream_recs.worker.records import Rejects
from stream_recs.worker.transport import FAUST_LOGGER, Steering, Transport
from stream_recs.worker.watching import explain

T = TypeVar("T")
_FETCHES_WAITING = 32
_RETRY_SECONDS = 1
_LEAVE_SECONDS = 10


class _ReadOnlyApp(faust.App):
    """A Faust application that starts no producer."""

    logger = FAUST_LOGGER

    class BootStrategy(faust.app.base.BootStrategy):
        enable_kafka_producer = False


class Worker:
    """Applies a topic's events to the store. All of its calls to `Intake` take turns on one thread."""

    def __init__(self, recs: Recommender, choices: Choices) -> None:
        self._settings = recs.settings
        self._topic = recs.settings.events_topic
        self._writer = recs.writer(patience=5)
        self._rejects = Rejects(recs.settings)
        self._intake = Intake(self._writer, self._topic, self._rejects, choices)
        self._metrics = Metrics(recs, worker_trouble=self._any_trouble)
        self._recs = recs
        self._durability = describe_durability(recs.namespace().connection)
        self._accept_gap = choices.accept_gap
        self._writing = ThreadPoolExecutor(1, "writer")
        self._steering = Steering(recs.settings, self._starts, lambda: self._intake.applied, self._report, self._fail)
        self._trouble: str | None = "starting"
        self._topic_trouble: str | None = None

    def run(self) -> None:
        """Returns after SIGINT or SIGTERM. Raises what stopped it otherwise, with nothing unapplied passed over."""
        try:
            self._rejects.producer.connect()
            asyncio.run(self._run())
        finally:
            self._writing.shutdown(cancel_futures=True)
            self._rejects.producer.close()

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._ended = self._loop.create_future()
        for number in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(number, self._end)
        await self._find_topic()
        async with AsyncExitStack() as stack:
            if self._settings.health_port is not None:
                await stack.enter_async_context(health_checks(self._settings, self._any_trouble, self._metrics))
            app = self._application(stack.enter_context(tempfile.TemporaryDirectory(prefix="stream-recs-faust-")))
            running = asyncio.create_task(self._keep_running(app))
            announcing = asyncio.create_task(self._keep_announcing())
            error = await self._ended
            announcing.cancel()
            await self._on_writer_thread(lambda: None)  # waits for the batch in hand
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), _LEAVE_SECONDS)
            running.cancel()
        if error:
            raise error

    async def _find_topic(self) -> None:
        """Creates a missing topic, unless the store has read from it: then someone deleted it."""
        positions = await self._on_writer_thread(self._intake.positions, [])
        may_create = self._accept_gap or not any(own.first_start for own in positions)
        try:
            await find_topic(self._settings, self._topic, create_with=self._settings.partitions if may_create else None)
        except TopicMissing:
            raise TopicError(
                f"the topic {self._topic} was deleted. Run `worker --accept-gap` once to create it and go on"
            ) from None

    def _any_trouble(self) -> str | None:
        return self._trouble or self._topic_trouble

    def _report(self, trouble: str | None) -> None:
        if trouble and trouble != self._topic_trouble:
            log.warning("%s; waiting for it", trouble)
        self._topic_trouble = trouble

    def _fail(self, error: Exception) -> None:
        """Ends the worker, from any thread, for an error in reading the topic."""
        self._loop.call_soon_threadsafe(self._end, explain(error, self._settings))

    def _application(self, folder: str) -> faust.App:
        app = _ReadOnlyApp(
            self._settings.consumer_group,
            broker=[f"kafka://{server}" for server in self._settings.kafka],
            datadir=folder,
            loop=self._loop,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=_FETCHES_WAITING,
            stream_wait_empty=False,
        )
        app.transport = Transport(app, self._steering)
        topic = app.topic(self._topic, value_serializer="raw", acks=False)

        @app.agent(topic)
        async def apply_events(stream: faust.StreamT[Any]) -> None:
            """Commits whatever has queued while the last commit ran."""
            fetches: list[Fetch] = []
            async for event in stream.events():
                fetches.append(event.message.value)
                if cast(faust.ChannelT[Any], stream.channel).empty() or len(fetches) >= _FETCHES_WAITING:
                    behind = None
                    while behind is None:
                        behind = await self._attempt(partial(self._on_writer_thread, self._apply, fetches))
                    self._steering.rewind.update(behind)
                    fetches = []

        @app.on_partitions_assigned.connect  # type: ignore[arg-type]
        async def assigned(_: Any, partitions: set[faust.types.TP], **__: Any) -> None:
            log.info(
                "%s; reading %s, partitions %s",
                self._durability,
                self._topic,
                sorted(tp.partition for tp in partitions),
            )
            self._trouble = None

        return app

    def _apply(self, fetches: Sequence[Fetch]) -> set[int]:
        with BATCH_SECONDS.time():
            return self._intake.apply(fetches)

    async def _keep_announcing(self) -> None:
        """Writes the erasures to Kafka that their own process could not."""
        namespace = self._recs.namespace()
        last_error = ""
        while True:
            try:
                await asyncio.to_thread(announce_erasures, self._settings, namespace)
            except BrokerError as error:
                if str(error) != last_error:
                    log.warning("erasures wait to be written to Kafka: %s", error)
                last_error = str(error)
            except StoreError:
                pass  # applying events reports it
            await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_running(self, app: faust.App) -> None:
        try:
            await app.start()
            await app.wait_until_stopped()
            raise app.crash_reason or BrokerError("Faust stopped")
        except Exception as error:
            self._end(explain(error, self._settings))

    async def _starts(self, consumer: AIOKafkaConsumer, partitions: Sequence[int]) -> Mapping[int, int]:
        """The offsets to read the partitions from, or none if they cannot be known yet. Runs in Faust's thread."""

        async def find() -> Mapping[int, int]:
            every = sorted({*partitions, *(consumer.partitions_for_topic(self._topic) or ())})
            positions = await self._on_writer_thread(self._intake.positions, every)
            if await self._on_writer_thread(self._intake.lacks_erasures, positions):
                erasures = await announced_erasures(self._settings)
                await self._on_writer_thread(self._intake.take_erasures, erasures, positions)
            offline = offline_partitions(client_of(consumer).cluster, self._topic)
            extents = await extents_of(consumer, self._settings, [one for one in every if one not in offline])
            wanted = [one for one in partitions if one in extents]
            return await self._on_writer_thread(self._intake.starts, extents, positions, wanted)

        return await self._attempt(find) or {}

    async def _on_writer_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._writing.submit(work, *arguments))

    async def _attempt(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """Does the work once. Returns its result, or None if it should be tried again.

        It never raises, since Faust would restart the agent and go on. An error that cannot be retried ends the worker.
        """
        if self._ended.done():
            await asyncio.sleep(0.1)
            return None
        try:
            result = await work()
        except SourceConflict:
            return None
        except (StoreError, BrokerError) as error:
            if str(error) != self._trouble:
                log.warning("%s; trying again", error)
            self._trouble = str(error)
            await asyncio.sleep(_RETRY_SECONDS)
            return None
        except Exception as error:
            self._loop.call_soon_threadsafe(self._end, error)
            await asyncio.sleep(0.1)
            return None
        self._trouble = None
        return result

    def _end(self, error: Exception | None = None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)
