"""Faults in the trait sampler's acceptance ratios and conditionals."""

from validation.breaks import Break

_MOVES = "traits/test_moves.py::"
_ODDS = _MOVES + "test_the_sweeps_odds_are_ratios_of_the_joint_density[bernoulli]"
_JUMP = _MOVES + "test_partition_move[bernoulli-split_merge]"
_IN_PLACE = _MOVES + "test_a_merge_undoes_its_split_with_the_reciprocal_ratio[in_place]"
_SHIFTED = _MOVES + "test_a_merge_undoes_its_split_with_the_reciprocal_ratio[shifted]"
_BLOCKED = _MOVES + "test_move_that_takes_all_rows_at_once[bernoulli-sweep]"
_BLOCKED_P0 = _MOVES + "test_a_blocked_sweep_with_a_large_discount_and_many_unseen_traits"
_PITMAN_YOR = _MOVES + "test_hyperparameter_move_for_pitman_yor_and_a_bounded_rate"
_SHAPE = _MOVES + "test_hyperparameter_move_for_the_negative_binomial"
_SLICE = _MOVES + "test_slice_updates_keep_a_skewed_law_on_a_narrow_axis"
_TUNING = "traits/test_kernel.py::test_tuning_ends_with_warm_up"

BREAKS = [
    Break(
        "Sweep: no unseen-trait term",
        "traits/moves/sweep.py",
        "unseen = parameters.rate * jnp.exp(log_p0 - own_log_keep)",
        "unseen = 0.0",
        _ODDS,
    ),
    Break(
        "Sweep: P0 still counts the subject that moves",
        "traits/moves/sweep.py",
        "jnp.exp(log_p0 - own_log_keep)",
        "jnp.exp(log_p0)",
        _ODDS,
    ),
    Break(
        "Sweep: a new cluster's weight counts the subject's own cluster",
        "traits/moves/sweep.py",
        "log_open_weight(num_others,",
        "log_open_weight(clusters.num_clusters,",
        _ODDS,
    ),
    Break(
        "Sweep: no discount in an existing cluster's weight",
        "traits/moves/sweep.py",
        "jnp.maximum(size - member, 1), parameters.discount",
        "jnp.maximum(size - member, 1), 0.0",
        _ODDS,
    ),
    Break(
        "Sweep: a subject's own counts stay in its cluster",
        "traits/moves/predictive.py",
        "totals - member * count, 0",
        "totals, 0",
        _ODDS,
    ),
    Break(
        "Sweep: a subject's own counts above one stay in its cluster",
        "traits/moves/predictive.py",
        "(traits) - member * counts",
        "(traits)",
        _MOVES + "test_the_sweeps_odds_are_ratios_of_the_joint_density[poisson]",
    ),
    Break(
        "Sweep: P0 is not updated after a move",
        "traits/moves/sweep.py",
        "_Progress(moved, log_p0,",
        "_Progress(moved, progress.log_p0,",
        _MOVES + "test_a_sweep_in_which_each_move_changes_p0_greatly",
    ),
    Break(
        "Split-merge: no unseen-trait term",
        "traits/moves/split_merge.py",
        "log_odds += parameters.rate *",
        "log_odds += 0 *",
        _JUMP,
    ),
    Break(
        "Split-merge: no weight for opening a cluster",
        "traits/moves/split_merge.py",
        "direction * opening + ",
        "",
        _JUMP,
    ),
    Break(
        "Split-merge: no discount in the clusters' cohesions",
        "traits/moves/split_merge.py",
        "log_cohesion(sizes, parameters.discount)",
        "log_cohesion(sizes, 0.0)",
        _JUMP,
    ),
    Break(
        "Split-merge: a split ignores its allocation's probability",
        "traits/moves/split_merge.py",
        "jnp.where(is_split, -1, 1)",
        "jnp.where(is_split, 0, 1)",
        _IN_PLACE,
    ),
    Break(
        "Split-merge: a merge ignores the reverse allocation's probability",
        "traits/moves/split_merge.py",
        "jnp.where(is_split, -1, 1)",
        "jnp.where(is_split, -1, 0)",
        _IN_PLACE,
    ),
    Break(
        "Split-merge: sides are not drawn with their stated probability",
        "traits/moves/allocation.py",
        "uniform < jax.nn.sigmoid(log_odds)",
        "uniform < 0.5",
        _JUMP,
    ),
    Break(
        "Split-merge: a merge that may pass skips its reverse allocation",
        "traits/moves/split_merge.py",
        "(threshold < change.log_odds)",
        "(0 < change.log_odds)",
        _JUMP,
    ),
    Break(
        "Split-merge: a merge retraces its allocation at the split state's values",
        "traits/moves/split_merge.py",
        "parameters_at(problem.family, merged.values)",
        "parameters_at(problem.family, values)",
        _SHIFTED,
    ),
    Break(
        "Split-merge: a row-parallel allocation keeps only its last batch's probability",
        "traits/moves/allocation.py",
        "before.log_proposal + jnp.where(in_batch",
        "jnp.where(in_batch",
        _MOVES + "test_move_that_takes_all_rows_at_once[bernoulli-split_merge]",
    ),
    Break(
        "Shift: the reverse step does not undo it",
        "traits/moves/shift.py",
        "gains = targets[:, 1] - targets[:, 0]",
        "gains = targets[:, 1] - 0.9 * targets[:, 0]",
        _SHIFTED,
    ),
    Break(
        "Shift: no Jacobians",
        "traits/moves/shift.py",
        "write(targets, target, point",
        "write(targets, update.log_density, point",
        _MOVES + "test_shifted_jumps_keep_the_joint_law_of_the_partition_and_the_hyperparameters",
    ),
    Break(
        "Blocked sweep: no factor for the members that stay",
        "traits/moves/blocked_sweep.py",
        " + jnp.log(jnp.maximum(sizes, 1))",
        "",
        _BLOCKED,
    ),
    Break(
        "Blocked sweep: no remainder of the unseen-trait term",
        "traits/moves/blocked_sweep.py",
        "return expected_unseen(sizes) - (slopes * sizes + ",
        "return -(",
        _BLOCKED_P0,
    ),
    Break(
        "Blocked sweep: no discount in the weights' conditional",
        "traits/moves/blocked_sweep.py",
        "jnp.maximum(size, 1) - parameters.discount",
        "jnp.maximum(size, 1)",
        _BLOCKED_P0,
    ),
    Break(
        "Blocked sweep: theta's conditional counts one subject too many",
        "traits/moves/blocked_sweep.py",
        "family.updated(totals, size)",
        "family.updated(totals, size + 1)",
        _BLOCKED,
    ),
    Break(
        "Hyperparameters: no Jacobian for the constraints",
        "traits/moves/hyperparameters.py",
        "learned, log_jacobian = constrain(problem.prior, plain)",
        "learned, log_jacobian = constrain(problem.prior, plain)[0], 0.0",
        _PITMAN_YOR,
    ),
    Break(
        "Hyperparameters: no Jacobian for the rate",
        "traits/moves/hyperparameters.py",
        "log_jacobian += log_rate",
        "pass",
        _SHAPE,
    ),
    Break(
        "Hyperparameters: the rate's coordinate does not invert",
        "traits/moves/hyperparameters.py",
        'jnp.log(values["rate"]) + _log_seen_probability(log_p0)',
        'jnp.log(values["rate"])',
        _SHAPE,
    ),
    Break(
        "Hyperparameters: no prior",
        "traits/moves/hyperparameters.py",
        "density += log_hyperprior(problem.prior, new)",
        "pass",
        _PITMAN_YOR,
    ),
    Break(
        "Hyperparameters: the trait-count factor leaves out P0",
        "traits/distributions.py",
        "+ rate * jnp.expm1(log_p0)",
        "- rate",
        _PITMAN_YOR,
    ),
    Break(
        "Hyperparameters: no base measure",
        "traits/moves/hyperparameters.py",
        "density += chunked_sum(0, rows.num_distinct, bases)",
        "pass",
        _SHAPE,
    ),
    Break(
        "Hyperparameters: no partition prior",
        "traits/moves/hyperparameters.py",
        "return target + extra,",
        "return target,",
        _PITMAN_YOR,
    ),
    Break(
        "Slice sampler: the level is not random",
        "inference/slice_sampling.py",
        "value + jnp.log1p(-draws[2])",
        "value - 1",
        _SLICE,
    ),
    Break(
        "Slice sampler: the interval is centred on the present point",
        "inference/slice_sampling.py",
        "low=-draws[3] * width,\n            high=(1 - draws[3]) * width",
        "low=-width / 2, high=width / 2",
        _SLICE,
    ),
    Break(
        "Unseen traits: their number is drawn without P0",
        "traits/transition.py",
        'draw["rate"] * jnp.exp(update.log_p0)',
        'draw["rate"]',
        "traits/test_kernel.py::test_conditioned_sites_are_held",
    ),
    Break(
        "Tuning: the number of proposals follows the state after warm-up",
        "traits/transition.py",
        "jnp.where(tuning, attempts, state.attempts)",
        "attempts",
        _TUNING,
    ),
    Break(
        "Tuning: favourite pairs are still learned after warm-up",
        "traits/transition.py",
        "promise = is_learning * ",
        "promise = ",
        _TUNING,
    ),
    Break(
        "Tuning: the axes still adapt after warm-up",
        "traits/transition.py",
        "when(tuning, lambda",
        "when(True, lambda",
        _TUNING,
    ),
]
