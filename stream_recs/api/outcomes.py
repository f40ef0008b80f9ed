"""What became of events, one by one and counted."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import msgspec
import numpy as np

from stream_recs.api.errors import IngestInterrupted, SettingsError, StreamRecsError
from stream_recs.api.replies import RETRY_ADVICE, PartialReceipt, Receipt, Rejection
from stream_recs.arrays import Integers


class Outcome(IntEnum):
    ACCEPTED = 0
    DUPLICATE = 1
    IGNORED = 2
    REJECTED = 3
    SKIPPED = 4
    UNSENT = 5
    IN_DOUBT = 6


@dataclass(frozen=True, slots=True)
class Outcomes:
    """What became of each record of a batch."""

    outcome: Integers
    causes: dict[int, str]  # of the rejected, by index
    failure: StreamRecsError | None = None

    @classmethod
    def unsent(cls, size: int) -> "Outcomes":
        return cls(np.full(size, Outcome.UNSENT, np.int8), {})

    def reject(self, causes: Mapping[int, str]) -> None:
        self.outcome[list(causes)] = Outcome.REJECTED
        self.causes.update(causes)

    def receipt(self, start: int, end: int) -> Receipt:
        """The receipt for the records that one caller sent."""
        outcome = self.outcome[start:end].tolist()
        accepted = outcome.count(Outcome.ACCEPTED)
        duplicates = outcome.count(Outcome.DUPLICATE)
        ignored = outcome.count(Outcome.IGNORED)
        if accepted + duplicates + ignored == len(outcome):
            return Receipt(accepted, duplicates, ignored, [])
        rejected = [Rejection(at, self.causes[start + at]) for at, one in enumerate(outcome) if one == Outcome.REJECTED]
        retry = [at for at, one in enumerate(outcome) if one in (Outcome.UNSENT, Outcome.IN_DOUBT)]
        if not retry:
            return Receipt(accepted, duplicates, ignored, rejected)
        error = f"{self.failure}{RETRY_ADVICE}"
        if Outcome.IN_DOUBT in outcome:
            error += "; some may have been stored, and those without an id would then count twice"
        return PartialReceipt(accepted, duplicates, ignored, rejected, error, retry)

    def receipt_or_raise(self) -> Receipt:
        """The receipt for the whole batch. Raises `IngestInterrupted` if some of it has to be sent again."""
        if isinstance(self.failure, SettingsError):
            raise self.failure
        receipt = self.receipt(0, len(self.outcome))
        if isinstance(receipt, PartialReceipt):
            raise IngestInterrupted(receipt)
        return receipt


class Tally(msgspec.Struct):
    """How many of a log's rows had each outcome. Rows that an earlier run took are `duplicates`."""

    accepted: int = 0
    duplicates: int = 0
    ignored: int = 0
    rejected: int = 0
    skipped: int | msgspec.UnsetType = msgspec.UNSET  # only where the mapping or a range of times passed over rows

    def skip(self, rows: int) -> None:
        if rows:
            self.skipped = (self.skipped or 0) + rows

    def add(self, outcome: Integers) -> None:
        counts = np.bincount(outcome, minlength=len(Outcome)).tolist()
        self.accepted += counts[Outcome.ACCEPTED]
        self.duplicates += counts[Outcome.DUPLICATE]
        self.ignored += counts[Outcome.IGNORED]
        self.rejected += counts[Outcome.REJECTED]
        self.skip(counts[Outcome.SKIPPED])
