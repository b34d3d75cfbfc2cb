"""The Bayesian Dirichlet, under its default prior."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from bnp_models import dirichlet
from validation.calibration.case import Case, Values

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
        fit = dirichlet.fit_bayesian(
            sites["proportions"],
            prior=self.refit_prior,
            num_warmup=300,
            num_samples=num_draws * THINNING,
            thinning=THINNING,
            num_chains=1,
            seed=seed,
            progress_bar=False,
        )
        return {str(name): value.to_numpy()[0] for name, value in fit.posterior.items()}

    def quantities(self, values: Values, sites: Values) -> Values:
        rows = sites["proportions"].T
        return {
            "total": values["total"],
            **{f"mean[{part}]": values["mean"][:, part] for part in range(NUM_PARTS)},
            "smallest alpha": values["alpha"].min(axis=1),
            "log likelihood": [stats.dirichlet.logpdf(rows, a).sum() for a in values["alpha"]],
        }


CASES = [DirichletCase()]
