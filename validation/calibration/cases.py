"""Every case, by name."""

from validation.calibration import dirichlet, dpp, traits
from validation.calibration.case import Case

CASES: dict[str, Case] = {case.name: case for case in (*traits.CASES, *dpp.CASES, *dirichlet.CASES)}
