"""NumPy arrays, named by what they hold. The modules beside this one have the idioms that the whole package shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # only for code that works alike on any values
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]
Records = NDArray[np.void]
Cells = NDArray[np.uint64]  # of a table: two sums of 32 bits in each

Integers = NDArray[np.integer[Any]]
Indexes = Integers  # into another array
ItemNumbers = Integers
UserNumbers = Integers
Owners = Integers  # each a user's index in a batch
Counts = Integers
Times = Integers  # microseconds since 1970
Digests = Integers
Hundredths = Integers  # ratings, times 100

Floats = NDArray[np.floating[Any]]
Scores = Floats  # higher is better

# Once glibc has freed a block this large, it reuses smaller ones. Until then it hands each temporary back to the
# kernel, and faulting the pages in again takes as long as the arithmetic.
np.empty(30 << 20, np.uint8)
