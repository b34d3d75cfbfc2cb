"""Faults in the Bayesian Dirichlet's target."""

from validation.breaks import Break

_POSTERIOR = "dirichlet/test_posterior.py::"
_DENSITY = _POSTERIOR + "test_the_program_has_one_density_for_every_form_of_data"
_DEFAULTS = _POSTERIOR + "test_the_default_priors_are_the_documented_ones"

BREAKS = [
    Break(
        "Dirichlet posterior: the likelihood counts half",
        "dirichlet/program.py",
        "log_likelihood + sums.constants[0]",
        "log_likelihood / 2 + sums.constants[0]",
        _DENSITY,
    ),
    Break(
        "Dirichlet posterior: the wrong default prior on the mean",
        "dirichlet/program.py",
        "dist.Dirichlet(jnp.ones(num_parts))",
        "dist.Dirichlet(jnp.ones(num_parts) / 2)",
        _DENSITY,
    ),
    Break(
        "Dirichlet posterior: the wrong default prior on the total",
        "dirichlet/program.py",
        "dist.LogNormal(np.log(size), 5.0)",
        "dist.LogNormal(0.0, 5.0)",
        _DEFAULTS,
    ),
    Break(
        "Dirichlet posterior: no Jacobian for the total",
        "inference/nuts.py",
        "partial(potential_energy, target.program, (target.arguments,), {})",
        'lambda z: potential_energy(target.program, (target.arguments,), {}, z) + z["total"]',
        _POSTERIOR + "test_fit_matches_quadrature",
    ),
]
