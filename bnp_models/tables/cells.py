"""Numbers as people write them in the cells of a table."""

import re
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MISSING = ["na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "missing"]
_MISSING += ["-", "--", "\N{EM DASH}", ".", "?", "\\n"]
_YES, _NO = "true|yes", "false|no"
_DASHES = "[\N{MINUS SIGN}\N{EN DASH}]"
_OTHER_MARK = {".": ",", ",": "."}
# 1.234 is either a little over one or over a thousand.
_EITHER_MARK = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3} ?%?"


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1
    NUMBER = 2
    YES_NO = 3
    NEAR_NUMBER = 4  # such as 1O, <0.1 or 12 kg
    TEXT = 5


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+"
    digits = f"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:e[+-]?[0-9]+)? ?%?|inf|infinity)"


def _as_word(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Real | Decimal | np.bool_):
        return repr(float(cell))
    return f"<{type(cell).__name__}>"


def as_words(cells: Iterable[Any]) -> pa.Array:
    """Text in lower case, without outer spaces or look-alike characters."""
    words = pc.utf8_normalize(pa.array(list(map(_as_word, cells)), pa.large_string()), "NFKC")
    return pc.replace_substring_regex(pc.utf8_lower(pc.utf8_trim_whitespace(words)), _DASHES, "-")


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(words, f"^(?:{pattern})$"))


def _one_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, words))


class Cells:
    """A table's cells, with each distinct spelling read once.

    Attributes:
        kinds: The `Kind` of each cell.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
        written = frame.iloc[:, ~self._typed].to_numpy(object)
        codes, distinct = pd.factorize(written.ravel())
        # A null has the code -1, which finds the blank word at the end.
        self._codes = codes.reshape(written.shape)
        self._words = words = as_words([*distinct, ""])
        tests = {
            Kind.BLANK: matches(words, ""),
            Kind.MISSING: matches(words, _one_of(_MISSING)),
            Kind.NUMBER: matches(words, f"{_number_pattern(*'.,')}|{_number_pattern(*',.')}"),
            Kind.YES_NO: matches(words, f"{_YES}|{_NO}"),
            Kind.NEAR_NUMBER: matches(words, r"[<>~≤≥$€£(+-]* ?[.,]?[0-9].*"),
        }
        self._word_kinds = np.select(list(tests.values()), list(tests), Kind.TEXT).astype(np.int8)
        self.kinds = np.empty(frame.shape, np.int8)
        self.kinds[:, ~self._typed] = self._word_kinds[self._codes]
        self._numbers = frame.iloc[:, self._typed].to_numpy(float, na_value=np.nan)
        self.kinds[:, self._typed] = np.where(np.isnan(self._numbers), Kind.BLANK, Kind.NUMBER)

    def matching(self, pattern: str) -> np.ndarray:
        """Which cells are text that, in lower case, matches a regular expression."""
        found = np.zeros(self.kinds.shape, bool)
        found[:, ~self._typed] = matches(self._words, pattern)[self._codes]
        return found

    def decimal_mark(self, columns: np.ndarray, usual: str) -> str:
        """The mark in most of those cells of the chosen columns that leave no doubt."""
        times = np.bincount(
            self._codes[:, columns[~self._typed]].ravel() % len(self._words),
            minlength=len(self._words),
        )
        times[(self._word_kinds != Kind.NUMBER) | matches(self._words, _EITHER_MARK)] = 0
        return max(
            [usual, _OTHER_MARK[usual]],
            key=lambda mark: times[matches(self._words, f".*[{mark}][^.,]*")].sum(),
        )

    def numbers(self, decimal: str, *, thousands: bool) -> np.ndarray:
        """NaN where a cell is missing or unreadable. With `thousands`, the other mark groups."""
        other = _OTHER_MARK[decimal]
        readable = matches(self._words, _number_pattern(decimal, other if thousands else ""))
        digits = pc.replace_substring_regex(self._words.filter(readable), f"[{other} '%+]", "")
        values = np.full(len(self._words), np.nan)
        values[readable] = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        yes_no = self._word_kinds == Kind.YES_NO
        values[yes_no] = matches(self._words.filter(yes_no), _YES)
        numbers = np.empty(self.kinds.shape)
        numbers[:, ~self._typed] = values[self._codes]
        numbers[:, self._typed] = self._numbers
        return numbers
