"""`bnp-models traits`."""

import argparse
from typing import Any

import pandas as pd

from bnp_models import traits
from bnp_models.command.options import add_model, file_options, load_table, sampling
from bnp_models.messages import note
from bnp_models.reading import from_long
from bnp_models.traits.data import check_data
from bnp_models.traits.families import FAMILIES

_EXAMPLES = """examples:
  bnp-models traits --example southern_women
  bnp-models traits meetings.csv --id person --ignore role --out results
  bnp-models traits plots.csv --id plot --groups region --family poisson --json
  bnp-models traits sightings.csv --subject plot --trait species --count n
"""


def add_parser(models: Any) -> None:
    purpose = "cluster subjects by their counts of traits, and estimate the unseen traits"
    parser = add_model(models, "traits", purpose, _EXAMPLES, _fit)
    groups = parser.add_mutually_exclusive_group()
    groups.add_argument(
        "--groups", metavar="COLUMN", help="known groups; by default they are learned"
    )
    groups.add_argument("--one-group", action="store_true", help="put all subjects in one group")
    parser.add_argument(
        "--family", choices=FAMILIES, help="by default bernoulli for 0/1, else negative_binomial"
    )
    parser.add_argument(
        "--prior",
        choices=["default", "paper"],
        default="default",
        help="the prior on the number of traits",
    )
    parser.add_argument("--naive", action="store_true", help="assume that no trait is unseen")
    long = parser.add_argument_group("long form, with a row for each subject and trait")
    long.add_argument("--subject", dest="id", metavar="COLUMN", help="the same as --id")
    long.add_argument("--trait", metavar="COLUMN", help="the column of traits")
    long.add_argument("--count", metavar="COLUMN", help="by default each row counts once")


def _load(options: argparse.Namespace) -> pd.DataFrame:
    if options.trait is None and options.count is None:
        table = load_table(options, yes_no=True)
        if table.shape[1] == 1 + (options.groups is not None):
            note("There is only one trait. For the long form, pass --subject and --trait.")
        return table
    if None in (options.file, options.id, options.trait):
        raise ValueError("The long form needs a file, --subject and --trait.")
    return from_long(
        options.file,
        subject=options.id,
        trait=options.trait,
        count=options.count,
        groups=options.groups,
        missing=options.missing,
        **file_options(options),
    )


def _fit(options: argparse.Namespace) -> traits.TraitFit:
    table = _load(options)
    groups = False if options.one_group else options.groups
    prior = None
    if options.prior == "paper":
        prior = traits.Prior.paper(int(check_data(table, groups, options.family).seen.sum()))
    return traits.fit(
        table,
        groups=groups,
        family=options.family,
        prior=prior,
        unseen=not options.naive,
        **sampling(options),
    )
