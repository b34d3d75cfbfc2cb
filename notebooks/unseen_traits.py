# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How many traits went unseen?
#
# Real data never say how many traits were missed, so this notebook simulates tables where the
# answer is known. Each has 60 subjects in three groups and 200 binary traits. A group shows a trait
# with probability `theta ~ Beta(a, 4)`, and a smaller `a` leaves more traits unseen. Every fit uses
# the default priors, and sees only the columns that some subject shows.
#
# The tables come from the model itself. On real data the estimate also leans on the Beta's shape.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import bnp_models as bnp

NUM_TRAITS, GROUPS, B = 200, np.arange(60) % 3, 4.0
SHARES_UNSEEN, NUM_TABLES = (0.1, 0.3, 0.55, 0.8), 20
SAMPLING = {"num_warmup": 300, "num_samples": 1000, "num_chains": 2, "progress_bar": False}
rng = np.random.default_rng(0)


def shape_for(share_unseen):
    """The `a` at which each trait goes unseen with this probability."""

    def excess(a):
        log_p0 = np.sum(special.betaln(a, B + np.bincount(GROUPS)) - special.betaln(a, B))
        return log_p0 - np.log(share_unseen)

    return optimize.brentq(excess, 1e-4, 10)


def simulate(share_unseen):
    theta = rng.beta(shape_for(share_unseen), B, (GROUPS.max() + 1, NUM_TRAITS))
    # Columns of zeros do not enter a fit. Keeping them lets all the fits share one compilation.
    return rng.binomial(1, theta[GROUPS])


def chao2(table):
    """The bias-corrected Chao2 estimate, from the traits that one and two subjects show."""
    holders, n = table.sum(axis=0), len(table)
    once, twice = np.sum(holders == 1), np.sum(holders == 2)
    return np.count_nonzero(holders) + (n - 1) / n * once * (once - 1) / (2 * (twice + 1))


# %% [markdown]
# ## One table
#
# About 55% of the traits are unseen. The curve is rarefaction up to the 60 subjects, and a
# prediction past them. It nears the total very slowly, since most unseen traits are very rare.

# %%
table = simulate(0.55)
fit = bnp.traits.fit(table, groups=GROUPS, seed=0, progress_bar=False)
total = fit.richness()
print(total.round(1), f"Chao2: {chao2(table):.1f}", f"truth: {NUM_TRAITS}", sep="\n")

curve = fit.accumulation(np.arange(0, 601, 10))
_, ax = plt.subplots(layout="constrained")
ax.fill_between(curve.index, curve["lower"], curve["upper"], color="0.85", label="95% interval")
ax.plot(curve["mean"], color="black", label="mean")
ax.plot(len(table), total["observed"], "o", color="black", label="observed")
ax.axhline(NUM_TRAITS, color="black", linestyle=":", label="all traits")
ax.set(xlabel="subjects", ylabel="distinct traits")
ax.legend(loc="lower right")

# %% [markdown]
# The total under other priors on `rate`. The paper's prior holds it near 1.5 times the number
# observed. A row that is not `reliable` needs a fit of its own.

# %%
sensitivity = fit.prior_sensitivity()
print(sensitivity.round(1))

# %% [markdown]
# ## Coverage, and error beside Chao2
#
# Twenty tables at each share unseen. So few give coverage only roughly: the bars are exact 95%
# binomial intervals. `python -m benchmarks.coverage` runs more tables, and the count families.

# %%
rows = []
for share in SHARES_UNSEEN:
    for seed in range(NUM_TABLES):
        table = simulate(share)
        found = bnp.traits.fit(table, groups=GROUPS, seed=seed, **SAMPLING).richness()
        rows.append({"share_unseen": share, "chao2": chao2(table), **found})
estimates = pd.DataFrame(rows)

by_share = estimates.assign(
    held=(estimates["lower"] <= NUM_TRAITS) & (estimates["upper"] >= NUM_TRAITS),
    model_error=estimates["mean"] - NUM_TRAITS,
    chao2_error=estimates["chao2"] - NUM_TRAITS,
).groupby("share_unseen")
accuracy = by_share.agg(
    intervals_holding_truth=("held", "sum"),
    model_bias=("model_error", "mean"),
    model_rmse=("model_error", lambda error: np.sqrt(np.mean(error**2))),
    chao2_bias=("chao2_error", "mean"),
    chao2_rmse=("chao2_error", lambda error: np.sqrt(np.mean(error**2))),
)
print(accuracy.round(1).to_string())

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
percent, held = 100 * accuracy.index, accuracy["intervals_holding_truth"]
ends = np.transpose([stats.binomtest(count, NUM_TABLES).proportion_ci() for count in held])
left.vlines(percent, *ends, color="black")
left.plot(percent, held / NUM_TABLES, "o", color="black")
left.axhline(0.95, color="black", linestyle=":")
left.set(xlabel="traits unseen (%)", ylabel="share of 95% intervals that hold the truth")
left.set_ylim(0, 1.02)

across = 100 * estimates["share_unseen"]
right.plot(across - 2, estimates["mean"], "o", color="#0072B2", alpha=0.6, label="posterior mean")
right.plot(across + 2, estimates["chao2"], "x", color="#D55E00", label="Chao2")
right.axhline(NUM_TRAITS, color="black", linestyle=":", label="truth")
right.set(xlabel="traits unseen (%)", ylabel="estimated number of traits")
right.legend()

# %% [markdown]
# Chao2 estimates a lower bound, so it falls short when many traits are very rare. With 80% unseen
# the posterior mean is low too: the data then say little, and the default prior on `rate` expects
# 1.5 times the number observed.
#
# ## The naive model's extra clusters
#
# Now the groups are learned. A new cluster would have had its own chance to show each unseen
# trait, and did not. The naive model, which takes the observed traits to be all there are, ignores
# that evidence. At equal `a` and `b` it therefore opens clusters more readily. Both models hold
# them at the true values here, so that the unseen traits are the only difference.

# %%
rows = []
for share in SHARES_UNSEEN:
    prior = bnp.traits.Prior(a=shape_for(share), b=B)
    for seed in range(3):
        table, row = simulate(share), {"share_unseen": share}
        for model, unseen in {"with unseen traits": True, "naive": False}.items():
            learned = bnp.traits.fit(table, prior=prior, unseen=unseen, seed=seed, **SAMPLING)
            row[model] = float(learned.posterior["num_clusters"].mean())
        rows.append(row)
cluster_counts = pd.DataFrame(rows).set_index("share_unseen")
clusters = cluster_counts.groupby(level=0).mean()
print(clusters.round(2))

# %%
_, ax = plt.subplots(layout="constrained")
across = 100 * cluster_counts.index
ax.plot(across - 2, cluster_counts["with unseen traits"], "o", color="#0072B2")
ax.plot(across + 2, cluster_counts["naive"], "x", color="#D55E00")
ax.axhline(GROUPS.max() + 1, color="black", linestyle=":")
ax.legend([*cluster_counts.columns, "truth"])
ax.set(xlabel="traits unseen (%)", ylabel="posterior mean number of clusters")
