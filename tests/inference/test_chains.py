"""The runner, on a toy kernel whose every draw is known."""

import signal
import threading
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bnp_models.inference import chains
from bnp_models.inference.chains import Settings, run_chains
from bnp_models.inference.kernel import CapacityKernel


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


def run(capacity=100, chunk_size=64, progress_bar=False, **options):
    defaults = {"num_warmup": 70, "num_samples": 500, "num_chains": 3, "thinning": 1, "seed": 0}
    settings = Settings(**defaults | options)
    return run_chains(
        Counter(capacity), None, settings, chunk_size=chunk_size, progress_bar=progress_bar
    )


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


def test_progress_goes_to_standard_error(capsys):
    run(progress_bar=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "1710/1710" in err


def test_ctrl_c_stops_every_chain(monkeypatch):
    updates = []

    def interrupt_once(bar, count):
        updates.append(count)
        if len(updates) == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(chains.tqdm, "update", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run(num_warmup=10**6, capacity=10**5, chunk_size=1)
    assert len(updates) < 10**5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_chains": 0}, "`num_chains` must be a whole number from 1"),
        ({"num_samples": 10.5}, "`num_samples` must be a whole number"),
        ({"num_warmup": -1}, "`num_warmup` must be a whole number from 0"),
        ({"thinning": 501}, "leaves none"),
        ({"num_samples": 10**9}, "past the limit of 8 GB. Raise `thinning`"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)
