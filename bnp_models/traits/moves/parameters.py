"""The hyperparameters as the partition moves use them."""

from typing import NamedTuple

from jax import Array

from bnp_models.numerics import as_float
from bnp_models.traits.families import Family
from bnp_models.traits.prior import family_at


class Parameters(NamedTuple):
    family: Family
    rate: Array
    concentration: Array
    discount: Array


def parameters_at(family: type[Family], values: dict[str, Array]) -> Parameters:
    # A partition meets the unseen traits only in exp(rate P0), so the naive model is rate 0.
    rate = values.get("rate", as_float(0))
    return Parameters(family_at(family, values), rate, values["concentration"], values["discount"])
