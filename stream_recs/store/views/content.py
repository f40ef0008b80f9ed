"""A process's model of the items' content, kept up to date with the catalogue.

Small changes are taken in by the next query. In a server with a large catalogue, whatever would take long is done by
another thread, on a new model, while queries go on with the old one.
"""

from concurrent.futures import Future
from threading import Thread

from stream_recs.model.content.model import ContentModel
from stream_recs.model.content.terms import Content
from stream_recs.store.views.catalogue import Follower
from stream_recs.store.views.view import View

_FIELDS = ("title", "description", "categories", "data", "vector")
_LARGE_CATALOGUE = 10_000
_MANY_CHANGES = 2000


class _Copy:
    def __init__(self, view: View) -> None:
        self.follower = Follower(view)
        self.model = ContentModel()

    def catch_up(self, version: str, *, may_refit: bool = True) -> None:
        if version != self.follower.version:
            changes = self.follower.changes(version, _FIELDS)
            self.model.put(((item, Content(**fields)) for item, fields in changes), may_refit=may_refit)


class _Kept:
    copy: _Copy | None = None
    next_copy: Future[_Copy] | None = None


def content_of(view: View) -> ContentModel:
    kept = view.kept(_Kept)
    if kept.next_copy and kept.next_copy.done():
        if not kept.next_copy.exception():  # or else Redis was away, and it is begun again
            kept.copy = kept.next_copy.result()
        kept.next_copy = None
    if not kept.copy or kept.copy.follower.is_obsolete(view):
        kept.copy = _Copy(view)

    copy = kept.copy
    version = view.state.catalogue
    must_be_quick = view.serves_many and len(view.items) > _LARGE_CATALOGUE
    is_far_behind = must_be_quick and copy.follower.backlog(version) > _MANY_CHANGES
    if not is_far_behind:
        copy.catch_up(version, may_refit=not must_be_quick)
    if must_be_quick and (is_far_behind or copy.model.index.needs_refit) and not kept.next_copy:
        kept.next_copy = Future()
        Thread(target=_build, args=(_Copy(view), version, kept.next_copy), name="content", daemon=True).start()
    return copy.model


def _build(copy: _Copy, version: str, result: Future[_Copy]) -> None:
    try:
        copy.catch_up(version)
        result.set_result(copy)
    except Exception as error:
        result.set_exception(error)
