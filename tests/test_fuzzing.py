import sys

import pytest

from fuzz import FAULTS, fuzz


@pytest.mark.skipif(sys.platform != "linux", reason="the caps on a child need Linux")
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_never_crash(tmp_path):
    outcomes = dict(fuzz(tmp_path, cases=3, seed=0))
    assert {counts.total() for counts in outcomes.values()} == {3}
    assert {name: counts for name, counts in outcomes.items() if counts.keys() & FAULTS} == {}
