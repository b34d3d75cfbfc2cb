"""What every sampler's `fit` returns."""

import copy
from abc import abstractmethod
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import numpy as np
import pandas as pd
import xarray as xr

from bnp_models.inference.arviz_adapter import to_idata
from bnp_models.inference.chains import MAX_STORED_BYTES, Position, Sampler
from bnp_models.inference.checking import Checks, compare_with_replicates
from bnp_models.inference.chunks import Draws
from bnp_models.inference.execution import Execution
from bnp_models.inference.result import Result
from bnp_models.inference.sampling import sample
from bnp_models.inference.settings import Settings, check_whole_number
from bnp_models.inference.summary import Summary, summarize
from bnp_models.partitions.draws import spaced

_DEFAULT_LOG_LIKELIHOODS = 5 * 10**6


def coordinate(names: pd.Index) -> np.ndarray:
    return names.to_flat_index().to_numpy()


class Fit(Result):
    """Draws from a posterior.

    A subclass's constructor takes the data and the prior, and gives a fit that is yet to be
    sampled. Sampling makes copies of it that have draws.

    Attributes:
        settings: The sampling options, for the draws that there are.
        interrupted: Whether the run stopped before it had all the draws that were asked for.
    """

    # The axes after `chain` and `draw` of each variable with any, and what pads it if not 0.
    _dims: ClassVar[dict[str, list[str]]]
    _padding: ClassVar[dict[str, float]] = {}

    _checks: Checks

    settings: Settings
    interrupted = False
    _draws: Draws | None = None
    _position: Position | None = None

    @abstractmethod
    def _model_record(self) -> dict[str, Any]:
        """The data and the prior: all that `_from_model_record` needs."""

    @classmethod
    @abstractmethod
    def _from_model_record(cls, record: dict[str, Any]) -> Self: ...

    @abstractmethod
    def _sampler(self, settings: Settings) -> Sampler: ...

    def _reported(self, draws: Draws) -> Draws:
        """The kernel's draws as the user is to see them."""
        return draws

    @property
    def _has_log_likelihood(self) -> bool:
        return True

    @abstractmethod
    def _coordinates(self) -> dict[str, pd.Index]: ...

    @property
    @abstractmethod
    def _row_names(self) -> pd.Index: ...

    @abstractmethod
    def _facts(self) -> dict[str, Any]:
        """The model and the data, for the head of the summary."""

    @abstractmethod
    def _quantities(self) -> dict[str, np.ndarray]:
        """The scalars to report and diagnose."""

    def _advanced(self, new: Draws | None, position: Position, settings: Settings) -> Self:
        """A copy with these draws of the kernel's after its own."""
        fit = copy.copy(self)
        for name in list(vars(fit)):
            if isinstance(getattr(type(fit), name, None), cached_property):
                delattr(fit, name)
        if new is not None:
            new = self._reported(new)
            fit._draws = new if self._draws is None else self._joined(self._draws, new)
        fit._position, fit.settings = position, settings.cut_at(position.iterations)
        fit.interrupted = position.iterations < settings.num_iterations
        return fit

    def _halved(self, settings: Settings) -> Self:
        """A copy with every second draw, as at twice the thinning, which `settings` has."""
        assert self._position is not None
        fit = self._advanced(None, self._position, settings)
        fit._draws = jax.tree.map(lambda array: array[:, 1::2], self._draws)
        return fit

    def _joined(self, first: Draws, second: Draws) -> Draws:
        def join(name: str, *pair: np.ndarray) -> np.ndarray:
            shape = np.maximum(pair[0].shape[2:], pair[1].shape[2:]).astype(int)
            widths = ([(0, 0), (0, 0), *((0, g) for g in shape - x.shape[2:])] for x in pair)
            fill = self._padding.get(name, 0)
            padded = [np.pad(x, w, constant_values=fill) for x, w in zip(pair, widths, strict=True)]
            return np.concatenate(padded, axis=1)

        pairs = zip(first, second, strict=True)
        return Draws(*({name: join(name, x[name], y[name]) for name in x} for x, y in pairs))

    def extend(self, num_samples: int, **options: Any) -> Self:
        """A new fit with `num_samples` more iterations a chain, as if one run had been longer.

        `num_samples` is rounded up to a multiple of the thinning, which a default run chooses.
        The options are `progress_bar`, `checkpoint`, `device`, `chain_method` and `executor`.
        """
        check_whole_number("num_samples", num_samples, 1)
        num_samples += -num_samples % self.settings.thinning
        longer = replace(self.settings, num_samples=self.settings.num_samples + num_samples)
        return sample(self, longer, Execution(**options))

    @cached_property
    def _datasets(self) -> dict[str, xr.Dataset]:
        coordinates = {dim: coordinate(names) for dim, names in self._coordinates().items()}

        def dataset(arrays: dict[str, np.ndarray]) -> xr.Dataset:
            data = xr.Dataset(
                {n: (["chain", "draw", *self._dims.get(n, [])], x) for n, x in arrays.items()}
            )
            return data.assign_coords(
                {d: coordinates.get(str(d), np.arange(size)) for d, size in data.sizes.items()}
            )

        groups = {} if self._draws is None else self._draws._asdict()
        return {group: dataset(arrays) for group, arrays in groups.items()}

    @property
    def posterior(self) -> xr.Dataset:
        """The draws."""
        return self._datasets["posterior"]

    @cached_property
    def idata(self) -> Any:
        """All the draws, in the form that the installed ArviZ's functions accept.

        It has the pointwise log likelihood if that is defined, and has at most five million values.
        """
        size = self.settings.num_chains * self.settings.num_draws * len(self._row_names)
        if size <= _DEFAULT_LOG_LIKELIHOODS and self._has_log_likelihood:
            return self.to_idata(self.settings.num_draws)
        return to_idata(self._datasets)

    def to_idata(self, num_draws: int = 1000) -> Any:
        """Evenly spaced draws of each chain, with the pointwise log likelihood for `arviz.loo`."""
        check_whole_number("num_draws", num_draws, 1)
        chosen = spaced(np.arange(self.settings.num_draws), num_draws)
        needed = 8 * self.settings.num_chains * len(chosen) * len(self._row_names)
        if needed > MAX_STORED_BYTES:
            raise ValueError(
                f"The log likelihood would take {needed / 1e9:.1f} GB. Lower `num_draws`."
            )
        groups = dict(self._datasets)
        if len(chosen) < self.settings.num_draws:
            groups = {name: dataset.isel(draw=chosen) for name, dataset in groups.items()}
        pointwise = self._checks.log_likelihood(self, groups["posterior"])
        return to_idata(groups | {"log_likelihood": xr.Dataset({"rows": pointwise})})

    def simulate(self, num_draws: int = 200, *, prior: bool = False, seed: int = 0) -> list[Any]:
        """Replicates of the table, from the posterior predictive or else from the prior's."""
        return self._checks.simulate(self, num_draws, prior=prior, seed=seed)

    def predictive_check(
        self, num_draws: int = 200, *, prior: bool = False, seed: int = 0
    ) -> pd.DataFrame:
        """Statistics of the table beside those of its replicates.

        `p_value` is the share of replicates above the table: near 0 or 1, the model misses it.
        """
        statistics = self._checks.check_statistics
        replicates = map(statistics, self.simulate(num_draws, prior=prior, seed=seed))
        return compare_with_replicates(statistics(self._checks.observed_table(self)), [*replicates])

    def _stored(self, name: str) -> xr.DataArray:
        if name not in self.posterior:
            raise ValueError(f"This needs the draws of `{name}`. Fit again with it in `store`.")
        return self.posterior[name]

    def _groups(self) -> dict[str, xr.Dataset]:
        return self._datasets

    def _record(self) -> dict[str, Any]:
        return {
            "model": self._model_record(),
            "settings": self.settings,
            "interrupted": self.interrupted,
            "position": self._position,
        }

    @classmethod
    def _from_record(cls, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> Self:
        if not groups:
            raise ValueError(
                "This is the checkpoint of a run that is still in warm-up, and has no draws. "
                "To resume it, repeat the call that made it."
            )
        return cls._from_model_record(record["model"])._resumed(record, groups)

    def _resumed(self, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> Self:
        """A copy with a saved run in place of its own."""
        fit = self._advanced(None, Position(**record["position"]), Settings(**record["settings"]))
        arrays = {g: {str(n): x.to_numpy() for n, x in groups[g].items()} for g in groups}
        fit._draws, fit.interrupted = Draws(**arrays) if arrays else None, record["interrupted"]
        return fit

    @cached_property
    def _diagnosis(self) -> Summary:
        statistics = self._datasets["sample_stats"]
        quantities = self._quantities() | {"log_density": statistics["lp"].to_numpy()}
        return summarize({}, quantities, int(np.sum(statistics.get("diverging", 0))))

    def summary(self) -> Summary:
        """Means, 95% intervals, R-hat and ESS, with a verdict on convergence."""
        facts = self._facts() | {
            "sampling": {n: x for n, x in asdict(self.settings).items() if x is not False}
        }
        facts |= {"interrupted": True} if self.interrupted else {}
        return replace(self._diagnosis, facts=facts, table=self._diagnosis.table.copy())

    def __repr__(self) -> str:
        size = f"{self.settings.num_chains} chains of {self.settings.num_draws} draws"
        return f"<{type(self).__name__}: {size}; see .summary()>"
