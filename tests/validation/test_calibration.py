from dataclasses import replace

import numpyro.distributions as dist
import pytest
from matplotlib.image import imread

from bnp_models import dirichlet
from tests.monte_carlo import FALSE_ALARM
from validation.calibration import traits
from validation.calibration.__main__ import main
from validation.calibration.case import calibrate, level_for
from validation.calibration.cases import CASES


def slow_case(name):
    """Tests of one case share a process, and so a compilation."""
    return [pytest.mark.slow, pytest.mark.xdist_group(f"calibration-{name}")]


def flagged(case):
    # Few draws a replicate lose little power, and leave time for more replicates.
    is_cheap = case.name == "dirichlet" or case.name.endswith("known")
    calibration = calibrate(case, 60 if is_cheap else 20, num_draws=9)
    return calibration.flagged(level_for([calibration], FALSE_ALARM))


@pytest.mark.parametrize("name", [pytest.param(name, marks=slow_case(name)) for name in CASES])
def test_the_truth_has_a_uniform_rank(name):
    assert flagged(CASES[name]) == []


@pytest.mark.slow
@pytest.mark.xdist_group("calibration-poisson-known")
def test_a_refit_that_expects_too_few_traits_is_flagged():
    wrong = replace(traits.PRIOR, rate=dist.Gamma(1.0, 1 / 3))
    assert "rate" in flagged(replace(CASES["poisson-known"], refit_prior=wrong))


@pytest.mark.slow
@pytest.mark.xdist_group("calibration-dirichlet")
def test_the_command_plots_and_exits_with_its_verdict(tmp_path, capsys, monkeypatch):
    arguments = ["dirichlet", "--replicates", "40", "--out", str(tmp_path / "new")]
    monkeypatch.setattr("validation.calibration.__main__.FALSE_ALARM", FALSE_ALARM)
    assert main(arguments) == 0
    assert "pass" in capsys.readouterr().out
    (plot,) = (tmp_path / "new").iterdir()
    assert plot.name == "calibration_dirichlet.png"
    assert plot.stat().st_size < 150_000
    assert imread(plot).std() > 0

    wrong = dirichlet.Prior(total=dist.LogNormal(0.0, 0.2))
    monkeypatch.setitem(CASES, "dirichlet", replace(CASES["dirichlet"], refit_prior=wrong))
    assert main(arguments[:3]) == 1
    assert "FAIL: total" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["gaussian"], "unknown case 'gaussian'"), (["--replicates", "0"], "at least 10")],
)
def test_the_command_refuses_bad_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err
