"""Faults put into the samplers on purpose, each with the test that catches it."""

from typing import NamedTuple


class Break(NamedTuple):
    """Replace `old`, which occurs once in the package's `file`, with `new`."""

    fault: str
    file: str
    old: str
    new: str
    test: str

    @property
    def row(self) -> str:
        """Its row in the table of docs/validation.md."""
        return f"| {self.fault} | `{self.test.partition('::')[2]}` |"
