"""What `--out` writes."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from bnp_models.messages import note

_FILES = ("labels.csv", "summary.json", "fit.nc", "overview.png")


def check_destination(folder: Path, overwrite: bool) -> None:
    """Fail before the fit, and not after it."""
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"{folder} cannot be a folder: a file is in the way.")
    if not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} cannot be written to. Choose another --out.")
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
    result.save(folder / "fit.nc")
    for name in ("labels.csv", "overview.png"):
        (folder / name).unlink(missing_ok=True)  # an earlier one would pass for this result's
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    if hasattr(result, "label_table"):
        _with_names(result.label_table()).to_csv(folder / "labels.csv", index=False)


def write_figure(folder: Path, result: Any) -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    try:
        figure = result.plot()
        pyplot.close(figure)  # it is for the file alone
        figure.savefig(folder / "overview.png", dpi=150)
    except Exception as error:  # whatever went wrong, the results are safe
        note(f"Wrote the results, but not overview.png: {error}")
