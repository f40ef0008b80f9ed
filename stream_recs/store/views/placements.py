"""A process's copy of the placements, which each query that names one brings up to date."""

from stream_recs.store import placements
from stream_recs.store.views.view import View


class _Kept:
    def __init__(self) -> None:
        self.token = ""
        self.by_name: placements.ByName = {}


def placements_of(view: View) -> placements.ByName:
    kept = view.kept(_Kept)
    if kept.token != view.state.placements:
        kept.by_name = placements.read(view.home)
        kept.token = view.state.placements
    return kept.by_name
