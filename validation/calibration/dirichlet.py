"""The Bayesian Dirichlet, under its default prior."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from bnp_models import dirichlet
from validation.calibration.case import Case, Values, one_chain

NUM_ROWS, NUM_PARTS, THINNING = 50, 5, 10


@dataclass(frozen=True)
class DirichletCase(Case):
    """`refit_prior` is given only to show that calibration can fail."""

    refit_prior: dirichlet.Prior | None = None
    model_name = name = "dirichlet"

    def program(self) -> None:
        dirichlet.model(num_rows=NUM_ROWS, num_parts=NUM_PARTS)

    def keeps(self, sites: Values) -> bool:
        """Tiny alphas give proportions that underflow."""
        return bool(sites["proportions"].min() >= np.finfo(float).tiny)

    def refit(self, sites: Values, num_draws: int, seed: int) -> Values:
        fit = partial(dirichlet.fit_bayesian, sites["proportions"], prior=self.refit_prior)
        return one_chain(fit, num_draws, THINNING, seed)

    def quantities(self, values: Values, sites: Values) -> Values:
        rows = sites["proportions"].T
        return {
            "total": values["total"],
            **{f"mean[{part}]": values["mean"][:, part] for part in range(NUM_PARTS)},
            "smallest alpha": values["alpha"].min(axis=1),
            "log likelihood": [stats.dirichlet.logpdf(rows, a).sum() for a in values["alpha"]],
        }


CASES = [DirichletCase()]
