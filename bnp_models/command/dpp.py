"""`bnp-models dpp`."""

import argparse
from typing import Any

from bnp_models import dpp
from bnp_models.command.options import add_model, load_table, sampling
from bnp_models.dpp.covariances import COVARIANCES

_EXAMPLES = """examples:
  bnp-models dpp --example penguins
  bnp-models dpp measurements.csv --ignore year --covariance full --out results
"""


def add_parser(models: Any) -> None:
    purpose = "cluster rows of measurements by a repulsive Gaussian mixture"
    parser = add_model(models, "dpp", purpose, _EXAMPLES, _fit)
    parser.add_argument("--covariance", choices=COVARIANCES, help="by default pooled")
    parser.add_argument(
        "--expected-components", type=float, metavar="K", help="the prior mean of their number"
    )


def _fit(options: argparse.Namespace) -> dpp.MixtureFit:
    prior = dpp.Prior(expected_components=options.expected_components)
    table = load_table(options, yes_no=False)
    return dpp.fit(table, covariance=options.covariance, prior=prior, **sampling(options))
