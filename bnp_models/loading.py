"""Open a saved result of any model."""

import os
from collections.abc import Iterable
from typing import Any

from bnp_models.dirichlet import DirichletFit, Estimate, Mixture, MixtureComparison
from bnp_models.dpp import MixtureFit
from bnp_models.storage import files
from bnp_models.traits import TraitFit
from bnp_models.traits.families import FAMILIES

_RESULTS = TraitFit, MixtureFit, DirichletFit, Estimate, Mixture, MixtureComparison


def load(path: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Any:
    """The result that `save` wrote. It does all that the original did.

    Args:
        path: The file, or a sampler's checkpoint.
        classes: Any trait family or prior distribution of your own that the fit was made with.
    """
    stored = files.read(path, [*FAMILIES.values(), *classes])
    for result in _RESULTS:
        if result.kind == stored.kind:
            return result.from_stored(stored)
    raise ValueError(f"{path} holds a result of the kind {stored.kind!r}. Upgrade bnp_models.")
