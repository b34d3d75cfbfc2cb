"""Write and read a record, and any groups of draws, as one netCDF-4 file."""

import json
import os
import secrets
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bnp_models.storage.records import MissingClassError, decode, encode

FORMAT = "bnp_models"
FORMAT_VERSION = 1
_LIBRARIES = ("bnp_models", "jax", "numpyro", "numpy", "scipy", "pandas", "xarray", "arviz")


class Stored(NamedTuple):
    kind: str
    record: dict[str, Any]
    groups: dict[str, xr.Dataset]


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def _portable(dataset: xr.Dataset) -> xr.Dataset:
    """With text for names that are not numbers. The record keeps the names themselves."""
    odd = [name for name, values in dataset.coords.items() if values.dtype.kind not in "iuf"]
    text = {name: np.array([*map(str, dataset[name].to_numpy())], object) for name in odd}
    return dataset.assign_coords(text)


def _as_tree(stored: Stored) -> xr.DataTree:
    arrays: list[np.ndarray] = []
    text = json.dumps({"kind": stored.kind, "record": encode(stored.record, arrays)})
    variables = {f"array_{i}": array for i, array in enumerate(arrays)}
    variables["json"] = np.frombuffer(text.encode(), np.uint8)
    groups = {name: _portable(dataset) for name, dataset in stored.groups.items()}
    groups["record"] = xr.Dataset({name: (f"{name}_entry", x) for name, x in variables.items()})
    groups["/"] = xr.Dataset(attrs={"format": FORMAT, "format_version": FORMAT_VERSION})
    return xr.DataTree.from_dict(groups)


def write(path: str | os.PathLike[str], stored: Stored) -> None:
    """Atomically: the path holds its earlier contents or the whole new file, never a part."""
    target, tree = Path(path).expanduser().resolve(), _as_tree(stored)
    if not target.parent.is_dir() or target.is_dir():
        fault = "it is a folder" if target.is_dir() else "its folder does not exist"
        raise ValueError(f"Cannot save to {path}: {fault}.")
    checked = {"fletcher32": True, "zlib": True, "complevel": 1}
    encoding = {node.path: dict.fromkeys(node.data_vars, checked) for node in tree.subtree}
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        tree.to_netcdf(draft, engine="h5netcdf", encoding=encoding)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], classes: Iterable[type]) -> Stored:
    source = Path(path).expanduser()
    with source.open("rb") as file:
        if file.read(4) != b"\x89HDF":
            raise ValueError(f"{path} is not a result that bnp_models saved.")
    try:
        with xr.open_datatree(source, engine="h5netcdf", phony_dims="sort") as tree:
            made_by, format_version = tree.attrs.get("format"), tree.attrs.get("format_version")
            if made_by == FORMAT and format_version == FORMAT_VERSION:
                groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
                parts = groups.pop("record")
                header = json.loads(parts["json"].to_numpy().tobytes())
                named = {cls.__name__: cls for cls in classes}
                record = decode(header["record"], lambda i: parts[f"array_{i}"].to_numpy(), named)
                return Stored(header["kind"], record, groups)
    except (MissingClassError, MemoryError):
        raise
    except Exception as error:  # HDF5 reports damage as any of many exceptions
        raise ValueError(f"{path} is damaged or incomplete, and cannot be read.") from error
    if made_by != FORMAT:
        raise ValueError(
            f"{path} is a netCDF or HDF5 file, but not a result that bnp_models saved."
        )
    raise ValueError(
        f"{path} has format version {format_version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade bnp_models."
    )
