"""Simulated mixtures of many kinds, on which the mixture's defaults are chosen."""

from collections.abc import Iterator

import numpy as np

from bnp_models.dpp import simulate_clusters

NUM_ROWS = 240
DIMENSIONS = (1, 2, 5, 12, 20)
KINDS = (
    "single",
    "plain",
    "unequal",
    "overlapping",
    "elongated",
    "varied",
    "skewed",
    "heavy-tailed",
)


def simulate(rng: np.random.Generator, kind: str, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    count = 1 if kind == "single" else rng.integers(2, 4 if dimension == 1 else 7)
    weights = rng.dirichlet(np.full(count, 1.0 if kind == "unequal" else 20.0))
    labels = rng.choice(count, NUM_ROWS, p=weights)
    means = rng.normal(size=(count, dimension))
    if count > 1:
        gaps = np.linalg.norm(means[:, None] - means, axis=-1)[np.triu_indices(count, 1)]
        means *= (3.5 if kind == "overlapping" else 6.0) / gaps.min()

    def shape() -> np.ndarray:
        rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
        return np.exp(rng.uniform(-1.2, 0.6, dimension))[:, None] * rotation

    noise = rng.normal(size=(NUM_ROWS, dimension))
    if kind == "skewed":
        noise = (rng.gamma(4.0, size=noise.shape) - 4) / 2
    elif kind == "heavy-tailed":
        noise /= np.sqrt(rng.chisquare(4, (NUM_ROWS, 1)) / 3)
    elif kind in ("elongated", "single"):
        noise = noise @ shape()
    elif kind == "varied":
        shapes = np.array([shape() * rng.uniform(0.4, 1.5) for _ in range(count)])
        noise = np.einsum("ni,nij->nj", noise, shapes[labels])
    return means[labels] + noise, labels


def large(num_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Twelve clusters of unequal weight and shape, in ten columns."""
    rng = np.random.default_rng(seed)
    sizes = rng.multinomial(num_rows, rng.dirichlet(np.full(12, 5.0)))
    roots = rng.normal(size=(12, 10, 30)) / np.sqrt(30)
    return simulate_clusters(sizes, rng.normal(0, 3, (12, 10)), roots @ roots.mT, seed=seed + 1)


def suite(repeats: int = 1) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for dimension in DIMENSIONS:
        for kind in KINDS * repeats:
            yield kind, dimension, *simulate(rng, kind, dimension)
