import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from scipy import stats

from tests.monte_carlo import FALSE_ALARM

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def test_the_notebook_on_unseen_traits():
    names = runpy.run_path(str(ROOT / "notebooks/unseen_traits.py"))
    assert len(plt.get_fignums()) == 3
    accuracy = names["accuracy"]
    held = accuracy["intervals_holding_truth"].sum()
    assert stats.binom.cdf(held, len(names["estimates"]), 0.95) > FALSE_ALARM
    assert (accuracy["model_rmse"] < accuracy["chao2_rmse"]).all()
    clusters = names["clusters"]
    assert clusters["naive"].sum() > clusters["with unseen traits"].sum()


@pytest.mark.xdist_group("southern_women")
def test_the_manuals_examples_run():
    page, names = (ROOT / "docs/trait_answers.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["fit"].predict(names["newcomers"]).tolist() == names["fit"].labels[:2].tolist()
