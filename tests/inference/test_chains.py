"""The runner, on a toy kernel whose every draw is known."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from bnp_models.inference import sampling
from bnp_models.inference.chains import Run, Sampler
from bnp_models.inference.execution import Execution
from bnp_models.inference.fit import Fit
from bnp_models.inference.kernel import CapacityKernel
from bnp_models.inference.lengthening import doubled_runs
from bnp_models.inference.settings import Settings
from bnp_models.inference.summary import Summary


class State(NamedTuple):
    values: dict
    overflow: jax.Array
    rng_key: jax.Array


class Counter(CapacityKernel):
    """Counts its iterations, and needs a unit of room for every hundred."""

    default_fields = ("values", "overflow")

    def problem(self, model_args, model_kwargs):
        return None

    def capacity(self, problem):
        return self.model

    def start(self, key, problem, num_warmup, given):
        return State({"i": jnp.array(0), "noise": jnp.zeros(())}, jnp.array(False), key)

    @staticmethod
    def step(state, problem, capacity):
        key, draw_key = jax.random.split(state.rng_key)
        overflow = state.values["i"] >= 100 * capacity
        values = {"i": state.values["i"] + ~overflow, "noise": jax.random.uniform(draw_key)}
        return State(values, overflow, key)


class Counted(Fit):
    kind, _dims, _row_names = "counter", {}, None
    _facts = _quantities = _coordinates = plot = dict

    def __init__(self, capacity, chunk_size):
        self.capacity, self.chunk_size = capacity, chunk_size

    def _model_record(self):
        return {"capacity": self.capacity, "chunk_size": self.chunk_size}

    @classmethod
    def _from_model_record(cls, record):
        return cls(**record)

    def _sampler(self, settings):
        return Sampler(Counter(self.capacity), None, 200_000 / (self.chunk_size + 0.5))


def run(capacity=100, chunk_size=64, doubling=False, **options):
    how = {name: options.pop(name) for name in vars(Execution()) if name in options}
    defaults = {"num_warmup": 70, "num_samples": 500, "num_chains": 3, "thinning": 1, "seed": 0}
    settings = Settings(**defaults | options)
    execution = Execution(**{"progress_bar": False} | how)
    longer = doubled_runs(settings, 1) if doubling else []
    return sampling.sample(Counted(capacity, chunk_size), settings, execution, longer)


def stop_after(monkeypatch, chunks, stop):
    updates = itertools.count(1)
    monkeypatch.setattr(sampling.tqdm, "update", lambda *_: next(updates) == chunks and stop())


def press_ctrl_c():
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)


def kill():
    raise SystemExit


@pytest.mark.parametrize(("thinning", "first"), [(1, 71), (3, 75), (200, 370)])
def test_warm_up_and_thinning_have_numpyros_meanings(thinning, first):
    expected = np.arange(first, 571, thinning)
    np.testing.assert_array_equal(run(thinning=thinning).posterior["i"], [expected] * 3)


def test_draws_depend_on_the_seed_and_not_on_chunks_or_capacity():
    noise = run().posterior["noise"]
    np.testing.assert_array_equal(run(chunk_size=7).posterior["noise"], noise)
    grown = run(capacity=1)
    np.testing.assert_array_equal(grown.posterior["noise"], noise)
    np.testing.assert_array_equal(grown.posterior["i"][:, -1], 570)
    assert len(np.unique([noise, run(seed=1).posterior["noise"]])) == 2 * noise.size


def test_float64_leaves_the_callers_precision_alone():
    assert run().posterior["noise"].dtype == np.float64
    assert jnp.zeros(()).dtype == np.float32


def test_float32_on_request():
    assert run(float32=True).extend(5, progress_bar=False).posterior["noise"].dtype == np.float32


@pytest.mark.parametrize("chain_method", ["parallel", "vectorized"])
def test_draws_do_not_depend_on_where_chains_run(chain_method):
    whole = run().posterior
    with ThreadPoolExecutor(2) as executor:
        for place in ({}, {"device": "cpu"}, {"device": jax.devices()[1]}, {"executor": executor}):
            first = run(capacity=1, num_samples=200, chain_method=chain_method, **place)
            longer = first.extend(300, progress_bar=False, chain_method=chain_method, **place)
            assert longer.posterior.equals(whole)


def test_chains_spread_over_the_devices():
    execution = Execution(device=jax.devices(), chain_method="vectorized")
    chains = Run(Sampler(Counter(100), None, 1000), Settings(5, 5, 4, 1, 0), execution, None)
    assert sum(chains.chunks()) == 10
    places = [standing.state.values["i"].devices() for standing in chains._reached[1]]
    assert places == [{device} for device in jax.devices()]


def test_progress_goes_to_standard_error(capsys):
    run(progress_bar=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "1710/1710" in err


@pytest.mark.parametrize("thinning", [1, 3])
def test_an_extended_fit_equals_a_longer_run(thinning):
    first = run(capacity=1, num_samples=200, thinning=thinning)
    extended = first.extend(300, progress_bar=False)
    assert extended.posterior.equals(run(thinning=thinning).posterior)
    assert extended.settings.num_samples == 500
    assert first.posterior.sizes["draw"] == 200 // thinning


def with_ess(monkeypatch, an_iteration):
    def diagnosis(fit):
        ess = an_iteration * fit.settings.num_samples
        return Summary({}, pd.DataFrame({"ess_bulk": [ess]}), ess >= 400, "")

    monkeypatch.setattr(Counted, "_diagnosis", property(diagnosis))


@pytest.mark.parametrize(("an_iteration", "growth"), [(1, 1), (0.3, 4), (0.03, 16), (0.01, 1)])
def test_a_default_run_doubles_while_convergence_is_in_sight(monkeypatch, an_iteration, growth):
    with_ess(monkeypatch, an_iteration)
    found, expected = run(doubling=True), run(num_samples=500 * growth, thinning=growth)
    assert found.settings == expected.settings
    assert found.posterior.equals(expected.posterior)
    assert not found.interrupted


def test_a_dear_run_doubles_less():
    settings = Settings(100, 1000, 4, 1, 0)
    assert [len(doubled_runs(settings, cost)) for cost in (100, 10_000, 100_000)] == [4, 2, 0]


@pytest.mark.parametrize("chunks", [13, 22])
def test_a_run_killed_while_it_doubles_resumes(monkeypatch, tmp_path, chunks):
    with_ess(monkeypatch, 0.3)
    options = {"doubling": True, "checkpoint": tmp_path / "run.nc"}
    with monkeypatch.context() as patch:
        patch.setattr(sampling, "next_checkpoint", lambda began: began)
        stop_after(patch, chunks, kill)
        with pytest.raises(SystemExit):
            run(**options)
    whole = run(doubling=True).posterior
    assert run(**options).posterior.equals(whole)
    assert run(**options).posterior.equals(whole)


def test_ctrl_c_between_doublings_loses_nothing(monkeypatch):
    monkeypatch.setattr(Counted, "_diagnosis", property(lambda fit: press_ctrl_c()))
    with pytest.warns(RuntimeWarning, match="Interrupted"):
        stopped = run(doubling=True)
    assert stopped.interrupted
    assert stopped.posterior.equals(run().posterior)


def test_an_extension_keeps_in_step_with_the_thinning():
    extended = run(thinning=3).extend(100, progress_bar=False)
    assert extended.posterior.equals(run(thinning=3, num_samples=602).posterior)


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch):
    whole = run(thinning=3)
    stop_after(monkeypatch, 4, press_ctrl_c)
    with pytest.warns(RuntimeWarning, match="42 of 166 draws"):
        partial = run(thinning=3)
    assert partial.interrupted
    assert partial.posterior.equals(whole.posterior.isel(draw=slice(42)))
    finished = partial.extend(500 - partial.settings.num_samples, progress_bar=False)
    assert finished.posterior.equals(whole.posterior)
    assert not finished.interrupted


def test_a_checkpoint_that_fails_later_costs_no_draws(monkeypatch, tmp_path):
    whole, folder = run(), tmp_path / "runs"
    with pytest.raises(ValueError, match="folder does not exist"):
        run(checkpoint=folder / "run.nc")
    folder.mkdir()
    stop_after(monkeypatch, 3, lambda: folder.rename(tmp_path / "moved"))
    with pytest.warns(RuntimeWarning, match="No checkpoint was written"):
        assert run(checkpoint=folder / "run.nc").posterior.equals(whole.posterior)


def test_ctrl_c_in_warm_up_stops_the_program(monkeypatch):
    stop_after(monkeypatch, 20, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        run(num_warmup=10**8, capacity=10**7)


@pytest.mark.parametrize("chunks", [2, 6])
def test_a_killed_run_resumes(monkeypatch, tmp_path, capsys, chunks):
    path, whole = tmp_path / "run.nc", run()
    with monkeypatch.context() as patch:
        patch.setattr(sampling, "next_checkpoint", lambda began: began)
        stop_after(patch, chunks, kill)
        with pytest.raises(SystemExit):
            run(capacity=1, checkpoint=path)
    resumed = run(capacity=1, checkpoint=path, progress_bar=True)
    assert resumed.posterior.equals(whole.posterior)
    assert f"{3 * {2: 64, 6: 262}[chunks]}/1710" in capsys.readouterr().err
    assert run(capacity=1, checkpoint=path).posterior.equals(whole.posterior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 7}, "another model, table or prior"),
        ({"seed": 1}, "other options"),
        ({"num_samples": 100}, "already has more draws"),
    ],
)
def test_another_runs_checkpoint_is_left_alone(tmp_path, options, message):
    path = tmp_path / "run.nc"
    run(checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        run(checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_chains": 0}, "`num_chains` must be a whole number from 1"),
        ({"num_samples": 10.5}, "`num_samples` must be a whole number"),
        ({"num_warmup": -1}, "`num_warmup` must be a whole number from 0"),
        ({"device": "tpu9"}, "no device 'tpu9'"),
        ({"chain_method": "threads"}, "`chain_method` must be"),
        ({"thinning": 501}, "leaves none"),
        ({"num_samples": 10**9}, "past the limit of 8 GB. Raise `thinning`"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)
