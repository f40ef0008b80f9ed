"""A hundred faults under load. After each, every count is checked and `verify` is run. A seed may be given."""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.faults import ON_A_CLUSTER, ON_ONE_SERVER, Rig


def main(seed: int = 0) -> None:
    passed, events = Counter(), 0
    for kinds, count in ((ON_A_CLUSTER, 30), (ON_ONE_SERVER, 70)):
        with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), seed, clustered=kinds is ON_A_CLUSTER) as rig:
            for fault in random.Random(seed).sample(kinds * (count // len(kinds)), count):
                print(passed.total() + 1, fault, file=sys.stderr, flush=True)
                rig.inject(fault)
                passed[fault] += 1
            events += rig.events
    print(f"{passed.total()} faults among {events:,} simulated events, none lost or doubled: {dict(passed)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
