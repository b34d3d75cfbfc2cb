"""A fitted trait model."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnp_models.inference.chains import Sampler
from bnp_models.inference.chunks import Draws
from bnp_models.inference.clustering import ClusteringFit
from bnp_models.inference.hyperparameters import describe, is_learned
from bnp_models.inference.settings import Settings
from bnp_models.partitions.point_estimate import Loss
from bnp_models.traits import answers, plots
from bnp_models.traits.data import TraitData
from bnp_models.traits.families import name_of
from bnp_models.traits.prior import PARTITION_FIELDS
from bnp_models.traits.sampler import make_sampler


class TraitFit(ClusteringFit):
    """The result of `traits.fit`.

    With known groups, `labels` and `coclustering` describe those groups, and `labels` indexes
    `data.group_names`.

    Attributes:
        data: The checked counts, with their names, groups and family.
        prior: Every hyperparameter of the model, with defaults filled in.
    """

    kind = "traits"
    _dims: ClassVar = {"z": ["subject"]}
    _checks = answers

    plot = plots.overview
    richness = answers.richness
    prior_sensitivity = answers.prior_sensitivity
    accumulation = answers.accumulation
    new_traits = answers.new_traits
    co_occurrence = answers.co_occurrence
    meeting_probability = answers.meeting_probability
    shared_traits = answers.shared_traits
    marker_traits = answers.marker_traits
    trait_parameters = answers.trait_parameters
    predict = answers.predict
    predict_proba = answers.predict_proba

    def __init__(self, data: TraitData, prior: dict[str, Any]) -> None:
        self.data, self.prior = data, prior

    def _model_record(self) -> dict[str, Any]:
        return {"data": vars(self.data), "prior": self.prior}

    @classmethod
    def _from_model_record(cls, record: dict[str, Any]) -> Self:
        return cls(TraitData(**record["data"]), record["prior"])

    def _sampler(self, settings: Settings) -> Sampler:
        return make_sampler(self.data, self.prior, settings.float32)

    def _reported(self, draws: Draws) -> Draws:
        fixed = [name for name in PARTITION_FIELDS if not is_learned(self.prior.get(name))]
        kept = {name: values for name, values in draws.posterior.items() if name not in fixed}
        return draws._replace(posterior=kept)

    @property
    def _has_log_likelihood(self) -> bool:
        return "rate" in self.prior

    def _coordinates(self) -> dict[str, pd.Index]:
        return {"subject": self.data.subjects}

    @property
    def zero_columns(self) -> list[Any]:
        """The columns that no subject shows. They are unseen traits, and not among the k."""
        return self.data.traits[~self.data.seen].tolist()

    def _partition_draws(self) -> NDArray[np.integer]:
        return super()._partition_draws() if self.data.groups is None else self.data.groups[None]

    def point_estimate(self, loss: Loss = "vi") -> NDArray[np.intp]:
        if self.data.groups is None:
            return super().point_estimate(loss)
        return self.data.groups.astype(np.intp)

    @property
    def _row_names(self) -> pd.Index:
        return self.data.subjects

    def label_table(self) -> pd.DataFrame:
        table, names = super().label_table(), self.data.group_names
        return table if names is None else table.assign(group=names[self.labels].to_numpy())

    def _facts(self) -> dict[str, Any]:
        names = self.data.group_names
        facts = {
            "model": "trait allocation"
            if "rate" in self.prior
            else "latent class, no unseen traits",
            "family": name_of(self.data.family),
            "subjects": len(self.data.subjects),
            "observed_traits": int(self.data.seen.sum()),
            "zero_columns": [str(name) for name in self.zero_columns],
            "groups": "learned" if names is None else [str(name) for name in names],
            "prior": {name: describe(value) for name, value in self.prior.items()},
        }
        return facts | (self._partition_facts() if names is None else {})

    def _quantities(self) -> dict[str, np.ndarray]:
        names = ["num_unseen"] if "rate" in self.prior else []
        names += [name for name, value in self.prior.items() if is_learned(value)]
        partition = self._partition_quantities() if self.data.groups is None else {}
        return partition | {name: self.posterior[name].to_numpy() for name in names}
