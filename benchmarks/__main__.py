"""Every benchmark, each in a process of its own. It takes about thirty minutes on two cores.

    BNP_MODELS_DATA=DIR python -m benchmarks

The exit status is 1 if a target is missed.
"""

import platform
import subprocess
import sys

import jax

if __name__ == "__main__":
    print(f"Python {platform.python_version()}, JAX {jax.__version__}, {jax.devices()}")
    statuses = []
    for name in ("traits", "dpp", "dirichlet", "interfaces", "growth", "accelerator"):
        print(f"\n{name}", flush=True)
        statuses.append(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode)
    sys.exit(int(any(statuses)))
