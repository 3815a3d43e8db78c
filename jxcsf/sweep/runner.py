"""Running seeds times a grid, and tidying the results."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import pandas as pd
from tqdm import tqdm

from jxcsf import runtime
from jxcsf.checks import require_number
from jxcsf.runtime.executor import BATCH_SIZE
from jxcsf.sweep.experiment import Experiment, Record, Runnable
from jxcsf.sweep.grid import MAX_RUNS, Grid, expand
from jxcsf.xcsf import Schedule


@dataclasses.dataclass(frozen=True)
class Results:
    """The outcome of a sweep. Runs are in the order of the grid, with seeds changing fastest."""

    table: pd.DataFrame
    """One row for each run: its settings, its seed and its final metrics."""
    curves: pd.DataFrame
    """One row for each checkpoint of each run."""
    settings: tuple[str, ...]
    """The names of the grid's columns."""
    states: list[Any] = dataclasses.field(repr=False)
    """What each run learned, if `keep_states` was set, and otherwise None for each."""

    def summary(self) -> pd.DataFrame:
        """The mean and standard deviation of each metric over seeds, one row for each setting."""
        metrics = self.table.drop(columns=[*self.settings, "seed"])
        groups = [self.table[name] for name in self.settings] or np.zeros(len(metrics), int)
        return metrics.groupby(groups, sort=False, dropna=False).agg(["mean", "std"])


def run(
    experiment: Experiment,
    grid: Grid | None = None,
    seeds: int | Iterable[int] = 10,
    *,
    keep_states: bool = False,
    progress: bool = True,
    schedule: Schedule | None = None,
    batch_size: int = BATCH_SIZE,
) -> Results:
    """Run an experiment for every seed at every point of a grid, on all cores or an accelerator.

    Args:
        grid: For each setting, a list of values or a dict of labelled values. A key names a field
            anywhere in the experiment, such as `"target_error"`, or the end of a dotted path to it.
        seeds: The seeds, or how many to take from 0. Every setting uses the same ones.
        keep_states: Whether to keep what each run learned.
        progress: Whether to show a progress bar.
        schedule: By default, the one that suits the device.
        batch_size: The most runs that an accelerator takes at once.
    """
    if not isinstance(experiment, Experiment):
        raise ValueError(f"experiment must follow sweep.Experiment, got {experiment!r}")
    require_number("batch_size", batch_size, whole=True, at_least=1)
    seed_list, grid = _seed_list(seeds), grid or {}
    labels, settings = expand(experiment, grid, len(seed_list))
    runs = [
        (setting, np.uint32(seed)) for setting in experiment.prepare(settings) for seed in seed_list
    ]

    def work(run: tuple[Runnable, Any], execute: runtime.Executor) -> Record:
        setting, seed = run
        record = setting.run(execute(jax.random.key, seed), execute)
        return jax.device_get(record if keep_states else dataclasses.replace(record, state=None))

    layout = "{l_bar}{bar}| {n:.0f}/{total} runs [{elapsed}<{remaining}]"
    with tqdm(total=len(runs), disable=not progress, bar_format=layout) as bar:
        records = runtime.map_runs(
            work,
            runs,
            schedule=schedule,
            batch_size=batch_size,
            progress=lambda n_runs: bar.update(min(n_runs, len(runs) - bar.n)),
        )
        bar.update(len(runs) - bar.n)
    index = pd.DataFrame([label | {"seed": seed} for label in labels for seed in seed_list])
    return _tidy(index, records, tuple(grid))


def _seed_list(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        require_number("seeds", seeds, whole=True, at_least=1, at_most=MAX_RUNS)
        seeds = range(seeds)
    seeds = list(seeds)
    if not seeds:
        raise ValueError("seeds is empty")
    require_number("seeds", seeds, whole=True, at_least=0, below=2**32)
    seeds = [int(seed) for seed in seeds]
    if len(set(seeds)) < len(seeds):
        raise ValueError("seeds holds a seed twice, which would count one run as two")
    return seeds


def _tidy(index: pd.DataFrame, records: list[Record], names: tuple[str, ...]) -> Results:
    metrics = pd.DataFrame(
        [{k: np.asarray(v).item() for k, v in r.metrics.items()} for r in records]
    )
    points = {name: np.concatenate([r.curves[name] for r in records]) for name in records[0].curves}
    lengths = [len(next(iter(r.curves.values()), ())) for r in records]
    curves = (
        index.loc[index.index.repeat(lengths)].reset_index(drop=True).join(pd.DataFrame(points))
    )
    return Results(index.join(metrics), curves, names, [record.state for record in records])
