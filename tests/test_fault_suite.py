"""Each kind of fault once. `python -m benchmarks.faults` injects a hundred."""

import pytest

from tests.support.faults import ON_A_CLUSTER, ON_ONE_SERVER, Rig


@pytest.mark.slow
@pytest.mark.parametrize("faults", [ON_ONE_SERVER, ON_A_CLUSTER], ids=["one server", "a cluster"])
def test_no_acknowledged_event_is_lost_or_doubled(tmp_path, faults):
    with Rig(tmp_path, seed=0, clustered=faults is ON_A_CLUSTER) as rig:
        for fault in faults:
            rig.inject(fault)
