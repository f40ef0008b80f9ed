"""Options as Python keywords, for type checkers."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

from stream_recs.api.queries import Id, Similarity


class NeighbourKeywords(TypedDict, total=False):
    k: int
    min_similarity: float
    shrinkage: float
    similarity: Similarity
    negative: bool


class ListKeywords(TypedDict, total=False):
    n: int
    offset: int
    min_support: int
    exclude: Sequence[Id]
    category: Sequence[str] | str
    max_age: str


class RecommendKeywords(ListKeywords, NeighbourKeywords, total=False):
    strategy: str
    include_seen: bool
    seen_types: Sequence[str]
    seen_within: str | None
    explain: bool
    events: Sequence[Mapping[str, Any]]
    items: Sequence[Id]
    candidates: Sequence[Id]


class ReadingKeywords(TypedDict, total=False):
    mapping: Mapping[str, Any]  # as in the `[mapping]` settings, which it adds to
    since: str | float | datetime
    until: str | float | datetime
    rejects: str | Path  # the file or folder for rejected rows
