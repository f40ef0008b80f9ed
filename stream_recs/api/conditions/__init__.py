"""The language of `where`: conditions as in SQL. `model/conditions/` runs them."""

from functools import lru_cache

from stream_recs.api.conditions.tree import Condition, ConditionError

__all__ = ["MAX_LENGTH", "Condition", "ConditionError", "parse"]
MAX_LENGTH = 4000


@lru_cache(maxsize=1024)
def parse(text: str) -> Condition:
    """Raises `ConditionError` if the text is not a condition."""
    from stream_recs.api.conditions.grammar import tree_of  # slow to import, and most queries have no condition

    if len(text) > MAX_LENGTH:
        raise ConditionError(f"is longer than {MAX_LENGTH:,} characters: pass a long list in `params`", MAX_LENGTH)
    return Condition(text, tree_of(text))
