import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot
from tqdm import tqdm

import bnp_models as bnp
from bnp_models.command import main

pytestmark = pytest.mark.xdist_group("southern_women")
QUICK = ["--num-warmup", "100", "--num-samples", "100", "--quiet"]
CLEAN = "id,site,x,y\nann,N,1,0\nbo,S,0,0\ncy,N,2,1\n"


def test_the_example(capsys):
    assert main(["traits", "--example", "southern_women"]) == 0
    out, err = capsys.readouterr()
    assert "num_unseen" in out
    assert "Converged" in out
    assert "Sampling" in err


@pytest.mark.slow
def test_the_mixture_example(tmp_path, capsys):
    assert main(["dpp", "--example", "penguins", "--json", "--out", str(tmp_path), *QUICK]) == 0
    assert json.loads(capsys.readouterr().out)["missing_cells"] == 8
    labels = pd.read_csv(tmp_path / "labels.csv")["cluster"]
    # The rows are in order of species.
    species = labels[:152], labels[152:276], labels[276:]
    assert len({each.mode()[0] for each in species}) == 3
    assert (tmp_path / "overview.png").exists()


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


def test_results_are_written_as_text_and_never_overwritten_unasked(tmp_path, capsys, monkeypatch):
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
    assert bnp.load(tmp_path / "out/fit.nc").labels.tolist() == same.labels.tolist()
    assert labels["id"][:2].tolist() == ["'=SUM(A1)", "Laura Mandeville"]
    assert main(arguments) == 1
    assert "already exists" in capsys.readouterr().err
    monkeypatch.setattr("bnp_models.command.write_figure", lambda *_: None)
    assert main([*arguments, "--overwrite"]) == 0
    assert not (tmp_path / "out/overview.png").exists()  # the earlier one is not left behind


def test_known_groups(tmp_path, capsys):
    (tmp_path / "in.csv").write_text(CLEAN.replace("N", "NA"))
    arguments = ["--ignore", "id", "--groups", "site", "--family", "poisson", "--naive", *QUICK]
    assert main(["traits", str(tmp_path / "in.csv"), *arguments, "--out", str(tmp_path)]) == 0
    assert "no unseen traits" in capsys.readouterr().out
    assert (tmp_path / "labels.csv").read_text() == "row,cluster,group\n2,0,NA\n3,1,S\n4,0,NA\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("2,1", "2,"), "row 'cy', column 'y' is missing"),
        (CLEAN.replace("2,1", "2,"), "--missing absent to read such cells as 0, or --missing drop"),
        (CLEAN.replace("2,1", "2,1O"), "row 'cy', column 'y' is not a number"),
        (CLEAN.replace("2,1", "2,-1"), "row 'cy', column 'y' is negative"),
        (CLEAN.replace("2,1", "2,1e12"), "row 'cy', column 'y' is past the limit"),
        (CLEAN.replace("2,1", '2,"1,000"'), '--decimal "." or --decimal ","'),
        (CLEAN.replace("2,1", "2,1,1"), "Row 4 has 5 cells"),
        (CLEAN.replace(",y", ",x"), "'x' 2 times"),
        (CLEAN.replace("site", "Sites"), "no column 'site'. Did you mean 'Sites'?"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, capsys, text, message):
    (tmp_path / "in.csv").write_text(text)
    assert main(["traits", str(tmp_path / "in.csv"), "--id", "id", "--ignore", "site"]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert message in err
    assert err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a model"),
        ("--versoin", "Did you mean '--version'?"),
        ("trates in.csv", "Did you mean 'traits'?"),
        ("traits", "file --example is required"),
        ("traits in.csv --grups site", "no option --grups. Did you mean '--groups'?"),
        ("traits in.csv --num_chains=2", "Did you mean '--num-chains'?"),
        ("traits in.csv more.csv", "'more.csv' is one argument too many"),
        ("traits in.csv --family poison", "Did you mean 'poisson'?"),
        ("dirichlet in.csv --method newtn", "Did you mean 'newton'?"),
        ("dpp --example pengins", "Did you mean 'penguins'?"),
        ("dpp in.csv --seed x", "invalid int value"),
    ],
)
def test_a_bad_option_gets_one_line(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)


@pytest.mark.parametrize("model", ["", "traits", "dpp", "dirichlet"])
def test_help_has_examples_and_version_is_the_packages(capsys, model):
    for arguments, expected in [(f"{model} -h", "examples:"), ("--version", bnp.__version__)]:
        with pytest.raises(SystemExit, match="0"):
            main(arguments.split())
        assert expected in capsys.readouterr().out


def test_an_untidy_file_gives_the_clean_result_and_says_how(tmp_path, capsys):
    table = bnp.datasets.sediments()
    untidy = table.assign(Total=table.sum(axis=1)).map("{:.2f}%".format).assign(wet="Yes")
    text = "Cores\n" + untidy.to_csv(sep=";").replace(".", ",")
    (tmp_path / "in.csv").write_text(text, "utf-16")
    assert main(["dirichlet", str(tmp_path / "in.csv"), "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["alpha"] == pytest.approx(bnp.dirichlet.fit(table).alpha)
    for said in ["title: 'Cores'", "'Total', which holds totals", "--keep", "with text: 'wet'"]:
        assert said in err


def test_the_long_form_and_blank_cells_give_the_wide_tables_result(tmp_path, capsys):
    table = bnp.datasets.southern_women()
    table.replace({0: "", 1: "Yes"}).to_csv(tmp_path / "blanks.csv")
    table.stack().rename_axis(["who", "event"]).rename("n").to_csv(tmp_path / "long.csv")
    printed = []
    for arguments in [
        ["--example", "southern_women"],
        [str(tmp_path / "blanks.csv"), "--missing", "absent"],
        [str(tmp_path / "long.csv"), "--subject", "who", "--trait", "event", "--count", "n"],
    ]:
        assert main(["traits", *arguments, "--json", *QUICK]) == 0
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0] == printed[1] == printed[2]


@pytest.mark.parametrize("name", ["labels.csv", "summary.json", "fit.nc", "overview.png"])
def test_no_result_is_overwritten_unasked(tmp_path, capsys, name):
    (tmp_path / name).write_text("earlier")
    assert main(["dirichlet", "--example", "sediments", "--out", str(tmp_path)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_figure_takes_names_as_text(tmp_path, capsys):
    # As mathematics, this name would not draw.
    table = bnp.datasets.sediments().rename(columns={"sand": r"$\nonsense$"})
    table.to_csv(tmp_path / "in.csv", index=False)
    assert main(["dirichlet", str(tmp_path / "in.csv"), "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().err == ""
    assert (tmp_path / "overview.png").read_bytes().startswith(b"\x89PNG")
    assert not pyplot.get_fignums()


def test_a_failed_figure_costs_no_results(tmp_path, capsys, monkeypatch):
    table = bnp.datasets.sediments()
    estimate = bnp.dirichlet.fit(table)
    monkeypatch.setattr(type(estimate), "plot", lambda _: 1 / 0)
    assert main(["dirichlet", "--example", "sediments", "--out", str(tmp_path)]) == 0
    assert "not overview.png: division by zero" in capsys.readouterr().err
    assert bnp.load(tmp_path / "fit.nc").alpha == pytest.approx(estimate.alpha)


def test_ctrl_c_writes_what_there_is_and_a_checkpoint_resumes(tmp_path, capsys, monkeypatch):
    def update(bar, iterations):
        steps.append(iterations)
        if len(steps) == 2:  # after warm-up and one chunk of draws
            raise KeyboardInterrupt

    steps = []
    monkeypatch.setattr(tqdm, "update", update)
    monkeypatch.setattr("bnp_models.command.write_figure", lambda *_: None)
    plain = ["traits", "--example", "southern_women", "--json", *QUICK, "--num-samples", "600"]
    folder = tmp_path / "not made yet"
    arguments = [*plain, "--out", str(folder), "--checkpoint", str(folder / "run.nc")]
    assert main(arguments) == 130
    out, err = capsys.readouterr()
    assert json.loads(out)["interrupted"]
    assert "To resume" in err
    assert 0 < bnp.load(folder / "fit.nc").settings.num_draws < 600
    assert len(pd.read_csv(folder / "labels.csv")) == 18
    assert main([*arguments, "--overwrite"]) == 0
    resumed = capsys.readouterr().out
    assert main(plain) == 0
    assert resumed == capsys.readouterr().out


@pytest.mark.slow
def test_the_examples_run_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command, **settings):
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # A repository of the working tree, so that uncommitted changes are what is tested.
    source, root = tmp_path / "source", Path(__file__).parents[2]
    shutil.copytree(root / "bnp_models", source / "bnp_models")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(root / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step)
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    run(*pip, "wheel", *offline, "--wheel-dir", "dist", source)
    origins = {"wheel": next(tmp_path.glob("dist/*.whl")), "git": f"git+{source.as_uri()}"}
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    for name, origin in origins.items():
        target = tmp_path / name
        run(*pip, "install", *offline, "--target", target, origin)
        env = cache | os.environ | {"PYTHONPATH": str(target)}
        imported = run(sys.executable, "-c", "import bnp_models as b; print(b.__file__)", env=env)
        assert Path(imported.strip()).is_relative_to(target)
        for arguments, key, expected in [
            (["traits", "--example", "southern_women", *QUICK], "subjects", 18),
            (["dpp", "--example", "penguins", *QUICK], "missing_cells", 8),
            (["dirichlet", "--example", "sediments"], "parts", ["sand", "silt", "clay"]),
        ]:
            printed = run(target / "bin/bnp-models", *arguments, "--json", env=env)
            assert json.loads(printed)[key] == expected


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
