"""How often the default priors' 95% interval holds the true number of traits.

python -m benchmarks.coverage
"""

import numpy as np

import bnp_models as bnp

NUM_TRAITS, GROUPS, NUM_TABLES = 300, np.arange(60) % 3, 40


def simulate(rng: np.random.Generator, family: str, a: float) -> np.ndarray:
    shape = GROUPS.max() + 1, NUM_TRAITS
    if family == "poisson":
        return rng.poisson(rng.gamma(a, 1 / 2.0, shape)[GROUPS])
    theta = rng.beta(a, 4.0, shape)[GROUPS]
    return rng.binomial(1, theta) if family == "bernoulli" else rng.negative_binomial(2, 1 - theta)


def main() -> None:
    rng = np.random.default_rng(0)
    for family in ("bernoulli", "poisson", "negative_binomial"):
        for a in (0.3, 0.1):
            held, unseen = 0, []
            for _ in range(NUM_TABLES):
                counts = simulate(rng, family, a)
                fit = bnp.traits.fit(
                    counts,
                    groups=GROUPS,
                    family=family,
                    num_warmup=300,
                    num_samples=1000,
                    num_chains=2,
                    progress_bar=False,
                )
                low, high = np.quantile(fit.posterior["num_unseen"], [0.025, 0.975])
                unseen.append(len(fit.zero_columns))
                held += low <= unseen[-1] <= high
            share = np.mean(unseen) / NUM_TRAITS
            print(
                f"{family:18} {share:4.0%} unseen: {held} of {NUM_TABLES} intervals hold the truth"
            )


if __name__ == "__main__":
    main()
