import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from bnp_models.inference.result import Result

ROOT = Path(__file__).parents[1]
# The examples on input read files of the user's, and tests/reading covers their forms.
PAGES = [p for p in sorted(ROOT.glob("docs/*.md")) if p.name != "input.md"]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.xdist_group("southern_women")
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.filterwarnings("ignore:.*inplace:DeprecationWarning")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(ROOT / "README.md", id="README.md"),
        *(pytest.param(p, id=p.name, marks=pytest.mark.slow) for p in PAGES if examples(p)),
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    names = {"__name__": __name__}
    try:
        exec("\n".join(examples(page)), names)
    finally:
        pyplot.close("all")
    results = [value for value in names.values() if isinstance(value, Result)]
    assert results
    assert all(len(result.summary().table) > 1 for result in results)
