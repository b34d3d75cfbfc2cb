"""A record is a nested dict of a result's parts. It is stored as JSON, with large arrays apart.

Decoding builds only arrays, indexes, NumPyro's distributions and classes that the caller names, so
a file cannot run code.
"""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from numpyro.distributions import transforms
from scipy import sparse

_MAX_INLINE = 512
# Constructor arguments that NumPyro keeps under another name.
_ATTRIBUTES = {"base_distribution": "base_dist"}
_BUILDABLE = dist.Distribution, transforms.Transform
_NOT_STORED = ("validate_args", "domain")


class MissingClassError(ValueError):
    """The record names a class of the user's own."""


def _label(name: Any) -> Any:
    if isinstance(name, tuple):
        return [_label(part) for part in name]
    if isinstance(name, np.number | np.bool_):
        return name.item()
    return name if isinstance(name, str | int | float) else None if pd.isna(name) else str(name)


def _from_label(name: Any) -> Any:
    return tuple(map(_from_label, name)) if isinstance(name, list) else name


def _encode_index(index: pd.Index) -> dict[str, Any]:
    name = _label(index.name)
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step], "name": name}
    if isinstance(index, pd.MultiIndex):
        return {"levels": [_encode_index(index.get_level_values(i)) for i in range(index.nlevels)]}
    if isinstance(index, pd.CategoricalIndex):
        return _encode_index(pd.Index(np.asarray(index), name=index.name))
    dtype = "object" if isinstance(index, pd.IntervalIndex) else str(index.dtype)
    return {"labels": [*map(_label, index.tolist())], "dtype": dtype, "name": name}


def _decode_index(node: dict[str, Any]) -> pd.Index:
    if "levels" in node:
        return pd.MultiIndex.from_arrays([*map(_decode_index, node["levels"])])
    name = _from_label(node["name"])
    if "range" in node:
        return pd.RangeIndex(*node["range"], name=name)
    return pd.Index(
        [*map(_from_label, node["labels"])], node["dtype"], name=name, tupleize_cols=False
    )


def _arguments(instance: Any) -> dict[str, Any]:
    names = [n for n in inspect.signature(type(instance)).parameters if n not in _NOT_STORED]
    try:
        return {name: getattr(instance, _ATTRIBUTES.get(name, name)) for name in names}
    except AttributeError as error:
        raise ValueError(
            f"Cannot save the prior {type(instance).__name__}: it must keep each argument of its "
            f"constructor as an attribute, and has no {error.name!r}."
        ) from None


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """What JSON can hold. Large arrays go flat onto `arrays`, and leave their position."""

    def fields(items: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in items.items()}

    if isinstance(value, np.ndarray | np.generic | jax.Array):
        # The layout is kept because sums round by it, and a chain must go on to the bit.
        array = np.asarray(value)
        flat, order = array.ravel("A"), "F" if array.flags.fnc else "C"
        node = {"type": "array", "dtype": flat.dtype.name, "shape": array.shape, "order": order}
        if flat.size <= _MAX_INLINE:
            return node | {"values": flat.tolist()}
        arrays.append(flat)
        return node | {"position": len(arrays) - 1}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, pd.Index):
        return {"type": "index"} | _encode_index(value)
    if isinstance(value, pd.Series):
        return {"type": "series"} | fields({"data": value.to_numpy(), "index": value.index})
    if isinstance(value, sparse.csr_array):
        parts = {"parts": [value.data, value.indices, value.indptr], "shape": list(value.shape)}
        return {"type": "csr"} | fields(parts)
    if isinstance(value, type):
        return {"type": "class", "name": value.__name__}
    if isinstance(value, _BUILDABLE):
        state = {"arguments": _arguments(value), "base": getattr(value, "base_dist", None)}
        return {"type": "numpyro", "name": type(value).__name__} | fields(state)
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {"type": "dict", "items": fields(value)}
    if isinstance(value, list | tuple):
        return [encode(item, arrays) for item in value]
    raise ValueError(f"Cannot save a value of type {type(value).__name__}.")


def _class_named(name: str, classes: dict[str, type]) -> type:
    for module in (dist, transforms):
        found = getattr(module, name, None)
        if name not in classes and isinstance(found, type) and issubclass(found, _BUILDABLE):
            return found
    if name not in classes:
        raise MissingClassError(
            f"The fit was made with your own class {name}. Pass it: `load(path, classes=[{name}])`."
        )
    return classes[name]


def decode(node: Any, array_at: Callable[[int], np.ndarray], classes: dict[str, type]) -> Any:
    """The inverse of `encode`, with dicts in place of dataclasses and named tuples."""

    def part(child: Any) -> Any:
        return decode(child, array_at, classes)

    if not isinstance(node, dict):
        return [*map(part, node)] if isinstance(node, list) else node
    match node["type"]:
        case "array":
            flat = node["values"] if "values" in node else array_at(node["position"])
            return np.asarray(flat, node["dtype"]).reshape(node["shape"], order=node["order"])
        case "index":
            return _decode_index(node)
        case "series":
            return pd.Series(part(node["data"]), part(node["index"]))
        case "csr":
            return sparse.csr_array(tuple(part(node["parts"])), tuple(node["shape"]))
        case "class":
            return _class_named(node["name"], classes)
        case "numpyro":
            with jax.enable_x64(True):
                built = _class_named(node["name"], classes)(**part(node["arguments"]))
            if node["base"] is not None:
                # It may have been derived in another precision, and must come back to the bit.
                built.base_dist = part(node["base"])
            return built
    return {name: part(child) for name, child in node["items"].items()}


def classes_in(record: Any) -> list[type]:
    """The classes that decoding this record will need."""
    if isinstance(record, _BUILDABLE):
        return [type(record), *classes_in(_arguments(record))]
    if isinstance(record, dict | list | tuple):
        children = record.values() if isinstance(record, dict) else record
        return [found for child in children for found in classes_in(child)]
    return [record] if isinstance(record, type) else []
