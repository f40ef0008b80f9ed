"""The usual names of the event types, which every route takes."""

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
_TYPE_OF = {name: own for own, names in _NAMES.items() for name in (own, *names.split())}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold()))


def usual_type(name: str) -> str:
    """The built-in type that a name such as `add_to_cart` stands for, or else the name itself."""
    return _TYPE_OF.get(plain(name[:100]), name)
