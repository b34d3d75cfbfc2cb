import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.xdist_group("southern_women")
@pytest.mark.parametrize(
    "page", ["README.md", "docs/traits.md", "docs/dpp.md", "docs/dirichlet.md", "docs/saving.md"]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {"__name__": __name__}
    exec("\n".join(blocks), names)
    assert len(names["fit"].summary().table) > 1
