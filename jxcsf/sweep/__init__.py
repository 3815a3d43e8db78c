"""Seeds times a grid of settings, with one compilation for each static structure."""

from jxcsf.sweep.experiment import Experiment, Record, Runnable
from jxcsf.sweep.grid import Grid
from jxcsf.sweep.mpm import Holdout, Splits, Windows
from jxcsf.sweep.runner import Results, run
from jxcsf.sweep.tasks import Function, Table
from jxcsf.sweep.xcsf import Approximation

__all__ = [
    "Approximation",
    "Experiment",
    "Function",
    "Grid",
    "Holdout",
    "Record",
    "Results",
    "Runnable",
    "Splits",
    "Table",
    "Windows",
    "run",
]
