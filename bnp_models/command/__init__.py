"""The `bnp-models` command."""

import argparse
import json
import re
import sys

import bnp_models as bnp
from bnp_models.command import dirichlet, dpp, traits
from bnp_models.command.output import check_destination, write_results


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bnp-models", description=bnp.__doc__)
    parser.add_argument("--version", action="version", version=bnp.__version__)
    models = parser.add_subparsers(required=True, metavar="MODEL")
    for model in (traits, dpp, dirichlet):
        model.add_parser(models)
    return parser


def _run(options: argparse.Namespace) -> None:
    if options.out is not None:
        check_destination(options.out, options.overwrite)
    result = options.fit(options)
    summary = result.summary()
    as_json = json.dumps(summary.to_dict(), indent=2)
    if options.out is not None:
        write_results(options.out, result, as_json)
    print(as_json if options.json else summary)


def _in_flags(message: str, options: argparse.Namespace) -> str:
    """A message that names Python's keywords, with the command's flags in their place."""

    def flag(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" if match[1] in options else match[0]

    return re.sub(r"`(\w+)(=|=True)?`", flag, message)


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        _run(options)
    except (ValueError, OSError) as error:
        print(f"bnp-models: {_in_flags(str(error), options)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bnp-models: interrupted", file=sys.stderr)
        return 130
    return 0
