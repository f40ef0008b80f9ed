"""A process's model of the items' content, kept up to date with the catalogue.

Small changes are taken in by the next query. In a server with a large catalogue, whatever would take long is done by
another thread, on a new model, while queries go on with the old one.
"""

import re
from collections.abc import Mapping
from concurrent.futures import Future
from functools import lru_cache
from threading import Thread
from typing import Any

from stream_recs.api.attributes import is_stock
from stream_recs.model.content.model import ContentModel
from stream_recs.model.content.terms import Content
from stream_recs.store.schema.state import State
from stream_recs.store.views.catalogue import Follower
from stream_recs.store.views.view import View

_FIELDS = ("title", "description", "categories", "data", "vector", "attributes")
_CONFIDENTIAL = re.compile(r"cost|margin|profit")
_MANY_CHANGES = 2000


class _Copy:
    def __init__(self, view: View) -> None:
        self.follower = Follower(view)
        self.model = ContentModel()
        self._described: str | None = None  # the last change to more than stock that it has

    def pass_over_stock(self, state: State) -> None:
        if state.described == self._described:
            self.follower.version = state.catalogue

    def catch_up(self, state: State, *, may_refit: bool = True) -> None:
        if state.catalogue != self.follower.version:
            changes = self.follower.changes(state.catalogue, _FIELDS)
            self.model.put(((item, _content(fields)) for item, fields in changes), may_refit=may_refit)
        self._described = state.described


def _content(fields: Mapping[str, Any]) -> Content:
    """Attributes count as `data` does, but for stock, and for those that a likeness must not give away."""
    attributes = {name.lower(): value for name, value in (fields["attributes"] or {}).items()}
    data = fields["data"] or {}
    repeated = {name.lower() for name in data}
    data |= {name: value for name, value in attributes.items() if _tells_likeness(name) and name not in repeated}
    return Content(fields["title"], fields["description"], fields["categories"], data, fields["vector"])


@lru_cache(maxsize=4096)
def _tells_likeness(attribute: str) -> bool:
    return not is_stock(attribute) and not _CONFIDENTIAL.search(attribute)


class _Kept:
    copy: _Copy | None = None
    next_copy: Future[_Copy] | None = None


def content_of(view: View) -> ContentModel:
    kept = view.kept(_Kept)
    if kept.next_copy and kept.next_copy.done():
        if not kept.next_copy.exception():  # or else Redis was away, and it is begun again
            kept.copy = kept.next_copy.result()
        kept.next_copy = None
    if kept.copy:
        kept.copy.pass_over_stock(view.state)
    if not kept.copy or kept.copy.follower.is_obsolete(view):
        kept.copy = _Copy(view)

    copy = kept.copy
    must_be_quick = view.serves_many and view.is_large
    is_far_behind = must_be_quick and copy.follower.backlog(view.state.catalogue) > _MANY_CHANGES
    if not is_far_behind:
        copy.catch_up(view.state, may_refit=not must_be_quick)
    if must_be_quick and (is_far_behind or copy.model.index.needs_refit) and not kept.next_copy:
        kept.next_copy = Future()
        Thread(target=_build, args=(_Copy(view), view.state, kept.next_copy), name="content", daemon=True).start()
    return copy.model


def _build(copy: _Copy, state: State, result: Future[_Copy]) -> None:
    try:
        copy.catch_up(state)
        result.set_result(copy)
    except Exception as error:
        result.set_exception(error)
