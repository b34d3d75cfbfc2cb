"""Faults in the repulsive mixture's ratios and conditionals."""

from validation.breaks import Break

_BIRTH = "dpp/test_ratios.py::test_birth_ratio"
_SPLIT = "dpp/test_ratios.py::test_split_ratio"
_SEEDED = "dpp/test_ratios.py::test_seeded_birth_ratio"
_FULL = "dpp/test_conditionals.py::test_weights_and_full_covariances"
_HYPERPARAMETERS = "dpp/test_conditionals.py::test_hyperparameters"
_MEANS = "dpp/test_moves.py::test_means"
_LABELS = "dpp/test_moves.py::test_labels_and_missing_cells"
_POOLED = "dpp/test_moves.py::test_pooled_covariance"
_SWAP = "dpp/test_moves.py::test_swaps_between_held_slots"


def _in(file: str, test: str, *faults: tuple[str, str, str]) -> list[Break]:
    return [Break(fault, f"dpp/{file}", old, new, test) for fault, old, new in faults]


BREAKS = [
    *_in(
        "moves/birth_death.py",
        _BIRTH,
        ("Birth: no intensity", "jnp.log(repulsion.intensity)", "0"),
        ("Birth: no repulsion", "+ repulsion.log_room(", "+ 0 * repulsion.log_room("),
        ("Birth: no dilution of the labels' probability", "+ log_dilution(", "+ 0 * log_dilution("),
        (
            "Birth: K + 1 for the number of empty components",
            "jnp.log(num_empty + is_birth)",
            "jnp.log(count + is_birth)",
        ),
        ("Death: always the first empty component", "uniforms[1] * num_empty", "1"),
    ),
    *_in(
        "moves/split_merge.py",
        _SPLIT,
        ("Split: no Jacobian", "+ log_jacobians", ""),
        ("Split: no density of the noise", "(noises**2).sum(axis=1) + ", ""),
        ("Split: no repulsion or intensity", " + apart - together", ""),
        ("Split: no dilution of the labels' probability", " + dilution, means", ", means"),
        ("Split: no term for the weights", "+ log_rising(parameters.delta, placed.size)", ""),
        (
            "Split: marginal likelihood about the rows' average",
            "log_marginal(placed.scatter(means)",
            "log_marginal(placed.scatter(placed.mean())",
        ),
        ("Split: no allocation probability", " - halves.log_proposal", ""),
    ),
    *_in(
        "moves/split_merge.py",
        "dpp/test_ratios.py::test_allocation_probability",
        (
            "Split: rows drawn at other odds than those scored",
            "jax.nn.sigmoid(log_odds)",
            "jax.nn.sigmoid(log_odds / 2)",
        ),
    ),
    *_in(
        "moves/seeded_birth.py",
        _SEEDED,
        ("Seeded birth: no intensity", "jnp.log(repulsion.intensity)", "0"),
        ("Seeded birth: no repulsion", "+ repulsion.log_room(", "+ 0 * repulsion.log_room("),
        (
            "Seeded birth: no normaliser of the weight's Beta density",
            "+ gammaln(",
            "+ 0 * gammaln(",
        ),
        (
            "Seeded birth: no Jacobian of the other weights",
            "rest_delta - 1 + num_rows",
            "rest_delta - others.sum() + num_rows",
        ),
        (
            "Seeded birth: no likelihood of the newcomer",
            "+ _sum_of_softplus(",
            "+ 0 * _sum_of_softplus(",
        ),
        (
            "Seeded birth: no chance of picking the victim",
            "+ _log_choice_ratio(weights, jnp.exp(log_rest), others)",
            "",
        ),
        (
            "Seeded birth: no proposal density of the weight",
            "log_proposals -= jnp.log((weights + floor) * span)",
            "",
        ),
        (
            "Seeded birth: the mean's proposal density omits the base",
            "jnp.logaddexp(math.log(_UNSEEDED) + log_base, log_seeded)",
            "log_seeded",
        ),
        ("Seeded birth: the candidates' sum for their mean", "ratios[-1] / tries", "ratios[-1]"),
    ),
    *_in(
        "moves/seeded_birth.py",
        "dpp/test_moves.py::test_seeded_birth",
        (
            "Seeded birth: always keeps the best candidate",
            "_pick(ratios, choice * ratios[-1])",
            "jnp.argmax(log_ratios)",
        ),
    ),
    *_in(
        "moves/gibbs.py",
        _MEANS,
        ("Means: no pull to the prior's centre", " + repulsion.center / repulsion.spread**2", ""),
        ("Means: no repulsion", "< new - old", "< 0"),
    ),
    *_in(
        "moves/gibbs.py",
        _LABELS,
        (
            "Labels: no weights",
            "self.factored, self.log_weights)",
            "self.factored, jnp.where(self.log_weights > -jnp.inf, 0, -jnp.inf))",
        ),
        ("Labels: missing cells read as zeros", "jnp.where(part(places) < 0,", "jnp.where(True,"),
        (
            "Missing cells: drawn without regard to the observed ones",
            "free + times(components.covariances[slots], pull)",
            "free",
        ),
    ),
    *_in(
        "covariances.py",
        _FULL,
        (
            "Full covariances: one degree of freedom too many",
            "(self.dof + size[:, None] -",
            "(self.dof + 1 + size[:, None] -",
        ),
    ),
    *_in(
        "covariances.py",
        "dpp/test_conditionals.py::test_shared_axes_covariances",
        ("Shared axes: n for n / 2 in the shape", "size[..., None] / 2", "size[..., None]"),
    ),
    *_in(
        "transition.py",
        _FULL,
        ("Weights: 1 for delta", "parameters.delta + layout.sizes", "1 + layout.sizes"),
    ),
    *_in(
        "pooling.py",
        f"{_POOLED}[slack_bound]",
        ("Pooled covariance: one component too few", "count * dof / 2", "(count - 1) * dof / 2"),
    ),
    *_in(
        "pooling.py",
        f"{_POOLED}[binding_bound]",
        (
            "Pooled covariance: no proposal density in the tail",
            "(1 - rates) * (proposed - gammas)",
            "(proposed - gammas)",
        ),
    ),
    *_in(
        "moves/swap.py",
        _SWAP,
        ("Swap: no determinants", "fits -= sizes[:, None] * factored.log_dets / 2", ""),
    ),
    *_in(
        "moves/hyperparameters.py",
        _HYPERPARAMETERS,
        ("Hyperparameters: no Jacobian", " + log_jacobian, learned", ", learned"),
        ("Hyperparameters: no DPP normaliser", "problem.log_normalizer", "0.0"),
    ),
    *_in(
        "transition.py",
        "dpp/test_missing_cells.py::test_pooled_posterior_with_missing_cells",
        (
            "Missing cells: the jumps and conditionals see zeros",
            "rows.at[incomplete.rows].set(state.filled)",
            "rows",
        ),
        (
            "Missing cells: drawn given the previous labels",
            "impute(fill_key, components, z,",
            "impute(fill_key, components, layout.z,",
        ),
    ),
]
