"""A hundred faults under load. After each, every count is checked and `verify` is run. A seed may be given."""

import itertools
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.faults import ON_A_CLUSTER, ON_ONE_SERVER, Rig

FAULTS_ON_A_CLUSTER = 30
FAULTS_ON_ONE_SERVER = 70


def schedule(kinds: list[str], count: int, seed: int) -> list[str]:
    """`count` faults in random order, shared among the kinds as evenly as can be."""
    faults = list(itertools.islice(itertools.cycle(kinds), count))
    random.Random(seed).shuffle(faults)
    return faults


def main(seed: int = 0) -> None:
    passed = Counter()
    events = 0
    for kinds, count in ((ON_A_CLUSTER, FAULTS_ON_A_CLUSTER), (ON_ONE_SERVER, FAULTS_ON_ONE_SERVER)):
        with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), seed, clustered=kinds is ON_A_CLUSTER) as rig:
            for fault in schedule(kinds, count, seed):
                print(passed.total() + 1, fault, file=sys.stderr, flush=True)
                rig.inject(fault)
                passed[fault] += 1
            events += rig.events
    print(f"{passed.total()} faults among {events:,} simulated events, none lost or doubled: {dict(passed)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
