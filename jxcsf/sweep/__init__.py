"""Seeds times a grid of settings, with one compilation for each static structure."""

from jxcsf.sweep.experiment import Experiment, Footprint, Record, Runnable
from jxcsf.sweep.grid import Grid
from jxcsf.sweep.mpm import Holdout, Splits, Windows
from jxcsf.sweep.reinforcement import Reinforcement
from jxcsf.sweep.results import Results
from jxcsf.sweep.runner import run
from jxcsf.sweep.store import Store
from jxcsf.sweep.tasks import Function, Table
from jxcsf.sweep.xcsf import Approximation

__all__ = [
    "Approximation",
    "Experiment",
    "Footprint",
    "Function",
    "Grid",
    "Holdout",
    "Record",
    "Reinforcement",
    "Results",
    "Runnable",
    "Splits",
    "Store",
    "Table",
    "Windows",
    "run",
]
