"""The pages' examples. pytest also runs the docstrings', and .ci/run the README's commands."""

import re
import shlex
from pathlib import Path

import pytest

import bnp_models as bnp
from bnp_models.command import main
from bnp_models.inference.result import Result

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_the_input_pages_files():
    wide = bnp.datasets.southern_women().rename_axis("plot").reset_index()
    wide.insert(1, "region", ["north"] * 9 + ["south"] * 9)
    wide.to_excel("plots.xlsx", index=False)
    long = wide.melt(["plot", "region"], var_name="species", value_name="n")
    long.to_csv("sightings.csv", index=False)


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
    if page.name == "input.md":
        write_the_input_pages_files()
    names = {"__name__": __name__}
    exec("\n".join(examples(page)), names)
    results = [value for value in names.values() if isinstance(value, Result)]
    assert results
    assert all(len(result.summary().table) > 1 for result in results)


@pytest.mark.slow
@pytest.mark.xdist_group("southern_women")
def test_the_first_command_prints_what_the_diagnostics_page_explains(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (command,) = examples(ROOT / "docs/getting_started.md", "sh")
    assert main(shlex.split(command)[1:]) == 0
    facts, table, verdict = capsys.readouterr().out.split("\n\n")
    header, *rows = table.splitlines()
    names = re.findall(r"^\S.*?(?=  )", facts, re.MULTILINE) + header.split()
    names += [row.split()[0] for row in rows if "_" in row]
    page = (ROOT / "docs/diagnostics.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in page] == []
    assert verdict in page
