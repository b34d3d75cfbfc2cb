"""What `--out` writes."""

from pathlib import Path
from typing import Any

import pandas as pd

_FILES = ("labels.csv", "summary.json")


def check_destination(folder: Path, overwrite: bool) -> None:
    """Fail before the fit, and not after it."""
    if next(path for path in [folder, *folder.absolute().parents] if path.exists()).is_file():
        raise ValueError(f"{folder} cannot be a folder: a file is in the way.")
    for path in (folder / name for name in _FILES):
        if path.exists() and not overwrite:
            raise ValueError(f"{path} already exists. Choose another --out, or add --overwrite.")


def _as_text(name: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if isinstance(name, str) and name.startswith(tuple("=+-@\t\r")) else name


def _with_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(names="row" if table.index.name is None else "id").map(_as_text)


def write_results(folder: Path, result: Any, summary: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if hasattr(result, "label_table"):
        _with_names(result.label_table()).to_csv(folder / "labels.csv", index=False)
    else:
        (folder / "labels.csv").unlink(missing_ok=True)  # it would pass for this result's
    (folder / "summary.json").write_text(summary + "\n")
