"""How often others met it within a few steps of what the user has just skipped or rated low.

On some sites that still tells where the user is looking, so its weight is only learned.
"""

from stream_recs.read.definitions import Signal
from stream_recs.read.related import Personal, Sum

SIGNAL = Signal("passed", Personal(Sum.PASSED), starting_weight={"visit": 0, "back": 0, "short": 0, "niche": 0})
