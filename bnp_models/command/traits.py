"""`bnp-models traits`."""

import argparse
from typing import Any

from bnp_models import traits
from bnp_models.command.options import add_model, load_table, sampling
from bnp_models.traits.data import check_data
from bnp_models.traits.families import FAMILIES

_EXAMPLES = """examples:
  bnp-models traits --example southern_women
  bnp-models traits meetings.csv --id person --ignore role --out results
  bnp-models traits plots.csv --id plot --groups region --family poisson --json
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


def _fit(options: argparse.Namespace) -> traits.TraitFit:
    table = load_table(options)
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
