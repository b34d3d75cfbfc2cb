# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Operazione Infinito: the published analysis, figure by figure
#
# Investigators recorded which of 44 meetings each of 84 suspected members of the 'Ndrangheta
# attended (Calderoni et al. 2017). A meeting that none of them was seen at leaves no trace.
# Ghilotti, Camerlenghi, Rigon and Guindani (2025, arXiv:2510.24526) ask how the suspects group, and
# how many meetings went unrecorded. This notebook redraws each figure of their slides.
#
# The published partition and charts were read off the slides by program, and are not distributed
# with this package. They are overlaid if the folder that `BNP_MODELS_DATA` names has them.

# %%
import os
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpyro.infer import Predictive
from scipy import stats
from scipy.special import betaln

import bnp_models as bnp
from bnp_models.traits import Prior, plots


def read_published(name):
    path = Path(os.environ.get("BNP_MODELS_DATA", "."), f"infinito_published_{name}.csv")
    return pd.read_csv(path, index_col=0) if path.exists() else None


published_partition, published_charts = read_published("partition"), read_published("posteriors")


def overlay_published(ax, quantity):
    if published_charts is not None:
        chart = published_charts.loc[quantity]
        ax.plot(chart["value"], chart["probability"], "k.", label="published")
    ax.legend(fontsize="small", frameon=False)


def panels(label, count, width, height):
    return plt.subplots(1, count, num=label, figsize=(width, height), layout="constrained")[1]


# %% [markdown]
# ## What data from the model look like
#
# The slides open with two simulated tables of counts: six exchangeable subjects, and two groups of
# five, each table with 18 observed traits. They give no parameters, so these are new draws with the
# same sizes. The number of observed traits is random; each table is the first draw that has 18.


# %%
def simulate(groups, seed):
    prior = Prior(rate=22.0, a=0.6, b=0.7)
    draws = Predictive(bnp.traits.model, num_samples=200)(
        jax.random.key(seed), groups=groups, family="poisson", prior=prior, max_traits=60
    )
    tables = (np.asarray(table) for table in draws["counts"])
    return next(table[:, :18] for table in tables if table.any(axis=0).sum() == 18)


one, two = np.ones(6, int), np.repeat([1, 2], 5)
left, right = panels("infinito_simulated", 2, 11, 3.4)
plots.table(simulate(one, 0), left).set_title("Exchangeable")
plots.table(simulate(two, 1), right, groups=two).set_title("Partially exchangeable")

# %% [markdown]
# ## Two fits
#
# One takes the five *locali*, the organisation's local units, as known groups. The other learns the
# groups under a Dirichlet process. Both use the paper's prior, under which the number of meetings
# has mean 1.5 x 44 and ten times that variance. Each of four chains is as long as the paper's one.

# %%
suspects = bnp.datasets.infinito()
side, attendance = suspects[["locale", "role"]], suspects.drop(columns=["locale", "role"])
options = {"prior": Prior.paper(44), "num_warmup": 1000, "num_samples": 9000, "thinning": 2}
known = bnp.traits.fit(attendance, groups=side["locale"], seed=0, **options)
learned = bnp.traits.fit(attendance, seed=0, **options)
print(known.summary(), learned.summary(), sep="\n\n")

# %% [markdown]
# ## The adjacency matrix, by cluster
#
# How many meetings each pair attended together, sorted by the partition with the least expected
# variation of information. The lanes at the side give each suspect's locale and role (affiliate or
# boss). The published partition has 8 clusters. They form mostly within a locale, and the two
# largest have no boss.

# %%
left, right = panels("infinito_adjacency", 2, 13, 5.2)
plots.adjacency(learned, left, side=side).set_title("Meetings attended together")
plots.matrix(learned, right, side=side).set_title("Attendance")

clusters = learned.label_table()["cluster"]
print(pd.crosstab(clusters, [side["locale"], side["role"]]))
if published_partition is not None:
    agreement = pd.crosstab(clusters, published_partition["vi_cluster"].rename("published"))
    print(agreement)

# %% [markdown]
# ## Co-occurrence
#
# The posterior probability that two suspects meet, and the expected number of meetings that they
# share, each on one scale for both fits. Known groups make all members of a locale alike. Learned
# groups find the small cores whose members meet often, and the ties between them.

# %%
fits = {"Known groups: the locali": known, "Learned groups": learned}
for ax, (title, fit) in zip(panels("infinito_meeting", 2, 13, 5.2), fits.items(), strict=True):
    plots.meeting_probability(fit, ax, side=side).set_title(title)
for ax, (title, fit) in zip(
    panels("infinito_co_occurrence", 2, 13, 5.2), fits.items(), strict=True
):
    plots.co_occurrence(fit, ax, side=side, top=8).set_title(title)

# %% [markdown]
# ## The number of clusters
#
# It is above five, the number of locali, as published.

# %%
ax = plots.cluster_count(learned, panels("infinito_clusters", 1, 5.5, 3.6))
overlay_published(ax, "mixture_n_clusters")

counts = learned.posterior["num_clusters"].to_series()
published = pd.Series([0.442, 0.369, 0.143, 0.037, 0.006], index=range(8, 13))
shares = {"here": counts.value_counts(normalize=True), "published": published}
print(pd.DataFrame(shares).loc[8:12].round(3))

# %% [markdown]
# ## The unseen meetings
#
# With learned groups the published chart reproduces. **With the locali as known groups, the
# published chart does not follow from the model.** It centres on about 34 unseen meetings, where
# quadrature under the paper's prior gives 6.37.
#
# Unseen meetings number Poisson(rate x P0), where P0 is the product over the groups of the
# probability that a group misses a meeting. Taking P0 from the first group alone (16 suspects) in
# place of the product gives 34.1 and matches the chart's shape, which suggests a slip in drawing
# it. The authors' code was not available to confirm that. The product is right.

# %%
rate, a, b = (known.posterior[name].to_numpy().ravel() for name in ("rate", "a", "b"))
first_group_rate = rate * np.exp(betaln(a, b + 16) - betaln(a, b))
values = np.arange(10, 61)
first_group_only = stats.poisson.pmf(values[:, None], first_group_rate).mean(axis=1)

left, right = panels("infinito_unseen", 2, 11, 3.8)
for ax, (title, fit) in zip((left, right), fits.items(), strict=True):
    plots.unseen(fit, ax).set(title=title, xlabel="number of unseen meetings")
left.plot(values, first_group_only, color="#D55E00", label="P0 from the first group alone")
overlay_published(left, "locali_unseen")
overlay_published(right, "mixture_unseen")

# %% [markdown]
# ## Beside the published values

# %%
comparison = pd.DataFrame.from_dict(
    {
        "clusters, posterior mean": (counts.mean(), 8.80),
        "clusters in the point estimate": (clusters.nunique(), 8),
        "unseen, learned groups": (learned.posterior["num_unseen"].mean().item(), 5.55),
        "unseen, known groups": (known.posterior["num_unseen"].mean().item(), 34),
        "unseen, known groups, P0 from the first": (first_group_rate.mean(), 34),
    },
    orient="index",
    columns=["here", "published"],
)
print(comparison.round(2))

# %% [markdown]
# The number of unseen meetings is an extrapolation that rests on the Beta law of attendance, so
# take it as a rough indication, as the authors do. The analysis in one figure:

# %%
figure, axes = plt.subplot_mosaic(
    "AB;AC", num="infinito", figsize=(10, 5), width_ratios=[1.55, 1], layout="constrained"
)
plots.adjacency(learned, axes["A"], side=side).set_title("Meetings attended together")
plots.cluster_count(learned, axes["B"]).set_title("How many groups?")
plots.unseen(learned, axes["C"]).set(title="How many unseen meetings?", xlabel="meetings")
