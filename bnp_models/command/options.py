"""The options that every model's command has."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bnp_models.datasets import EXAMPLES
from bnp_models.reading import read_table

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
    parser = models.add_parser(
        name,
        help=purpose,
        description=purpose,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(model=name, fit=fit, groups=None)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, help="a CSV file with a header")
    source.add_argument(
        "--example", choices=list(EXAMPLES[name]), help="use example data in place of a file"
    )
    parser.add_argument("--id", metavar="COLUMN", help="the column that names the rows")
    parser.add_argument(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="leave out a column (repeatable)",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="write the results here")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    for option, meaning in _SAMPLING_OPTIONS.items():
        parser.add_argument(f"--{option.replace('_', '-')}", type=int, metavar="N", help=meaning)
    return parser


def load_table(options: argparse.Namespace, *amounts: str | None) -> pd.DataFrame:
    """The variables, with the column of groups and the columns of `amounts`, such as weights."""
    if options.file is not None:
        return read_table(
            options.file,
            id_column=options.id,
            ignore=options.ignore,
            labels=options.groups,
            amounts=[name for name in amounts if name is not None],
        )
    table = EXAMPLES[options.model][options.example]()
    for name in options.ignore:
        if name not in table:
            raise ValueError(f"The example has no column {name!r}.")
    return table.drop(columns=options.ignore)


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that the user set."""
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def sampling(options: argparse.Namespace) -> dict[str, Any]:
    return given(options, *_SAMPLING_OPTIONS) | {"progress_bar": not options.quiet}
