"""Build with `python -m sphinx -W docs docs/_build`."""

from typing import Any

from sphinx.application import Sphinx

import bnp_models

project = html_title = "bnp_models"
release = bnp_models.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"  # Docstrings put code in single backticks, as Markdown does.
smartquotes_action = "D"  # Dashes only: docstrings quote Python strings.

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
add_module_names = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

# What NumPyro, the chains and the saved files need of a class, and its users do not.
PLUMBING = {"arg_constraints", "default_fields", "get_diagnostics_str", "from_stored", "kind"}
PLUMBING |= {"capacity", "overflow_advice", "problem", "resize", "start", "step"}


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_plumbing)


def skip_plumbing(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> bool | None:
    return True if name in PLUMBING or name.startswith("pytree_") else None
