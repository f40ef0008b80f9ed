"""How every list is made, for `recommend` and `similar` alike. Each stage has a file in `stages/`.

The generators here give None between stages. A server may turn to another list there, since a stage runs faster for
several lists in a row.
"""

from collections.abc import Iterator

import numpy as np

from stream_recs.read.context import Context
from stream_recs.read.ranking import Ranking
from stream_recs.read.stages.boosts import boosted_ceiling
from stream_recs.read.stages.candidates import find_candidates, in_tiers, with_fallbacks
from stream_recs.read.stages.filters import apply_filters
from stream_recs.read.stages.finalists import rescore_finalists
from stream_recs.read.stages.page import Page, cut_page
from stream_recs.read.stages.reranking import rerank
from stream_recs.read.stages.score import score
from stream_recs.read.stages.variety import pool_size


def make_page(context: Context) -> tuple[Ranking, Page]:
    """The page that the query asks for."""
    return next(filter(None, making_page(context)))


def making_page(context: Context) -> Iterator[tuple[Ranking, Page] | None]:
    """It ends with the page. Further items are ranked only if they could change that."""
    for scored in rankings(context):
        yield None
        if scored is not None:
            ranking = rerank(context, scored)
            page = cut_page(context, ranking)
            if _is_settled(context, scored, ranking, page):
                break
    yield ranking, page


def rankings(context: Context) -> Iterator[Ranking | None]:
    """The strategy's finalists; then the same followed by its other items, and by those of each fallback in turn."""
    ranking = Ranking()
    for strategy in with_fallbacks(context.strategy):
        candidates = find_candidates(context, strategy, ranking)
        yield None
        candidates = apply_filters(strategy, candidates)
        yield None
        for tier in in_tiers(strategy, candidates):
            scored = score(strategy, tier)
            yield None
            for part in rescore_finalists(context, scored):
                ranking = ranking.followed_by(part)
                if len(ranking) or not strategy.fallback:
                    yield ranking


def _is_settled(context: Context, scored: Ranking, ranking: Ranking, page: Page) -> bool:
    if page.is_last or len(page.entries) < context.query.n or not len(scored):
        return False
    ceiling = boosted_ceiling(context, scored.ceiling_of_followers)
    is_above = all(entry.score > ceiling for entry in page.entries)
    pool = pool_size(context)
    return is_above and (not pool or int(np.count_nonzero(ranking.scores > ceiling)) >= pool)
