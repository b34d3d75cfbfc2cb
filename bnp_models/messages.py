"""Wording that the checks share: suggestions, lists of names, and notes on how input was read."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile
from typing import Any


class InputWarning(UserWarning):
    """Says how doubtful input was read, and how to have it read otherwise."""


def note(message: str) -> None:
    """Warn at the line that called the package."""
    ours = takewhile(
        lambda call: call[0].f_globals.get("__name__", "").startswith("bnp_models."),
        traceback.walk_stack(inspect.currentframe()),
    )
    warnings.warn(message, InputWarning, stacklevel=len(list(ours)) + 1)


def did_you_mean(name: Any, choices: Iterable[Any]) -> str:
    """A sentence to append to a message, or nothing if no choice is near.

    >>> did_you_mean("Newtn", ["newton", "mpe"])
    " Did you mean 'newton'?"
    """
    known = {str(choice).casefold(): choice for choice in choices}
    typed = str(name).casefold()
    nearest = difflib.get_close_matches(typed, known, n=1)
    nearest += [choice for choice in known if len(typed) > 2 and choice.startswith(typed)]
    return f" Did you mean {known[nearest[0]]!r}?" if nearest else ""


def listed(names: Iterable[Any], most: int = 8) -> str:
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(repr, every[:most])) + rest


def check_one_a_row(option: str, noun: str, shape: tuple[int, ...], num_rows: int) -> None:
    if shape != (num_rows,):
        raise ValueError(
            f"`{option}` needs one {noun} for each of the {num_rows} rows, "
            f"but its shape is {shape}."
        )


def check_choice(what: str, name: Any, choices: Iterable[Any]) -> None:
    """Refuse a name that is not among the choices, and suggest the nearest."""
    known = list(choices)
    if name not in known:
        raise ValueError(
            f"There is no {what} {name!r}.{did_you_mean(name, known)} Choose from {listed(known)}."
        )
