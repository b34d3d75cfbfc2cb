import json
import subprocess
import sys

import pandas as pd
import pytest

import bnp_models as bnp
from bnp_models.command import main
from bnp_models.reading import read_table

pytestmark = pytest.mark.xdist_group("southern_women")
QUICK = ["--num-warmup", "100", "--num-samples", "100", "--quiet"]
CLEAN = "id,site,x,y\nann,N,1,0\nbo,S,0,0\ncy,N,2,1\n"


def test_the_example(capsys):
    assert main(["traits", "--example", "southern_women"]) == 0
    out, err = capsys.readouterr()
    assert "num_unseen" in out
    assert "Converged" in out
    assert "Sampling" in err


def test_the_mixture_example(tmp_path, capsys):
    assert main(["dpp", "--example", "penguins", "--json", "--out", str(tmp_path), *QUICK]) == 0
    assert json.loads(capsys.readouterr().out)["missing_cells"] == 8
    labels = pd.read_csv(tmp_path / "labels.csv")["cluster"]
    # The rows are in order of species.
    species = labels[:152], labels[152:276], labels[276:]
    assert len({each.mode()[0] for each in species}) == 3


def test_dirichlet_estimates(tmp_path, capsys):
    table = bnp.datasets.sediments()
    table.assign(total=2).to_csv(tmp_path / "in.csv", index=False)
    assert main(["dirichlet", str(tmp_path / "in.csv"), "--weights", "total", "--json"]) == 0
    printed, same = json.loads(capsys.readouterr().out), bnp.dirichlet.fit(table, [2] * 120)
    assert printed["alpha"] == pytest.approx(same.alpha)
    assert printed["quantities"]["silt"] == pytest.approx(same.table().loc["silt"].to_dict())
    assert main(["dirichlet", "--example", "sediments", "--ignore", "clay"]) == 1
    assert "--normalize" in capsys.readouterr().err
    assert main(["dirichlet", "--example", "sediments", "--num-chains", "2"]) == 1
    assert "--num-chains has no effect" in capsys.readouterr().err


@pytest.mark.xdist_group("dirichlet mixtures")
def test_dirichlet_mixture(tmp_path, capsys):
    arguments = ["--example", "sediments", "--components", "1", "2", "--out", str(tmp_path)]
    assert main(["dirichlet", *arguments]) == 0
    assert "bic" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "labels.csv")["cluster"].nunique() == 2


def test_results_are_written_as_text_and_never_overwritten_unasked(tmp_path, capsys):
    table = bnp.datasets.southern_women().rename({"Evelyn Jefferson": "=SUM(A1)"})
    table.assign(note="none").to_csv(tmp_path / "in.csv")
    arguments = ["traits", str(tmp_path / "in.csv"), "--id", "id", "--ignore", "note", *QUICK]
    arguments += ["--prior", "paper", "--seed", "2", "--json", "--out", str(tmp_path / "out")]
    assert main(arguments) == 0
    same = bnp.traits.fit(
        table,
        prior=bnp.traits.Prior.paper(14),
        seed=2,
        num_warmup=100,
        num_samples=100,
        progress_bar=False,
    )
    printed = json.loads(capsys.readouterr().out)
    assert printed["quantities"]["a"]["mean"] == pytest.approx(float(same.posterior["a"].mean()))
    assert printed == json.loads((tmp_path / "out/summary.json").read_text())
    labels = pd.read_csv(tmp_path / "out/labels.csv")
    assert labels["cluster"].tolist() == same.labels.tolist()
    assert labels["id"][:2].tolist() == ["'=SUM(A1)", "Laura Mandeville"]
    assert main(arguments) == 1
    assert "already exists" in capsys.readouterr().err
    assert main([*arguments, "--overwrite"]) == 0


def test_known_groups(tmp_path, capsys):
    (tmp_path / "in.csv").write_text(CLEAN.replace("N", "NA"))
    arguments = ["--ignore", "id", "--groups", "site", "--family", "poisson", "--naive", *QUICK]
    assert main(["traits", str(tmp_path / "in.csv"), *arguments, "--out", str(tmp_path)]) == 0
    assert "no unseen traits" in capsys.readouterr().out
    assert (tmp_path / "labels.csv").read_text() == "row,cluster,group\n2,0,NA\n3,1,S\n4,0,NA\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1", "1.0") + ",,,\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "in.csv").write_bytes(text.encode())
    table = read_table(
        tmp_path / "in.csv", id_column="id", ignore=["site"], labels=None, amounts=[]
    )
    assert table.to_dict() == {"x": {"ann": 1, "bo": 0, "cy": 2}, "y": {"ann": 0, "bo": 0, "cy": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("2,1", "2,"), "row 'cy', column 'y' is missing"),
        (CLEAN.replace("2,1", "2,1O"), "row 'cy', column 'y' is not a number"),
        (CLEAN.replace("2,1", "2,-1"), "row 'cy', column 'y' is negative"),
        (CLEAN.replace("2,1", "2,1,1"), "Row 4 has 5 cells"),
        (CLEAN.replace(",y", ",x"), "'x' 2 times"),
        (CLEAN.replace(",", ";"), "commas"),
        (CLEAN.replace("site", "place"), "no column 'site'"),
        (CLEAN.replace(",y", ",Total"), "'Total' holds totals"),
        (CLEAN + "Total,,3,1\n", "holds totals"),
        (CLEAN.replace(",x", ","), "no heading, such as row numbers"),
        (CLEAN.replace(",x", ",ID"), "holds ids or row numbers"),
        ("id,site,x,role\nann,N,1,boss\n", "'role' holds text"),
        (CLEAN.replace("ann", "Zoë"), "not UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, capsys, text, message):
    (tmp_path / "in.csv").write_bytes(text.encode("cp1252"))
    assert main(["traits", str(tmp_path / "in.csv"), "--id", "id", "--ignore", "site"]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert message in err
    assert err.count("\n") == 1


def test_importing_leaves_jax_alone_and_arviz_unloaded():
    script = (
        "import sys, jax, bnp_models\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"
        "loaded = {'arviz', 'matplotlib'} & set(sys.modules)\n"
        "print(jax.device_count(), jax.config.jax_enable_x64, loaded)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "3 False set()\n"
