# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The parts in your own NumPyro model
#
# The distributions are ordinary NumPyro distributions, and their log densities have gradients. So
# they can be the likelihood or the prior in a model of your own, with NUTS for its parameters.
# Each example simulates its data, so that the posterior can be held against the truth.

# %%
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS, init_to_value

from bnp_models.dirichlet import Dirichlet
from bnp_models.dpp import GaussianDPP
from bnp_models.traits import Bernoulli, TraitAllocation

rng = np.random.default_rng(0)


def run_nuts(model, *data, **options):
    mcmc = MCMC(NUTS(model, **options), num_warmup=300, num_samples=700, progress_bar=False)
    mcmc.run(jax.random.key(0), *data)
    mcmc.print_summary(prob=0.95, exclude_deterministic=False)
    return {name: np.asarray(draws) for name, draws in mcmc.get_samples().items()}


# %% [markdown]
# ## Species richness along a gradient: `TraitAllocation` as a likelihood
#
# Four sites have six quadrats each. A site has a Poisson number of species, whose log mean is
# linear in its elevation, and the quadrats miss nearly half of them. The sites share `a` and `b`,
# which say how common species are. `TraitAllocation` ignores columns of zeros, so tables padded to
# one width can be stacked.

# %%
elevation = np.linspace(-1, 1, 4)
one_group, WIDTH = np.zeros(6, int), 128
richness = rng.poisson(np.exp(3.8 - 0.6 * elevation))
exists = np.arange(WIDTH) < richness[:, None, None]
surveys = (exists & (rng.random((4, 6, WIDTH)) < rng.beta(0.6, 2.5, (4, 1, WIDTH)))).astype(int)
seen = surveys.any(axis=1).sum(axis=1)


def richness_model(elevation, surveys):
    intercept = numpyro.sample("intercept", dist.Normal(4, 2))
    slope = numpyro.sample("slope", dist.Normal(0, 1))
    a = numpyro.sample("a", dist.LogNormal(0, 1))
    b = numpyro.sample("b", dist.LogNormal(0, 1))

    def site(rate, table):
        law = TraitAllocation(Bernoulli(a=a, b=b), rate, one_group, WIDTH)
        return law.log_prob(table), law.unseen_rate()

    log_probs, unseen_rates = jax.vmap(site)(jnp.exp(intercept + slope * elevation), surveys)
    numpyro.factor("surveys", log_probs.sum())
    numpyro.deterministic("unseen_rate", unseen_rates)


richness_draws = run_nuts(richness_model, elevation, surveys, dense_mass=True)
totals = seen + rng.poisson(richness_draws["unseen_rate"])

# %% [markdown]
# ## Three peaks that keep apart: `GaussianDPP` as a prior
#
# NUTS cannot change the number of components, so hold it at three. The DPP's log density is then
# the prior on the means, up to a constant while its own parameters are fixed. To learn the number,
# use `bnp_models.dpp.fit`. The rows have Student-t errors, which that model does not offer.

# %%
peaks = np.array([-4.0, 0.0, 3.0])
readings = rng.choice(peaks, 200, p=[0.3, 0.5, 0.2]) + 0.7 * rng.standard_t(4, 200)
repulsion = GaussianDPP(theta=3.0, center=0.0, spread=5.0, intensity=3.0, dimension=1, max_points=3)


def peak_model(readings):
    # An order on the means stops their labels from switching.
    means = numpyro.sample("means", dist.ImproperUniform(dist.constraints.ordered_vector, (), (3,)))
    numpyro.factor("repulsion", repulsion.log_prob(repulsion.pack(means[:, None])))
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.ones(3)))
    width = numpyro.sample("width", dist.HalfNormal(2))
    mixture = dist.MixtureSameFamily(dist.Categorical(weights), dist.StudentT(4, means, width))
    numpyro.sample("readings", mixture, obs=readings)


start = init_to_value(values={"means": np.quantile(readings, [0.1, 0.5, 0.9]), "width": 1.0})
peak_draws = run_nuts(peak_model, readings, init_strategy=start)

# %% [markdown]
# ## Compositions by their mean logs: `Dirichlet.from_mean_log`
#
# A treatment shifts the expected log ratios of three parts. `from_mean_log` solves for the alpha
# with those mean logs, and NUTS differentiates through the solver. A Dirichlet exists only where
# `Σ exp(E log x) < 1`, so the model takes a positive `gap` off logs that sum to 1. The gap is
# small for concentrated rows.

# %%
alphas = np.array([[6.0, 3.0, 1.5], [3.0, 6.0, 1.5]])
treated = np.arange(100) % 2
shares = np.array([rng.dirichlet(alphas[arm]) for arm in treated])


def composition_model(treated, shares):
    with numpyro.plate("ratio", 2):
        baseline = numpyro.sample("baseline", dist.Normal(0, 2))
        effect = numpyro.sample("effect", dist.Normal(0, 1))
    gap = numpyro.sample("gap", dist.LogNormal(-2, 1).expand([2]))
    log_ratios = jnp.pad(jnp.stack([baseline, baseline + effect]), ((0, 0), (0, 1)))
    arms = Dirichlet.from_mean_log(jax.nn.log_softmax(log_ratios) - gap[:, None])
    alpha = numpyro.deterministic("alpha", arms.concentration)
    numpyro.sample("shares", Dirichlet(alpha[treated]), obs=shares)


composition_draws = run_nuts(composition_model, treated, shares)

# %% [markdown]
# ## The posteriors beside the truth

# %%
mean_logs = np.asarray(Dirichlet(alphas).mean_log)
effects = np.diff(mean_logs[:, :2] - mean_logs[:, 2:], axis=0)[0]
truths = {"richness slope": (-0.6, richness_draws["slope"])}
truths |= {f"peak {k + 1}": (peaks[k], peak_draws["means"][:, k]) for k in range(3)}
truths |= {f"effect {k + 1}": (effects[k], composition_draws["effect"][:, k]) for k in range(2)}
recovery = pd.DataFrame(
    [(truth, draws.mean(), draws.std()) for truth, draws in truths.values()],
    index=list(truths),
    columns=["truth", "mean", "sd"],
)
print(recovery.round(2))

figure, axes = plt.subplots(1, 3, figsize=(14, 4.2), layout="constrained", num="own_model")
low, middle, high = np.quantile(totals, [0.025, 0.5, 0.975], axis=0)
axes[0].errorbar(elevation, middle, [middle - low, high - middle], fmt="o", label="posterior, 95%")
axes[0].plot(elevation, richness, "kx", label="truth")
axes[0].plot(elevation, seen, "s", color="grey", fillstyle="none", label="seen")
axes[0].set(xlabel="elevation", ylabel="species", title="TraitAllocation")

axes[1].hist(readings, 50, density=True, color="lightgrey", label="readings")
for k, draws in enumerate(peak_draws["means"].T):
    interval = np.quantile(draws, [0.025, 0.975])
    axes[1].axvspan(*interval, alpha=0.4, label=None if k else "posterior, 95%")
    axes[1].axvline(peaks[k], color="black", linestyle="--", label=None if k else "truth")
axes[1].set(xlabel="reading", ylabel="density", title="GaussianDPP")

axes[2].plot(*composition_draws["effect"].T, ".", alpha=0.3, label="draws")
axes[2].plot(*effects, "kx", markersize=10, markeredgewidth=2, label="truth")
axes[2].set(xlabel="effect on log(x1 / x3)", ylabel="effect on log(x2 / x3)")
axes[2].set_title("Dirichlet.from_mean_log")
for ax in axes:
    ax.legend()
