"""`bnp-models dirichlet`."""

import argparse
import sys
import warnings
from typing import Any

from bnp_models import dirichlet
from bnp_models.command.options import add_model, given, load_table, sampling
from bnp_models.dirichlet.solvers import METHODS

_EXAMPLES = """examples:
  bnp-models dirichlet --example sediments
  bnp-models dirichlet shares.csv --groups site --detection-limit 0.05 --json
  bnp-models dirichlet taxa.csv --id sample --counts --components 1 2 3 4 --out results
  bnp-models dirichlet shares.csv --bayesian
"""
_READING = ("weights", "normalize", "absent", "detection_limit", "counts", "totals")


def add_parser(models: Any) -> None:
    purpose = "fit a Dirichlet to proportions, or a Dirichlet-multinomial to counts"
    parser = add_model(models, "dirichlet", purpose, _EXAMPLES, _fit)
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--groups", metavar="COLUMN", help="estimate each group on its own")
    task.add_argument(
        "--components",
        type=int,
        nargs="+",
        metavar="K",
        help="fit a mixture; of several numbers, keep the best by BIC",
    )
    task.add_argument("--bayesian", action="store_true", help="sample the posterior")
    parser.add_argument("--method", choices=METHODS, help="the solver; by default newton")
    parser.add_argument("--weights", metavar="COLUMN", help="how many times each row counts")
    parser.add_argument(
        "--pseudo-count", type=float, metavar="C", help="add C rows typical of a flat Dirichlet"
    )
    parser.add_argument("--normalize", action="store_true", help="divide every row by its sum")
    zeros = parser.add_mutually_exclusive_group()
    zeros.add_argument("--absent", action="store_true", help="a zero is a part that is not there")
    zeros.add_argument(
        "--detection-limit", type=float, metavar="X", help="a zero is a value below X"
    )
    zeros.add_argument("--counts", action="store_true", help="the rows are counts")
    zeros.add_argument("--totals", metavar="COLUMN", help="the rows are shares of this many items")


def _refuse_unused(options: argparse.Namespace) -> None:
    unused = [] if options.bayesian else [n for n in sampling(options) if n in options]
    unused = [name for name in unused if name != "seed"]
    if options.bayesian or options.components:
        unused += given(options, "method", *(["pseudo_count"] if options.bayesian else []))
    if unused:
        task = "a Bayesian fit" if options.bayesian else "an estimate without --bayesian"
        raise ValueError(
            f"`{unused[0]}` has no effect on {'a mixture' if options.components else task}."
        )


def _fit(options: argparse.Namespace) -> Any:
    _refuse_unused(options)
    table = load_table(options, options.weights, options.totals, yes_no=options.counts)
    reading = given(options, *_READING)
    if options.bayesian:
        return dirichlet.fit_bayesian(table, **reading, **sampling(options))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "NOT CONVERGED")  # the summary says so
        if options.components is None:
            return dirichlet.fit(
                table, **reading, **given(options, "groups", "method", "pseudo_count")
            )
        reading |= given(options, "seed", "pseudo_count")
        if len(options.components) == 1:
            return dirichlet.fit_mixture(table, options.components[0], **reading)
        comparison = dirichlet.compare_mixtures(table, options.components, **reading)
    print(f"{comparison}\n", file=sys.stderr if options.json else sys.stdout)
    return comparison.best()
