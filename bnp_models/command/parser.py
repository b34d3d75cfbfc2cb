"""Argument parsing with one-line errors that suggest the nearest spelling."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from bnp_models.messages import did_you_mean


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        """Each model's parser refuses its own leftovers, since it alone knows its options."""
        options, leftovers = super().parse_known_args(args, namespace)
        if leftovers:
            typed = next((word for word in leftovers if word.startswith("-")), None)
            if typed is None:
                self.error(f"{leftovers[0]!r} is one argument too many")
            flags = [flag for action in self._actions for flag in action.option_strings]
            self.error(f"There is no option {typed}.{did_you_mean(typed.split('=')[0], flags)}")
        return options, leftovers

    def error(self, message: str) -> NoReturn:
        if choice := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            message += "." + did_you_mean(choice[1], choice[2].replace("'", "").split(", "))
        end = "" if message.endswith((".", "?")) else "."
        self.exit(2, f"bnp-models: {message}{end} See {self.prog} --help.\n")


def in_flags(message: str, options: argparse.Namespace) -> str:
    """A message on one line, with the command's flags in place of Python's keywords."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in options:
            return match[0]
        flag = f"--{'no-' * (value == 'False')}{name.replace('_', '-')}"
        if value in (None, "", "True", "False"):
            return flag
        return f"{flag} {value[1:-1] if value[1:-1].isalpha() else value}"

    message = message.replace("`from_long`", "`bnp-models traits --trait`")
    return " ".join(re.sub(r'`(\w+)(?:=(|True|False|"[^"]*"))?`', flag, message).splitlines())
