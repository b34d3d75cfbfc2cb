"""Relabel all subjects at once, given each cluster's weight and thetas. It suits an accelerator.

One member of each cluster, drawn at random, stays, so the number of clusters does not change. Two
factors of the target tie the subjects together: the chance of drawing those members, and
exp(rate P0). The proposal takes the second as linear in the sizes, and a Metropolis step on the
whole relabelling makes up the difference, which is slight where the clusters are large.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bnp_models.loops import as_index
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.traits.moves.acceptance import log_uniform
from bnp_models.traits.moves.clusters import Clusters, gather_clusters
from bnp_models.traits.moves.parameters import Parameters
from bnp_models.traits.rows import Rows


def _one_member_of_each(key: Array, clusters: Clusters) -> Array:
    lots = jax.random.permutation(key, len(clusters.z))
    return lots == jax.ops.segment_min(lots, clusters.z, len(clusters.sizes))[clusters.z]


def blocked_sweep(
    key: Array, clusters: Clusters, rows: Rows, parameters: Parameters, is_exact: ArrayLike = True
) -> Clusters:
    """At the start of warm-up it need not be exact: it always accepts, and clusters may empty."""
    family, slots = parameters.family, jnp.arange(len(clusters.sizes))
    live = slots < clusters.num_clusters
    slot_key, member_key, label_key, accept_key = jax.random.split(key, 4)

    def draw_cluster(slot: Array, size: Array, totals: Array) -> tuple[Array, Array, Array]:
        """Its log weight; a subject's log likelihood with no traits; what each entry adds."""
        weight_key, theta_key = jax.random.split(jax.random.fold_in(slot_key, slot))
        theta = family.updated(totals, size).theta_prior().sample(theta_key)
        zero = family.likelihood(theta).log_prob(0)
        gains = family.likelihood(theta[rows.traits]).log_prob(rows.counts) - zero[rows.traits]
        log_weight = jax.random.loggamma(weight_key, jnp.maximum(size, 1) - parameters.discount)
        return log_weight, (zero * rows.seen).sum(), gains

    log_weights, empty, gains = jax.vmap(draw_cluster, out_axes=(0, 0, 1))(
        slots, clusters.sizes, clusters.totals
    )
    log_weights = jax.nn.log_softmax(jnp.where(live, log_weights, -jnp.inf))

    def expected_unseen(sizes: Array) -> Array:
        return parameters.rate * jnp.exp(family.log_miss(sizes).sum())

    # The slopes may depend on the weights, which stay as they are, but not on the labels.
    typical = rows.num_subjects * jnp.exp(log_weights)
    slopes = expected_unseen(typical) * (family.log_miss(typical + 1) - family.log_miss(typical))
    logits = log_weights + slopes + empty + rows.sums_by_subject(gains)
    cumulative = jnp.cumsum(jnp.exp(logits - logits.max(axis=1, keepdims=True)), axis=1)
    targets = jax.random.uniform(label_key, (rows.num_subjects, 1)) * cumulative[:, -1:]
    drawn = jnp.minimum(as_index((cumulative <= targets).sum(axis=1)), clusters.num_clusters - 1)
    z = jnp.where(is_exact & _one_member_of_each(member_key, clusters), clusters.z, drawn)
    proposed = gather_clusters(compact_labels(z), rows, len(slots) - 1)

    def log_remainder(sizes: Array) -> Array:
        return expected_unseen(sizes) - (slopes * sizes + jnp.log(jnp.maximum(sizes, 1))).sum()

    log_ratio = log_remainder(proposed.sizes) - log_remainder(clusters.sizes)
    accepted = ~jnp.asarray(is_exact) | (log_uniform(accept_key) < log_ratio)
    return jax.tree.map(lambda new, old: jnp.where(accepted, new, old), proposed, clusters)
