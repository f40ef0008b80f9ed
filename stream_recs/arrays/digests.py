"""Stable digests of texts and numbers."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from stream_recs.arrays import Digests, Integers, Mask, Texts
from stream_recs.arrays.grouping import numbered


def digests_of(texts: Sequence[str] | Texts) -> Digests:
    """64 bits for each text. Stored data holds them, so they must stay as they are."""
    distinct, codes = numbered(texts)
    digests = (xxh3_64_intdigest(text.encode()) for text in distinct)
    return np.fromiter(digests, np.uint64, len(distinct)).view(np.int64).take(codes)


def mixed(first: Integers, *others: Integers | Mask | int) -> Digests:
    """One digest of 64 bits for each row of some columns of whole numbers. It is 0 for a row of zeros."""
    digest = np.zeros(len(first), np.uint64)
    for column in (first, *others):
        digest ^= np.asarray(column, np.int64).view(np.uint64)
        digest *= np.uint64(0x9E37_79B9_7F4A_7C15)
        digest ^= digest >> np.uint64(29)
        digest *= np.uint64(0xBF58_476D_1CE4_E5B9)
        digest ^= digest >> np.uint64(32)
    return digest.view(np.int64)
