"""Run the notebooks and save their figures: `python -m notebooks [FOLDER] [--only NAME ...]`."""

import argparse
import runpy
import subprocess
import sys
from pathlib import Path

NOTEBOOKS = Path(__file__).parent


def save_figures(notebook, folder):
    """A labelled figure is saved under its label, and any other as NOTEBOOK_NUMBER."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    with pyplot.rc_context({"figure.max_open_warning": 0}):
        runpy.run_path(str(notebook), run_name="__main__")
    folder.mkdir(parents=True, exist_ok=True)
    for figure in map(pyplot.figure, pyplot.get_fignums()):
        path = folder / f"{figure.get_label() or f'{notebook.stem}_{figure.number:02}'}.png"
        figure.savefig(path, dpi=150)
        print(f"saved {path}", file=sys.stderr)


def main():
    names = sorted(path.stem for path in NOTEBOOKS.glob("[!_]*.py"))
    parser = argparse.ArgumentParser(prog="python -m notebooks", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=NOTEBOOKS.parent / "docs/figures")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    if len(options.only) == 1:
        return save_figures(NOTEBOOKS / f"{options.only[0]}.py", options.folder)
    # A process each, since a notebook may change JAX's settings.
    command = [sys.executable, "-m", "notebooks", str(options.folder), "--only"]
    failed = [name for name in options.only if subprocess.run([*command, name]).returncode]
    return f"These notebooks failed: {', '.join(failed)}." if failed else None


if __name__ == "__main__":
    sys.exit(main())
