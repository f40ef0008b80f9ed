"""Auto: a learned blend of the signals in `signals/`. It ranks the items that are related to the user's, or hot.

    score(j) = Σ weight(signal) · signal(j),  where  weight(signal) = Σ feature(user) · learned(feature, signal)

The features say what the occasion is (`history.py`). `model/blend.py` says how the weights are learned, and
`write/training.py` when. All other items follow, as `for_anyone.py` ranks them.

>>> recs.recommend("Ben", explain=True)[0].explanation[0].text
'because you rated Dr. Dog'
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from stream_recs.arrays import Floats, Indexes, ItemNumbers, Scores
from stream_recs.arrays.kernels import kernel
from stream_recs.model.blend import Weights
from stream_recs.model.content.new_items import MAX_NEW_USERS
from stream_recs.read.content import content_scores, has_content
from stream_recs.read.context import Candidates, Context
from stream_recs.read.definitions import Signal, Strategy
from stream_recs.read.history import UserFeatures, features_of
from stream_recs.read.related import Related, Sum, of_candidates, shared_users
from stream_recs.read.signals import SIGNALS
from stream_recs.read.stages.signals import blended
from stream_recs.read.statistics import approval_of, for_everyone
from stream_recs.read.strategies import for_anyone
from stream_recs.read.totals import totals_of
from stream_recs.store.views.view import View

_LEAST_APPROVAL = math.log(0.25)  # an item that its users like so much less than usual is no candidate
_HOT_PROSPECT = 10  # more than the two signals can add up to


def _by_feature(signal: Signal) -> Mapping[str, float]:
    weight = signal.starting_weight
    return dict.fromkeys(("visit", "back", "undated"), weight) if isinstance(weight, int | float) else weight


_SIGNALS = sorted(SIGNALS, key=lambda signal: signal.is_costly)
STARTING_WEIGHTS = Weights(
    UserFeatures._fields,
    tuple(signal.name for signal in _SIGNALS),
    np.array([UserFeatures(**_by_feature(signal)) for signal in _SIGNALS], float).T,
)
# A signal learns a weight for each feature that it has a starting weight for.
IS_LEARNED = np.array(
    [[one.is_learned and name in _by_feature(one) for one in _SIGNALS] for name in UserFeatures._fields]
)


def learned_weights(view: View) -> Floats:
    """By feature and signal. Each shard learns from its own users, and this is their mean."""
    shards = view.learned_weights()
    if not shards:
        return STARTING_WEIGHTS.values
    total = sum((weights.examples + 1) * completed(weights) for weights in shards)
    return np.asarray(total / sum(weights.examples + 1 for weights in shards))


@lru_cache(maxsize=256)
def completed(learned: Weights) -> Floats:
    """By feature and signal: the learned weight where there is one, and else the starting weight."""
    return np.where(IS_LEARNED, STARTING_WEIGHTS.updated_from(learned).values, STARTING_WEIGHTS.values)


def scores_of(candidates: Candidates) -> Scores:
    """The blend of the signals that are not costly."""
    return blended(STRATEGY.cheap_signals, _weights(candidates.context), candidates)


def _weights(context: Context) -> Floats:
    weights: Floats = features_of(context) @ context.view.derived(learned_weights)
    return weights


def _candidates(context: Context) -> ItemNumbers:
    items = _related_or_hot(context)
    if context.query.candidates is None or not has_content(context):
        return items
    given = context.view.numbers_of(context.query.candidates)
    new = np.unique(given[(given >= 0) & (totals_of(context.view).users[given] <= MAX_NEW_USERS)])
    return np.union1d(items, new[content_scores(Candidates(context, new)) > 0])


def _related_or_hot(context: Context) -> ItemNumbers:
    """None, if no other item shares a user with those that the user likes."""
    related = context.shared(Related)
    eligible = _is_eligible(Candidates(context, related.items))
    return _chosen(related.items, shared_users(context), related.hot, eligible)


@kernel("int64[:] float32[:] int64[:] float32[:]")
def _chosen(items: ItemNumbers, shared: Scores, hot: Indexes, eligible: Scores) -> ItemNumbers:
    is_chosen = shared > 0
    if is_chosen.any():
        is_chosen[hot] = True
    return items[is_chosen & (eligible > 0)]


def _prospects(candidates: Candidates) -> Scores:
    """How close each is to the user's items. The hot ones come before all."""
    related = candidates.context.shared(Related)
    prospects = related.values[Sum.TOGETHER] + related.values[Sum.NEAR]
    prospects[related.hot] += _HOT_PROSPECT
    return of_candidates(candidates, prospects)


@for_everyone
def _is_eligible(candidates: Candidates) -> Scores:
    is_approved = approval_of(candidates.view, candidates.items) > _LEAST_APPROVAL
    has_fans = totals_of(candidates.view).fans[candidates.items] > 0
    return (is_approved & has_fans).astype(np.float32)


STRATEGY = Strategy(
    _SIGNALS,
    _candidates,
    _weights,
    fallback=for_anyone.STRATEGY,
    prospects=_prospects,
    needs_user=False,
    variety=0.05,
    promotes_new_items=True,
    heeds_impressions=True,
    options=("fatigue", "exploration"),
)
