"""The `bnp-models` command."""

import argparse
import json
import sys
import warnings
from typing import Any

import bnp_models as bnp
from bnp_models.command import dirichlet, dpp, traits
from bnp_models.command.output import check_destination, write_figure, write_results
from bnp_models.command.parser import Parser, in_flags
from bnp_models.command.process import tuned_process
from bnp_models.messages import InputWarning

_EXAMPLES = """examples:
  bnp-models traits --example southern_women
  bnp-models dpp measurements.xlsx --out results
  bnp-models dirichlet shares.csv --json
  bnp-models traits --help
"""
_INTERRUPTED = 130


def _parser() -> Parser:
    parser = Parser(prog="bnp-models", description=bnp.__doc__, epilog=_EXAMPLES)
    parser.add_argument("--version", action="version", version=bnp.__version__)
    models = parser.add_subparsers(metavar="MODEL")
    for model in (traits, dpp, dirichlet):
        model.add_parser(models)
    return parser


def _run(options: argparse.Namespace) -> int:
    if options.out is not None:
        check_destination(options.out, options.overwrite)
        if options.checkpoint is not None:  # it may be meant to lie there
            options.out.mkdir(parents=True, exist_ok=True)
    result = options.fit(options)
    summary = result.summary()
    as_json = json.dumps(summary.to_dict(), indent=2)
    try:
        print(as_json if options.json else summary, flush=True)
    finally:  # a closed pipe must not cost the files, nor a full disk the summary
        if options.out is not None:
            write_results(options.out, result, as_json)
            write_figure(options.out, result)
    return _INTERRUPTED if getattr(result, "interrupted", False) else 0


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if "fit" not in options:
        parser.error("Name a model: traits, dpp or dirichlet")
    if hasattr(sys.stdout, "reconfigure"):  # names may be in a script that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")

    def say(message: Any, *_: Any, **__: Any) -> None:
        print(f"bnp-models: {in_flags(str(message), options)}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.filterwarnings("ignore", "Interrupted")  # its advice is for Python
        warnings.showwarning = say
        try:
            status = _run(options)
        except (ValueError, OSError) as error:
            say(error)
            return 1
        except MemoryError:
            say("Out of memory. Raise `thinning`, lower `num_chains`, or use a smaller table.")
            return 1
        except KeyboardInterrupt:
            status = _INTERRUPTED
    if status == _INTERRUPTED:
        again = "the command with `overwrite`" if options.out else "the command"
        say(f"Interrupted. To resume, repeat {again}." if options.checkpoint else "Interrupted.")
    return status


def run() -> int:
    """`main`, in a process of its own."""
    with tuned_process():
        return main()
