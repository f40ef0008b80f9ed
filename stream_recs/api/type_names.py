"""The usual names of the event types, which every route takes."""

import re
from functools import lru_cache
from unicodedata import normalize

_NAMES = {
    "click": "clicked view viewed pageview productview productviewed productclicked viewitem visit detail",
    "play": "played watch watched listen listened stream",
    "skip": "skipped",
    "purchase": "purchased buy bought transaction order ordercompleted transactionitem",
    "refund": "refunded return returned orderrefunded",
    "save": "saved addtocart cart productadded bookmark wishlist addtowishlist productaddedtowishlist"
    " favorite favourite",
    "share": "shared productshared",
    "like": "liked thumbsup",
    "dislike": "disliked thumbsdown",
    "rate": "rated rating",
    "impression": "impressions",
}
_TYPE_SUFFIX = re.compile(r":(token|float)(_seq)?$|:(int|string|str|text|bool)$")
_TYPE_OF = {name: own for own, names in _NAMES.items() for name in (own, *names.split())}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation, and any type after it, as in `user_id:token`."""
    return "".join(filter(str.isalnum, normalize("NFKC", without_type(name)).casefold()))


def without_type(name: str) -> str:
    return _TYPE_SUFFIX.sub("", name)


def usual_type(name: str) -> str:
    """The built-in type that a name such as `add_to_cart` stands for, or else the name itself."""
    return _TYPE_OF.get(plain(name[:100]), name)
