"""Put each fault into a copy of the package, and see that its test fails.

    python -m validation.breaks [WORDS]

With WORDS, only the breaks that have them in their fault or file. The exit status is 1 if a break
goes uncaught.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from validation.breaks import Break, dirichlet, dpp, traits

ROOT = Path(__file__).parents[2]
BREAKS = [*traits.BREAKS, *dpp.BREAKS, *dirichlet.BREAKS]


def is_caught(fault: Break) -> bool:
    """Only by an assertion: a crash would show a clumsy break, and not a sharp test."""
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("bnp_models", "tests", "validation"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        shutil.copy(ROOT / "pyproject.toml", copy)
        path = Path(copy, "bnp_models", fault.file)
        path.write_text(path.read_text().replace(fault.old, fault.new))
        command = [sys.executable, "-m", "pytest", "-n0", "-x", "-m", "", f"tests/{fault.test}"]
        environment = os.environ | {"PYTHONPATH": copy}
        done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    return done.returncode == 1 and bool(re.search(r"^E +(assert|Assertion)", done.stdout, re.M))


def main(words: str) -> int:
    chosen = [fault for fault in BREAKS if words in f"{fault.file} {fault.fault}"]
    missed = not chosen
    for fault in chosen:
        caught = is_caught(fault)
        print(f"{'caught' if caught else 'MISSED'} {fault.row}", flush=True)
        missed |= not caught
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
