"""How every list is made, for `recommend` and `similar` alike. Each stage has a file in `stages/`."""

from typing import NamedTuple

from stream_recs.api.queries import ListQuery
from stream_recs.api.replies import Reason
from stream_recs.read.context import Context
from stream_recs.read.definitions import Strategy
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.candidates import find_candidates, with_fallbacks
from stream_recs.read.stages.explanation import explain
from stream_recs.read.stages.filters import apply_filters
from stream_recs.read.stages.finalists import rescore_finalists
from stream_recs.read.stages.page import Page, cut_page
from stream_recs.read.stages.profile import load_context
from stream_recs.read.stages.reranking import rerank
from stream_recs.read.stages.score import score
from stream_recs.read.stages.signals import compute_signals
from stream_recs.store.views.view import View


class Listing(NamedTuple):
    context: Context
    page: Page
    reasons: list[list[Reason] | None]  # for each item of the page


def make_list(view: View, query: ListQuery, chosen: Strategy, source: str | None = None) -> Listing:
    """`source` is the item that `similar` is about."""
    context = load_context(view, query, source)
    ranking = Ranking()
    for strategy in with_fallbacks(chosen):
        candidates = find_candidates(context, strategy, ranking)
        values = compute_signals(strategy, candidates)
        scored = score(strategy, candidates, values)
        allowed = apply_filters(context, strategy, scored)
        ranking = ranking.followed_by(rescore_finalists(context, allowed))
        if len(ranking) >= query.offset + query.n:
            break
    ranking = rerank(context, ranking)
    page = cut_page(context, ranking)
    return Listing(context, page, explain(context, ranking, page))
