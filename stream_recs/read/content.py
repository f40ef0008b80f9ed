"""What the catalogue's content says of how much a user will like an item. `model/content/` has the method."""

import numpy as np

from stream_recs.api import times
from stream_recs.arrays import Floats, Indexes, ItemNumbers, Scores
from stream_recs.model.content.affinity import rated_affinities, with_taste
from stream_recs.model.content.model import ContentModel
from stream_recs.model.content.new_items import content_weight, new_items, promotions
from stream_recs.model.ratings import SCALE, UNRATED
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Parts
from stream_recs.read.history import History
from stream_recs.read.related import Related, shared_users
from stream_recs.read.totals import totals_of
from stream_recs.store.views.catalogue import catalogue_of, details
from stream_recs.store.views.content import content_of
from stream_recs.store.views.lagging import nearly_fresh
from stream_recs.store.views.view import View

_TASTE_WEIGHT = 0.4
_NAMESAKE_LIKENESS = 0.7  # only items this alike have their titles compared
_MOST_NAMESAKES = 20
_LEAST_SHARE = 0.1  # of a score, for one of the user's items to be given as its reason


def content_model(context: Context) -> ContentModel:
    model = content_of(context.view)
    model.set_known(totals_of(context.view).users > 0)
    return model


def has_content(context: Context) -> bool:
    """Whether there is a catalogue, and the user likes something."""
    return bool(context.view.state.catalogue and len(context.shared(History).liked))


def content_scores(candidates: Candidates) -> Scores:
    """About 1 for an item whose nearest known items the user likes. It fades as the item gathers users of its own."""
    context = candidates.context
    scores = context.shared(content_model).scores(candidates.items, context.shared(_affinities))
    return scores * content_weight(totals_of(context.view).users[candidates.items])


def content_parts(candidates: Candidates, indexes: Indexes) -> Parts:
    """The user's own items that each is like. The rest of its score comes from items that they are likely to like."""
    context = candidates.context
    entry_of = {item: entry for entry, item in enumerate(context.ratings.item.tolist())}
    items = candidates.items[indexes]
    amounts = np.zeros((len(items), len(entry_of) + 1))
    for row, item in enumerate(items.tolist()):
        for neighbour, share in context.shared(content_model).shares(item, context.shared(_affinities)).items():
            if share >= _LEAST_SHARE and neighbour in entry_of:
                amounts[row, entry_of[neighbour]] = share
    amounts[:, -1] = ~amounts.any(axis=1)
    scores = content_scores(Candidates(context, items))
    return Parts([*range(len(entry_of)), "like others that suit your taste"], amounts * scores[:, None])


def newest_items(context: Context) -> ItemNumbers:
    """Those with few users, newest first; or none, if content says nothing of this user."""
    return nearly_fresh(context.view, _new_items) if has_content(context) else np.empty(0, np.intp)


def suitable(context: Context, items: ItemNumbers) -> ItemNumbers:
    """Those of some `newest_items` that suit the user well enough to be promoted, best first."""
    if not len(items):
        return items
    model = context.shared(content_model)
    scores = model.scores(items, context.shared(_affinities))
    return promotions(items, scores, model.total_weights(items), totals_of(context.view).users[items])


def has_namesake(context: Context, item: int) -> bool:
    """Whether the user has met an item of the same title, such as the same product under another code."""
    own = context.ratings.item
    alike = own[context.shared(content_model).index.likeness(item, own) >= _NAMESAKE_LIKENESS][:_MOST_NAMESAKES]
    if not len(alike):
        return False
    names = [context.view.items.names[one] for one in [item, *alike.tolist()]]
    title, *others = (fields.get("title") for fields in details(context.view, names))
    return bool(title) and title in others


def _new_items(view: View) -> ItemNumbers:
    catalogue = catalogue_of(view)
    now = times.now()
    on_offer = catalogue.listed & catalogue.is_current(np.arange(len(view.items)), now)
    return new_items(totals_of(view).users, on_offer, catalogue.arrivals(now))


def _affinities(context: Context) -> Floats:
    """By item number: the user's own ratings, and what behaviour says of the items that they have not rated."""
    related = context.shared(Related)
    is_rated = context.ratings.rating != UNRATED
    rated = rated_affinities(
        len(context.view.items), context.ratings.item[is_rated], context.ratings.rating[is_rated] / SCALE
    )
    return with_taste(rated, related.items, context.shared(shared_users), _TASTE_WEIGHT)
