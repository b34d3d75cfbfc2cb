"""A text, Excel or Parquet file as a table of cells."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bnp_models.memory import check_memory
from bnp_models.messages import check_choice, did_you_mean, listed, note
from bnp_models.reading.layout import Rows, arrange
from bnp_models.tables.conversion import check_unique_columns

MAX_FILE_BYTES = 10**9
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_SEPARATORS = ",;\t|"
# Peak memory for each byte and each line of text, and for each byte of a compressed workbook.
_MEMORY_A_BYTE, _MEMORY_A_LINE, _MEMORY_A_WORKBOOK_BYTE = 30, 250, 50
_TOO_LARGE = "Use Parquet or, for traits, the long form."


class Source(NamedTuple):
    """A file's cells under their headings, with rows numbered as a spreadsheet shows them."""

    cells: pd.DataFrame
    separator: str | None = None


def read_cells(
    path: Any,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Source:
    """The file's content decides its format, since extensions are often wrong."""
    path = Path(path).expanduser()
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    if not path.exists() and path.parent.is_dir():
        nearest = did_you_mean(path.name, [each.name for each in path.parent.iterdir()])
        raise FileNotFoundError(f"There is no file {path}.{nearest}")
    _check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        content = b"".join(islice(iter(lambda: file.read(10**6), b""), MAX_FILE_BYTES // 10**6 + 1))
    _check_size(path, len(content))  # a pipe has no size until it is read
    is_workbook = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    if sheet is not None and not is_workbook:
        raise ValueError(f"{path} is not a workbook, so `sheet` has no effect.")
    if content.startswith(b"PAR1"):
        return Source(_parquet(path, content))
    if is_workbook:
        check_memory(f"Reading {path}", _MEMORY_A_WORKBOOK_BYTE * len(content), _TOO_LARGE)
        rows, separator = _sheet(path, content, sheet, decimal or "."), None
    else:
        needed = _MEMORY_A_BYTE * len(content) + _MEMORY_A_LINE * content.count(b"\n")
        check_memory(f"Reading {path}", needed, _TOO_LARGE)
        text = _decode(path, content, encoding)
        separator = _given_separator(separator) or _separator(text, skip_rows)
        rows = _split(path, text, separator or ";")
    rows = {number: row for number, row in rows.items() if number > skip_rows}
    return Source(arrange(str(path), rows, header), separator)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_FILE_BYTES / 1e9:g} GB. {_TOO_LARGE}")


def _decode(path: Path, content: bytes, encoding: str | None) -> str:
    from chardet import detect

    found = (
        encoding
        or detect(content, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        text = content.decode(found or "utf-8")
    except (LookupError, UnicodeError):
        found = None
    if found is None or "\0" in text:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ValueError(
            f"{path} is not Excel, Parquet, or text in {tried}. "
            "If it is text, name its encoding with `encoding=`."
        )
    if encoding is None and found == "Windows-1252" and not content.isascii():
        note("Read the text as Windows-1252. If names look wrong, pass `encoding=`.")
    return text.lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")


def _given_separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and len(separator) != 1:
        raise ValueError(f"`separator` must be one character or 'tab', got {separator!r}.")
    return separator


def _separator(text: str, skip_rows: int) -> str | None:
    """None for a single column."""
    from clevercsv import Detector

    lines = [line for line in text[:200_000].splitlines()[skip_rows:] if line.strip()][:100]
    one_heading = len(lines) > 1 and not re.search(f"[{_SEPARATORS}]", lines[0])
    if one_heading and all(re.fullmatch(r" *-?\d+(,\d+)? *%? *", line) for line in lines[1:]):
        if "," in "".join(lines):
            note('Read one column of numbers with commas in them. For two, pass `separator=","`.')
        return None
    # Commas are common inside cells, so they give way to a separator that every line has.
    everywhere = [mark for mark in ";\t" if all(mark in line.strip(" ") for line in lines)]
    dialect = Detector().detect("\n".join(lines), delimiters=everywhere or list(_SEPARATORS))
    if dialect is None and lines:
        raise ValueError("It is unclear what separates the columns. Name it with `separator=`.")
    found = dialect.delimiter if dialect else ""
    return found if found and found in _SEPARATORS else None


def _split(path: Path, text: str, separator: str) -> Rows:
    def reader(strict: bool) -> Any:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    rows: Rows = {}
    try:
        records = reader(strict=False)
        for number, row in enumerate(records, start=1):
            rows[number] = list(map(str.strip, row))
        # A stray quote swallows the rows after it. Strictness finds it, but forbids `"a" ,`.
        if records.line_num > len(rows):
            rows = {}
            for number, row in enumerate(reader(strict=True), start=1):
                rows[number] = list(map(str.strip, row))
    except csv.Error as error:
        raise ValueError(
            f"Row {len(rows) + 1} of {path} cannot be read ({error}). Look for a stray quote."
        ) from None
    return rows


def _sheet(path: Path, content: bytes, sheet: str | None, decimal: str) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    def as_text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return str(cell).strip()

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None:
            check_choice("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        filled = [each for each in sheets if each.height]
    except CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    if not filled:
        return {}
    chosen = next((each for each in filled if min(each.height, each.width) > 1), filled[0])
    if len(filled) > 1:
        others = listed(each.name for each in filled if each is not chosen)
        note(f"Read the sheet {chosen.name!r}, and not {others}. Choose with `sheet=`.")
    check_memory(f"Reading {path}", 100 * chosen.total_height * chosen.total_width, _TOO_LARGE)
    cells = chosen.to_python(skip_empty_area=False)
    return {number: list(map(as_text, row)) for number, row in enumerate(cells, start=1)}


def _parquet(path: Path, content: bytes) -> pd.DataFrame:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        size = file.metadata.num_rows * file.metadata.num_columns
        check_memory(f"Reading {path}", 60 * size, "Use fewer rows or, for traits, the long form.")
        frame = file.read().to_pandas()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None
    if frame.empty:
        raise ValueError(f"{path} is empty.")
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        names = [name or f"Unnamed: {level}" for level, name in enumerate(frame.index.names)]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    check_unique_columns(frame.columns)
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "iuf":  # as text, like the same cells in any other file
            frame[name] = frame[name].astype(object).map(str, na_action="ignore").fillna("")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
