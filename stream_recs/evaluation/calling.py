"""`evaluate`, as Python calls it."""

from pathlib import Path
from typing import Unpack

from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import InputError
from stream_recs.api.mapping import ReadingKeywords, read_options
from stream_recs.api.settings import load_settings
from stream_recs.client.calls import Frame
from stream_recs.evaluation import evaluate as evaluating
from stream_recs.files.catalogue.reader import read_catalogue
from stream_recs.files.formats.files import sources_of
from stream_recs.files.logs.reader import Reading
from stream_recs.files.logs.watcher import Watcher


def evaluate(
    *logs: str | Path | Frame,
    items: str | Path | Frame | None = None,
    questions: int = 300,
    all_strategies: bool = False,
    **options: Unpack[ReadingKeywords],
) -> evaluating.Evaluation:
    """Scores the strategies on logs or data frames, in a throwaway store. `items` is a catalogue."""
    if not logs or questions < 100:
        raise InputError("evaluate needs a log, and at least 100 questions")
    settings = load_settings()
    catalogues = sources_of([] if items is None else [items])
    catalogue = read_catalogue(catalogues, read_options(CatalogueOptions, settings.catalogue), Watcher()).entries
    plan = evaluating.Plan(questions, settings.ratings, catalogue, all_strategies)
    return evaluating.evaluate(sources_of(logs), Reading.of(settings, options), plan, Watcher())
