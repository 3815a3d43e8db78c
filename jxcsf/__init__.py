"""XCSF and the minimax probability machine in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jxcsf import mpm, plots, runtime, sweep, xcsf
    from jxcsf.estimators.mpm_classifier import MPMClassifier
    from jxcsf.estimators.mpm_regressor import MPMRegressor
    from jxcsf.estimators.xcsf_regressor import XCSFRegressor

__all__ = [
    "MPMClassifier",
    "MPMRegressor",
    "XCSFRegressor",
    "mpm",
    "plots",
    "runtime",
    "sweep",
    "xcsf",
]

_ESTIMATOR_MODULES = {
    "MPMClassifier": "mpm_classifier",
    "MPMRegressor": "mpm_regressor",
    "XCSFRegressor": "xcsf_regressor",
}


def __getattr__(name: str) -> Any:
    # Names load on first use, so the core never pays for scikit-learn, pandas or matplotlib.
    if name in _ESTIMATOR_MODULES:
        module = importlib.import_module(f"jxcsf.estimators.{_ESTIMATOR_MODULES[name]}")
        return getattr(module, name)
    if name in __all__:
        return importlib.import_module(f"jxcsf.{name}")
    raise AttributeError(f"module 'jxcsf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
