"""Puts the largest parts of each listed item's score into words that a site can show."""

from collections.abc import Iterator

import numpy as np

from stream_recs.api.replies import Reason
from stream_recs.arrays import Floats, Indexes, ItemNumbers, Mask
from stream_recs.arrays.grouping import among
from stream_recs.model.facts import Kind, Word
from stream_recs.read.context import Context
from stream_recs.read.definitions import Parts, Source, leads
from stream_recs.read.ranking import Note, Ranking, Workings
from stream_recs.read.stages.page import Entry
from stream_recs.read.totals import totals_of
from stream_recs.store.views.catalogue import catalogue_of, details

_MOST_REASONS = 3
_COMMON_SHARE = 0.7  # of all users
_FEW_USERS = 20
_ITEMS_AT_ONCE = 128  # which keeps a signal's parts small
Causes = list[tuple[Source, float]]  # of one item's score, largest first


def explain(context: Context, ranking: Ranking, page: list[Entry]) -> list[list[Reason]]:
    """For each entry, the reasons for its score, and then what the site's rules did to it."""
    items = context.view.numbers_of([entry.item for entry in page])
    causes: dict[int, Causes] = {}
    for workings in reversed(ranking.workings):  # so that the strategy which ranked an item has the last word
        causes.update(_causes_by_item(workings, items))
    wording = _Wording(context, {source for own in causes.values() for source, _ in own})

    notes = [list(entry.notes) for entry in page]
    for note, noted_items in ranking.notes:
        for index in np.flatnonzero(np.isin(items, noted_items)).tolist():
            notes[index].append(note)
    explanations = []
    for item, own_notes in zip(items.tolist(), notes, strict=True):
        reasons = wording.reasons(causes.get(item, [])) + [Reason(_text_of(context, note), 0) for note in own_notes]
        explanations.append(reasons or [Reason("fills the list", 0)])
    return explanations


def _text_of(context: Context, note: Note) -> str:
    return (note.public_text if context.query.origin.is_public else "") or note.text


def _causes_by_item(workings: Workings, items: ItemNumbers) -> Iterator[tuple[int, Causes]]:
    scored = workings.candidates.items
    indexes = scored.searchsorted(items[among(items, scored)])
    for start in range(0, len(indexes), _ITEMS_AT_ONCE):
        some = indexes[start : start + _ITEMS_AT_ONCE]
        sources, amounts = _parts_of_scores(workings, some)
        largest = np.argsort(-amounts, axis=1, kind="stable")[:, :_MOST_REASONS]
        for item, own, columns in zip(scored[some].tolist(), amounts, largest.tolist(), strict=True):
            yield item, [(sources[column], float(own[column])) for column in columns if own[column] > 0]


def _parts_of_scores(workings: Workings, indexes: Indexes) -> Parts:
    """Adds up the parts of all signals that have the same source."""
    column_of: dict[Source, int] = {}
    terms: list[tuple[list[int], Floats]] = []
    signals = workings.strategy.signals if workings.are_finalists else workings.strategy.cheap_signals
    for signal, weight in zip(signals, workings.weights, strict=False):
        if signal.parts:
            parts = signal.parts(workings.candidates, indexes)
        elif signal.words:
            values = signal.values(workings.candidates)
            parts = Parts([signal.words], (leads(values) if workings.are_finalists else values)[indexes, None])
        else:
            continue
        columns = [column_of.setdefault(source, len(column_of)) for source in parts.sources]
        terms.append((columns, weight * parts.amounts))
    amounts = np.zeros((len(indexes), len(column_of)))
    for columns, term in terms:
        amounts[:, columns] += term
    is_telling = workings.candidates.context.shared(_telling_entries)
    amounts *= [bool(source) if isinstance(source, str) else is_telling[source] for source in column_of]
    return Parts(list(column_of), amounts)


def _telling_entries(context: Context) -> Mask:
    """Marks the user's entries that can explain something: not what is unavailable, or what nearly everyone has."""
    view = context.view
    items = context.ratings.item
    is_common = totals_of(view).users[items] > max(_COMMON_SHARE * view.state.users, _FEW_USERS)
    return catalogue_of(view).is_available(items) & ~is_common


class _Wording:
    def __init__(self, context: Context, sources: set[Source]) -> None:
        evidence = context.evidence
        deeds = {
            "liked": evidence.word == Word.LIKE,
            "disliked": evidence.word == Word.DISLIKE,
            "rated": evidence.word >= 0,
            "bought": evidence.purchases > 0,
            "played": evidence.has(Kind.PLAY),
            "saved": evidence.has(Kind.SAVE),
            "shared": evidence.has(Kind.SHARE),
            "viewed": evidence.has(Kind.VISIT),
            "skipped": evidence.skips > 0,
        }
        self._verbs = np.select(list(deeds.values()), list(deeds), "chose")
        self._cart = set(context.query.items)
        names = context.view.items.names
        self._items = {entry: names[int(evidence.item[entry])] for entry in sources if isinstance(entry, int)}
        items = list(self._items.values())
        found = zip(items, details(context.view, items), strict=True)
        self._titles = {item: fields.get("title") or item for item, fields in found}

    def reasons(self, causes: Causes) -> list[Reason]:
        return [self._reason(source, amount) for source, amount in causes]

    def _reason(self, source: Source, amount: float) -> Reason:
        if isinstance(source, str):
            return Reason(source, amount)
        item = self._items[source]
        if item in self._cart:
            return Reason(f"because {self._titles[item]} is in your cart", amount, item)
        return Reason(f"because you {self._verbs[source]} {self._titles[item]}", amount, item)
