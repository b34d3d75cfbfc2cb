"""What the Dirichlet results share of their saved records."""

from dataclasses import dataclass
from typing import Any, Self

import xarray as xr

from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Compositions, Reading
from bnp_models.dirichlet.outline import Outline, Tally
from bnp_models.inference.result import Result
from bnp_models.tables.table import Table


def data_from(record: dict[str, Any]) -> Compositions:
    parts: Any = {"table": Table(**record["table"]), "reading": Reading(**record["reading"])}
    if "tally" in record:
        parts["tally"] = Tally(**record["tally"])
    return (Outline if "tally" in record else Compositions)(**record | parts)


@dataclass(frozen=True, repr=False, eq=False)
class PointResult(Result):
    """A result without draws. Its record is its fields, with `data` and `penalty` among them."""

    def _record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def _from_record(cls, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> Self:
        built = {"data": data_from(record["data"]), "penalty": Penalty(**record["penalty"])}
        return cls(**record | built)
