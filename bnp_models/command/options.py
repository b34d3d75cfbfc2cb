"""The options that every model's command has."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bnp_models.datasets import EXAMPLES
from bnp_models.messages import check_choice, note
from bnp_models.reading import read_table
from bnp_models.tables.checks import MISSING_CHOICES

_SAMPLING_OPTIONS = {
    "num_warmup": "iterations to discard in each chain",
    "num_samples": "iterations after warm-up in each chain",
    "num_chains": "number of chains",
    "thinning": "keep every N-th iteration",
    "seed": "the same seed gives the same draws",
}


def add_model(
    models: Any, name: str, purpose: str, examples: str, fit: Callable[[argparse.Namespace], Any]
) -> argparse.ArgumentParser:
    parser = models.add_parser(name, help=purpose, description=purpose, epilog=examples)
    parser.set_defaults(model=name, fit=fit, groups=None)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, help="a CSV, Excel or Parquet file")
    source.add_argument(
        "--example", choices=list(EXAMPLES[name]), help="use example data in place of a file"
    )
    _add_input(parser.add_argument_group("input"))
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="DIR", type=Path, help="write the results here")
    output.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    output.add_argument("--json", action="store_true", help="print the summary as JSON")
    output.add_argument("--quiet", action="store_true", help="show no progress bar")
    chains = parser.add_argument_group("sampling")
    for option, meaning in _SAMPLING_OPTIONS.items():
        chains.add_argument(f"--{option.replace('_', '-')}", type=int, metavar="N", help=meaning)
    chains.add_argument(
        "--checkpoint", metavar="FILE", type=Path, help="save the run here; resume it if it exists"
    )
    return parser


def _add_input(group: Any) -> None:
    group.add_argument("--id", metavar="COLUMN", help="the column that names the rows")
    for flag, meaning in {
        "--ignore": "leave out a column (repeatable)",
        "--keep": "use a column that looks like ids, text or totals (repeatable)",
    }.items():
        group.add_argument(flag, metavar="COLUMN", action="append", default=[], help=meaning)
    group.add_argument(
        "--missing", choices=MISSING_CHOICES, help="read missing cells as 0, or drop their rows"
    )
    group.add_argument("--sheet", metavar="NAME", help="by default the first with a table")
    group.add_argument("--separator", metavar="CHAR", help="a character, or tab; by default found")
    group.add_argument("--decimal", metavar="MARK", help="'.' or ','; the other groups thousands")
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds headings; by default found",
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1251; by default found")
    group.add_argument("--skip-rows", type=int, metavar="N", help="rows above the table")


def file_options(options: argparse.Namespace) -> dict[str, Any]:
    return given(options, "sheet", "separator", "decimal", "header", "skip_rows", "encoding")


def load_table(options: argparse.Namespace, *amounts: str | None, yes_no: bool) -> pd.DataFrame:
    """The variables, with the column of groups and the columns of `amounts`, such as weights."""
    reading = file_options(options) | given(options, "missing")
    if options.file is None:
        for name in list(reading)[:1]:
            raise ValueError(f"`{name}` has no effect on an example.")
        table = EXAMPLES[options.model][options.example]()
        for name in options.ignore:
            check_choice("column", name, table.columns)
        return table.drop(columns=options.ignore)
    table = read_table(
        options.file,
        id=options.id,
        groups=options.groups,
        ignore=options.ignore,
        amounts=[name for name in amounts if name is not None],
        keep=options.keep,
        yes_no=yes_no,
        **reading,
    )
    if len(table) == 1:
        note("The table has only one row.")
    return table


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that the user set."""
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def sampling(options: argparse.Namespace) -> dict[str, Any]:
    return given(options, *_SAMPLING_OPTIONS, "checkpoint") | {"progress_bar": not options.quiet}
