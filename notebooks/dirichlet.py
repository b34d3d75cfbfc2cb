# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Estimating a Dirichlet distribution
#
# The table holds simulated percentages of sand, silt and clay. Its first 70 rows are from
# Dirichlet(14, 6, 2), and its last 50 from Dirichlet(3, 12, 10).

# %%
import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bnp_models as bnp
from bnp_models.dirichlet import Dirichlet, plots, solve

sediments = bnp.datasets.sediments()
beach = sediments[:70]
estimate = bnp.dirichlet.fit(beach)
print(estimate.summary())

# %% [markdown]
# ## The fixed point, MPE and Newton
#
# The estimate solves `ψ(alpha) - ψ(Σ alpha) = mean_log_p`. Minka's fixed point takes ever smaller
# steps as the total grows. Minimal polynomial extrapolation (MPE) jumps ahead along those steps,
# and Newton's method uses the curvature. Here the root is known, so the errors are the true ones.

# %%
rows = []
with jax.enable_x64(True):
    for total in (1, 100, 10_000):
        alpha = total * np.array([0.6, 0.3, 0.1])
        for method in ("fixed_point", "mpe", "newton"):
            found = solve(Dirichlet(alpha).mean_log, method, start=np.ones(3))
            error = np.abs(np.asarray(found.alpha) / alpha - 1).max()
            rows.append((total, method, int(found.iterations), bool(found.converged), error))
solvers = pd.DataFrame(rows, columns=["total", "method", "iterations", "converged", "error"])
print(solvers.to_string(index=False, float_format="{:.1e}".format))

# %%
figure, ax = plt.subplots(layout="constrained", num="dirichlet_solvers")
plots.convergence(estimate, ax, start=np.ones(3))

# %% [markdown]
# ## A mixture
#
# One Dirichlet cannot cover all 120 rows. BIC chooses how many it takes.

# %%
comparison = bnp.dirichlet.compare_mixtures(sediments, [1, 2, 3], seed=0)
mixture = comparison.best("bic")
print(comparison.table(), mixture.summary(), sep="\n\n")

figure, axes = plt.subplots(1, 3, figsize=(14, 4.5), layout="constrained", num="dirichlet_mixture")
plots.ternary(bnp.dirichlet.fit(sediments), axes[0]).set_title("One Dirichlet")
plots.ternary(mixture, axes[1]).set_title("The best mixture")
plots.criteria(comparison, axes[2])

# %% [markdown]
# ## The posterior
#
# With 70 rows and a vague prior, the posterior is close to the estimate and its Wald intervals.

# %%
fit = bnp.dirichlet.fit_bayesian(beach, seed=0, progress_bar=False)
print(fit.summary())
fit.plot().set_label("dirichlet_posterior")

# %% [markdown]
# A predictive check tells whether one Dirichlet is enough. A `p_value` near 0 or 1 marks a
# statistic that tables simulated from the posterior do not reproduce.

# %%
pooled = bnp.dirichlet.fit_bayesian(sediments, seed=0, progress_bar=False)
checks = {"first 70 rows": fit.predictive_check(), "all rows": pooled.predictive_check()}
print(pd.concat(checks).round(3))
