"""The `bnp-models` command."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import bnp_models as bnp
from bnp_models.dpp.covariances import COVARIANCES
from bnp_models.inference.result import ClusteringFit
from bnp_models.reading import read_table
from bnp_models.traits.data import check_data
from bnp_models.traits.families import FAMILIES

_SAMPLING_OPTIONS = {
    "num_warmup": "iterations to discard in each chain",
    "num_samples": "iterations after warm-up in each chain",
    "num_chains": "number of chains",
    "thinning": "keep every N-th iteration",
    "seed": "the same seed gives the same draws",
}

_TRAIT_EXAMPLES = """examples:
  bnp-models traits --example southern_women
  bnp-models traits meetings.csv --id person --ignore role --out results
  bnp-models traits plots.csv --id plot --groups region --family poisson --json
"""


_MIXTURE_EXAMPLES = """examples:
  bnp-models dpp --example penguins
  bnp-models dpp measurements.csv --ignore species --covariance full --out results
"""


def _add_common_options(parser: argparse.ArgumentParser, examples: list[str]) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, help="a CSV file with a header")
    source.add_argument("--example", choices=examples, help="use example data in place of a file")
    parser.add_argument("--id", metavar="COLUMN", help="the column that names the rows")
    parser.add_argument(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="leave out a column (repeatable)",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="write labels.csv and summary.json here"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    for name, meaning in _SAMPLING_OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=meaning)


def _add_model(
    models: Any, name: str, purpose: str, examples: str, fit: Any
) -> argparse.ArgumentParser:
    parser = models.add_parser(
        name,
        help=purpose,
        description=purpose,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_common_options(parser, list(bnp.datasets.EXAMPLES[name]))
    parser.set_defaults(model=name, fit=fit, groups=None)
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bnp-models", description=bnp.__doc__)
    parser.add_argument("--version", action="version", version=bnp.__version__)
    models = parser.add_subparsers(required=True, metavar="MODEL")

    purpose = "cluster rows of measurements by a repulsive Gaussian mixture"
    mixture = _add_model(models, "dpp", purpose, _MIXTURE_EXAMPLES, _fit_mixture)
    mixture.add_argument("--covariance", choices=COVARIANCES, help="by default pooled")
    mixture.add_argument(
        "--expected-components", type=float, metavar="K", help="the prior mean of their number"
    )

    purpose = "cluster subjects by their counts of traits, and estimate the unseen traits"
    traits = _add_model(models, "traits", purpose, _TRAIT_EXAMPLES, _fit_traits)
    groups = traits.add_mutually_exclusive_group()
    groups.add_argument(
        "--groups", metavar="COLUMN", help="known groups; by default they are learned"
    )
    groups.add_argument("--one-group", action="store_true", help="put all subjects in one group")
    traits.add_argument(
        "--family", choices=FAMILIES, help="by default bernoulli for 0/1, else negative_binomial"
    )
    traits.add_argument(
        "--prior",
        choices=["default", "paper"],
        default="default",
        help="the prior on the number of traits",
    )
    traits.add_argument("--naive", action="store_true", help="assume that no trait is unseen")
    return parser


def _table(options: argparse.Namespace) -> pd.DataFrame:
    if options.file is not None:
        return read_table(
            options.file, id_column=options.id, ignore=options.ignore, labels=options.groups
        )
    table = bnp.datasets.EXAMPLES[options.model][options.example]()
    for name in options.ignore:
        if name not in table:
            raise ValueError(f"The example has no column {name!r}.")
    return table.drop(columns=options.ignore)


def _sampling(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in _SAMPLING_OPTIONS} | {
        "progress_bar": not options.quiet
    }
    return {name: value for name, value in given.items() if value is not None}


def _fit_traits(options: argparse.Namespace) -> bnp.traits.TraitFit:
    table = _table(options)
    groups = False if options.one_group else options.groups
    prior = None
    if options.prior == "paper":
        prior = bnp.traits.Prior.paper(int(check_data(table, groups, options.family).seen.sum()))
    return bnp.traits.fit(
        table,
        groups=groups,
        family=options.family,
        prior=prior,
        unseen=not options.naive,
        **_sampling(options),
    )


def _fit_mixture(options: argparse.Namespace) -> bnp.dpp.MixtureFit:
    prior = bnp.dpp.Prior(expected_components=options.expected_components)
    return bnp.dpp.fit(
        _table(options), covariance=options.covariance, prior=prior, **_sampling(options)
    )


def _as_text(name: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{name}" if isinstance(name, str) and name.startswith(tuple("=+-@\t\r")) else name


def _labels_table(fit: ClusteringFit) -> pd.DataFrame:
    table = fit.label_table()
    return table.reset_index(names="row" if table.index.name is None else "id").map(_as_text)


def _check_destination(folder: Path, overwrite: bool) -> None:
    """Fail before the sampling, and not after it."""
    if next(path for path in [folder, *folder.absolute().parents] if path.exists()).is_file():
        raise ValueError(f"{folder} cannot be a folder: a file is in the way.")
    for path in (folder / "labels.csv", folder / "summary.json"):
        if path.exists() and not overwrite:
            raise ValueError(f"{path} already exists. Choose another --out, or add --overwrite.")


def _run(options: argparse.Namespace) -> None:
    if options.out is not None:
        _check_destination(options.out, options.overwrite)
    fit = options.fit(options)
    summary = fit.summary()
    as_json = json.dumps(summary.to_dict(), indent=2)
    if options.out is not None:
        options.out.mkdir(parents=True, exist_ok=True)
        _labels_table(fit).to_csv(options.out / "labels.csv", index=False)
        (options.out / "summary.json").write_text(as_json + "\n")
    print(as_json if options.json else summary)


def main(arguments: list[str] | None = None) -> int:
    try:
        _run(_parser().parse_args(arguments))
    except (ValueError, OSError) as error:
        print(f"bnp-models: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bnp-models: interrupted", file=sys.stderr)
        return 130
    return 0
