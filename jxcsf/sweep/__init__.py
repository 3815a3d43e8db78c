"""Seeds times a grid of settings, with one compilation for each static structure."""

from jxcsf.sweep.experiment import Experiment, Record, Runnable
from jxcsf.sweep.grid import Grid
from jxcsf.sweep.runner import Results, run
from jxcsf.sweep.tasks import Function, Table
from jxcsf.sweep.xcsf import Approximation

__all__ = [
    "Approximation",
    "Experiment",
    "Function",
    "Grid",
    "Record",
    "Results",
    "Runnable",
    "Table",
    "run",
]
