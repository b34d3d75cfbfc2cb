import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jupytext
import numpy as np
import pytest
from matplotlib import pyplot

from tests.monte_carlo import assert_mean

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_jupytext_reads_it(path):
    notebook = jupytext.read(path)
    assert notebook.metadata["kernelspec"]["name"] == "python3"
    assert {cell.cell_type for cell in notebook.cells} == {"markdown", "code"}


@pytest.mark.slow
def test_the_figure_command_saves_each_figure_and_names_a_failure(tmp_path):
    folder = tmp_path / "notebooks"
    folder.mkdir()
    shutil.copy(NOTEBOOKS / "__main__.py", folder)
    (folder / "broken.py").write_text("1 / 0")
    (folder / "fine.py").write_text("from matplotlib.pyplot import *\nfigure()\nfigure('named')")
    command = [sys.executable, "-m", "notebooks", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("These notebooks failed: broken.\n")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"fine_01.png", "named.png"}


@pytest.mark.xdist_group("southern_women")
@pytest.mark.slow
def test_southern_women():
    names = runpy.run_path(str(NOTEBOOKS / "southern_women.py"))
    assert names["fit"].summary().converged
    assert names["naive"].summary().converged


@pytest.mark.slow
def test_infinito(data_folder):
    """The reference values are those of tests/traits/test_infinito.py."""
    names = runpy.run_path(str(NOTEBOOKS / "infinito.py"))
    known, learned = names["known"], names["learned"]
    assert known.summary().converged
    assert learned.summary().converged
    assert_mean(learned.posterior["num_clusters"], 8.80, reference_error=0.01)
    assert_mean(learned.posterior["num_unseen"], 5.59, reference_error=0.01)
    assert_mean(known.posterior["num_unseen"], 6.369, reference_error=5e-4)
    assert_mean(names["first_group_rate"].reshape(4, -1), 34.1, reference_error=0.05)
    assert names["agreement"].shape == (8, 8)
    assert np.count_nonzero(names["agreement"]) == 8
    assert len(pyplot.get_figlabels()) == 7
    pyplot.figure("infinito").canvas.draw()
