"""Take a fit to the end of its run, with a progress bar, checkpoints and Ctrl-C."""

import json
import time
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from tqdm import tqdm

from bnp_models.inference.chains import Run
from bnp_models.inference.execution import Execution, FilePath
from bnp_models.inference.lengthening import is_within_reach
from bnp_models.inference.settings import Settings
from bnp_models.storage import files
from bnp_models.storage.records import classes_in, encode

if TYPE_CHECKING:
    from bnp_models.inference.fit import Fit

F = TypeVar("F", bound="Fit")


def next_checkpoint(began: float) -> float:
    """Ten seconds after the last one began, or later if writing would take a tenth of the time."""
    return began + max(10.0, 10 * (time.monotonic() - began))


def _fingerprint(record: Any) -> tuple[str, list[bytes]]:
    arrays: list[np.ndarray] = []
    return json.dumps(encode(record, arrays)), [array.tobytes() for array in arrays]


def _resume(fit: F, runs: list[Settings], path: FilePath) -> tuple[F, list[Settings]]:
    """The saved fit, and those of the runs that it has yet to leave behind."""
    model = fit._model_record()
    stored = files.read(path, classes_in(model))
    advice = "Repeat the call that made it, or choose another `checkpoint`."
    if stored.kind != fit.kind or _fingerprint(stored.record["model"]) != _fingerprint(model):
        raise ValueError(f"{path} is from another model, table or prior. {advice}")
    saved = fit._resumed(stored.record, stored.groups)
    runs = [run for run in runs if run.thinning >= saved.settings.thinning] or runs
    settings = runs[0]
    for name in ("num_warmup", "num_chains", "thinning", "seed", "float32", "num_discarded"):
        if getattr(saved.settings, name) != getattr(settings, name):
            raise ValueError(f"{path} is from a run with other options: {saved.settings}. {advice}")
    if stored.record["position"]["iterations"] > settings.num_iterations:
        raise ValueError(f"{path} already has more draws than `num_samples` asks for. {advice}")
    return saved, runs


def sample(fit: F, settings: Settings, execution: Execution, longer: Sequence[Settings] = ()) -> F:
    """Go on from the checkpoint if there is one, and otherwise from where the fit stands.

    A fit that has not converged goes on through the `longer` runs, from `doubled_runs`.
    """
    runs, checkpoint = [settings, *longer], execution.checkpoint
    if checkpoint is not None and Path(checkpoint).expanduser().exists():
        fit, runs = _resume(fit, runs, checkpoint)
    fit = _run_to_end(fit, runs[0], execution)
    try:
        for following in runs[1:]:
            growth = runs[-1].num_samples / fit.settings.num_samples
            if fit.interrupted or not is_within_reach(fit._diagnosis, growth):
                break
            fit = _run_to_end(fit._halved(following), following, execution)
    except KeyboardInterrupt:
        fit.interrupted = True
        warnings.warn("Interrupted between runs. No draw is lost.", RuntimeWarning, stacklevel=3)
    return fit


def _run_to_end(fit: F, settings: Settings, execution: Execution) -> F:
    checkpoint = execution.checkpoint
    run = Run(fit._sampler(settings), settings, execution, fit._position)

    def so_far() -> F:
        reached = fit._advanced(run.draws, run.position, settings)
        if checkpoint is not None:
            try:
                reached.save(checkpoint)
            except (OSError, ValueError) as error:  # a full disk must not cost the run
                warnings.warn(f"No checkpoint was written: {error}", RuntimeWarning, stacklevel=5)
        return reached

    due = np.inf
    if checkpoint is not None:
        # A first one at once shows whether the path and the prior can be saved.
        began = time.monotonic()
        fit._advanced(None, run.position, settings).save(checkpoint)
        due = next_checkpoint(began)
    chains = settings.num_chains
    counts = {"total": chains * settings.num_iterations, "initial": chains * run.iterations}
    try:
        with (
            tqdm(**counts, desc="Sampling", disable=not execution.progress_bar) as bar,
            closing(run.chunks()) as chunks,
        ):
            for iterations in chunks:
                bar.update(chains * iterations)
                if (began := time.monotonic()) >= due:
                    so_far()
                    due = next_checkpoint(began)
    except KeyboardInterrupt:
        partial = so_far()
        if partial._draws is None:
            raise
        warnings.warn(
            f"Interrupted: the fit has {partial.settings.num_draws} of {settings.num_draws} draws "
            "a chain. Its `extend` goes on from there.",
            RuntimeWarning,
            stacklevel=4,
        )
        return partial
    return so_far()
