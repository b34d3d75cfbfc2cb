"""Simulate from each program, refit, and test that the truth's ranks are uniform."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from validation.calibration.case import NUM_DRAWS, Calibration, calibrate, level_for
from validation.calibration.cases import CASES
from validation.calibration.plots import rank_plot

# The chance that right samplers fail a run, over all its cases and quantities.
FALSE_ALARM = 0.01


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m validation.calibration", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--replicates", type=int, default=160, help="for each case (%(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for a rank plot of each model")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"unknown case {unknown[0]!r}; choose from {', '.join(CASES)}")
    if options.replicates < 10 or options.seed < 0:
        parser.error("--replicates must be at least 10, and --seed at least 0")
    return options


def _row(calibration: Calibration, level: float) -> dict[str, object]:
    p_values, flagged = pd.Series(calibration.p_values), calibration.flagged(level)
    return {
        "case": calibration.case.name,
        "replicates": calibration.num_replicates,
        "quantities": len(p_values),
        f"least ESS of {NUM_DRAWS}": f"{pd.Series(calibration.ess).min():.0f}",
        "smallest p": f"{p_values.min():.2g}",
        "for": p_values.idxmin(),
        "verdict": f"FAIL: {', '.join(flagged)}" if flagged else "pass",
    }


def main(arguments: list[str] | None = None) -> int:
    options = _options(arguments)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    calibrations = [
        calibrate(CASES[name], options.replicates, options.seed, progress_bar=sys.stderr.isatty())
        for name in dict.fromkeys(options.cases or CASES)
    ]
    level = level_for(calibrations, FALSE_ALARM)
    print(pd.DataFrame([_row(each, level) for each in calibrations]).to_string(index=False))
    print(f"A p-value fails at {level:.2g}: right samplers fail at most {FALSE_ALARM:g} of runs.")
    if options.out:
        for model in {each.case.model_name for each in calibrations}:
            own = [each for each in calibrations if each.case.model_name == model]
            rank_plot(own, level).savefig(options.out / f"calibration_{model}.png", dpi=90)
    return int(any(each.flagged(level) for each in calibrations))


if __name__ == "__main__":
    sys.exit(main())
