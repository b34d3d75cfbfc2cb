import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from matplotlib import pyplot

# Two devices, so that NumPyro's parallel chains really are parallel.
jax.config.update("jax_num_cpu_devices", 2)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_figures():
    """No window opens, and no test sees another's figures."""
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def data_folder():
    if "BNP_MODELS_DATA" not in os.environ:
        pytest.skip("Set BNP_MODELS_DATA to the folder that holds infinito.csv.")
    return Path(os.environ["BNP_MODELS_DATA"])
