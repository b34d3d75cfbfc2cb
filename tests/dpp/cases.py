import json
from pathlib import Path

import numpy as np

REFERENCE_CASES = json.loads(Path(__file__).with_name("dpp_exact.json").read_text())
CASE_NAMES = ["one_column", "shared_axes", "full"]
# The reference posteriors come from importance sampling, and hold to this.
POSTERIOR_ERROR = 0.004


def repulsion_of(case):
    return [case["prior"][name] for name in ("theta", "center", "spread", "intensity")]


def together(z):
    z = np.asarray(z)
    return z[..., :, None] == z[..., None, :]
