"""How the pure functions of the core run fast on the device at hand."""

from jxcsf.runtime.executor import Executor, map_runs, schedule_for, stream_runs
from jxcsf.runtime.interaction import interact
from jxcsf.runtime.loops import Loops
from jxcsf.runtime.prediction import lookup, predict
from jxcsf.runtime.training import fit, fit_many
from jxcsf.runtime.transitions import reinforce
from jxcsf.runtime.xla import jit

__all__ = [
    "Executor",
    "Loops",
    "fit",
    "fit_many",
    "interact",
    "jit",
    "lookup",
    "map_runs",
    "predict",
    "reinforce",
    "schedule_for",
    "stream_runs",
]
