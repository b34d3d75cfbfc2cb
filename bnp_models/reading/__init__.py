"""Tables from files: bytes to rows (`files`), to headed cells (`layout`), to variables."""

from bnp_models.reading.long_form import from_long
from bnp_models.reading.variables import read_table

__all__ = ["from_long", "read_table"]
