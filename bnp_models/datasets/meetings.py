"""The Infinito meetings, which are not ours to ship, and so are rebuilt from public files."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd


class _Source(NamedTuple):
    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


_SOURCES = (
    _Source(
        "https://raw.githubusercontent.com/mcmacdonald/criminal-networks/"
        "39a23138d0c02e1b79a2e67a84eaedf0631ec6df/data/NDRANGHETAMAFIA_2M.csv",
        "6fd26426d3b88e1669da3a98bc58ec2775a969628be464adfbc07e3729542571",
    ),
    _Source(
        "https://raw.githubusercontent.com/danieledurante/ESBM/"
        "7310c81774ee8428ba94a68b069f1f0e60f99b95/Application/application.md",
        "6ce9ad967fe0cf71a5e4d54442592ba51213037a6e3397dcc766aea31cb300b2",
    ),
)
_NAME = "infinito.csv"

# The second source's corrections to the first, with rows and meetings counted from 1.
_NUM_MEETINGS = 47
_ADDED_ATTENDANCES = ((23, 19), (48, 22), (78, 34), (115, 21))
_DROPPED_ROWS = [38, 105, 106, 125, 135]
_LOCALI = list("ABCDE")


def infinito() -> pd.DataFrame:
    """Which of 44 meetings each of 84 suspects attended, after their `locale` and `role`.

    From Operazione Infinito (Calderoni, Brunetto and Piccardi 2017), as distributed with UCINET,
    with the corrections and labels of the ESBM repository (MIT).

    It reads infinito.csv from the folder that the variable BNP_MODELS_DATA names. Failing that, it
    rebuilds the table from two pinned files, found in that folder or else downloaded, and caches
    it. One of them names the suspects, so neither is cached.
    """
    import pooch

    folder, cache = os.environ.get("BNP_MODELS_DATA"), Path(pooch.os_cache("bnp_models"))
    path = Path(folder or cache).expanduser() / _NAME
    if path.exists():
        return pd.read_csv(path, index_col="id")
    if not (cache / _NAME).exists():
        with TemporaryDirectory() as scratch:
            table = _rebuild(*(_obtain(source, path.parent, scratch) for source in _SOURCES))
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache) as scratch:
            table.to_csv(Path(scratch, _NAME))
            os.replace(Path(scratch, _NAME), cache / _NAME)
    return pd.read_csv(cache / _NAME, index_col="id")


def _obtain(source: _Source, folder: Path, scratch: str) -> Path:
    import pooch

    if (given := folder / source.name).exists():
        if pooch.file_hash(given) != source.sha256:
            raise ValueError(f"{given} is not the pinned file. Download it again from {source.url}")
        return given
    try:
        return Path(pooch.retrieve(source.url, source.sha256, source.name, scratch))
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
        urls = "".join(f"  {each.url}\n" for each in _SOURCES)
        raise OSError(
            f"Could not download {source.name}. Download these two files:\n{urls}"
            "Put them, under the same names, in a folder, and set the environment variable "
            f"BNP_MODELS_DATA to that folder. A ready {_NAME} there will do too."
        ) from error


def _rebuild(attendance_file: Path, labels_file: Path) -> pd.DataFrame:
    # Column 0 holds personal names, and the header has more, so neither is read.
    meetings = range(1, _NUM_MEETINGS + 1)
    table = pd.read_csv(
        attendance_file, encoding="latin-1", header=None, skiprows=1, usecols=meetings
    )
    table.index += 1
    for cell in _ADDED_ATTENDANCES:
        table.loc[cell] = 1
    table = table.drop(index=_DROPPED_ROWS).loc[lambda rows: rows.any(axis=1)]
    table = table.rename(index="s{:03}".format, columns="m{:02}".format).rename_axis("id")

    script = labels_file.read_text("utf-8")
    labels = pd.DataFrame(
        {name.lower(): _r_vector(script, name) for name in ("Locale", "Role")}, table.index
    )
    kept = labels["locale"].isin(_LOCALI)
    return labels[kept].join(table.loc[kept, table[kept].any()])


def _r_vector(script: str, name: str) -> list[str]:
    """The strings in the first line that starts `name <- c(`."""
    vector = re.findall(rf"^{name} <- c\((.*?)\)", script, re.MULTILINE | re.DOTALL)[0]
    return re.findall(r'"(.*?)"', vector)
