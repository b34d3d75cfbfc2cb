import runpy
from pathlib import Path

import pytest


@pytest.mark.xdist_group("southern_women")
def test_southern_women():
    names = runpy.run_path(str(Path(__file__).parents[1] / "notebooks/southern_women.py"))
    assert names["fit"].summary().converged
    assert names["naive"].summary().converged
