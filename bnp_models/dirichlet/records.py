"""What the Dirichlet results share of their saved records."""

from typing import Any

from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Compositions, Reading
from bnp_models.dirichlet.outline import Outline, Tally
from bnp_models.tables.table import Table


def data_from(record: dict[str, Any]) -> Compositions:
    parts: Any = {"table": Table(**record["table"]), "reading": Reading(**record["reading"])}
    if "tally" in record:
        parts["tally"] = Tally(**record["tally"])
    return (Outline if "tally" in record else Compositions)(**record | parts)


def fields_of(result: Any) -> dict[str, Any]:
    return {name: getattr(result, name) for name in result.__dataclass_fields__}


def fields_from(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"data": data_from(record["data"]), "penalty": Penalty(**record["penalty"])}
