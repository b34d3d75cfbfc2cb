"""Answers from a fitted trait model. `TraitFit` has each as a method of the same name."""

from bnp_models.traits.answers.discovery import accumulation, new_traits
from bnp_models.traits.answers.draws import observed_table
from bnp_models.traits.answers.groups import marker_traits, shared_traits
from bnp_models.traits.answers.networks import co_occurrence, meeting_probability
from bnp_models.traits.answers.parameters import trait_parameters
from bnp_models.traits.answers.prediction import log_likelihood, predict, predict_proba
from bnp_models.traits.answers.replicates import check_statistics, simulate
from bnp_models.traits.answers.total import prior_sensitivity, richness

__all__ = [
    "accumulation",
    "check_statistics",
    "co_occurrence",
    "log_likelihood",
    "marker_traits",
    "meeting_probability",
    "new_traits",
    "observed_table",
    "predict",
    "predict_proba",
    "prior_sensitivity",
    "richness",
    "shared_traits",
    "simulate",
    "trait_parameters",
]
