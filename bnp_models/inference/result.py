"""What every result can do."""

import os
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import xarray as xr

from bnp_models.inference.summary import Summary
from bnp_models.storage import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """A fitted model. `kind` names the subclass in saved files."""

    kind: ClassVar[str]

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def plot(self) -> "Figure":
        """A one-page overview."""

    @abstractmethod
    def _record(self) -> dict[str, Any]:
        """What to save. Its keys are part of the file format."""

    @classmethod
    @abstractmethod
    def _from_record(cls, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> Self: ...

    def _groups(self) -> dict[str, xr.Dataset]:
        """Draws, to save where ArviZ looks for them."""
        return {}

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of the libraries that computed this result."""
        return files.library_versions()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for `bnp_models.load`, in place of any file at the path."""
        record = self._record() | {"versions": self.versions}
        files.write(path, files.Stored(self.kind, record, self._groups()))

    @classmethod
    def from_stored(cls, stored: files.Stored) -> Self:
        record = dict(stored.record)
        versions = record.pop("versions")
        result = cls._from_record(record, stored.groups)
        vars(result)["versions"] = versions
        return result

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
