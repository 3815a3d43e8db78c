"""The variants that Loiacono et al. compare, and Wilson's original."""

from typing import Any

from jxcsf.xcsf.errors.absolute import AbsoluteError
from jxcsf.xcsf.errors.bayes import BayesError
from jxcsf.xcsf.errors.squared import SquaredError
from jxcsf.xcsf.errors.tracked import TrackedError
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.predictors.bayes import BayesLinear
from jxcsf.xcsf.predictors.nlms import NLMS
from jxcsf.xcsf.predictors.rls import RLS

PRESETS: dict[str, dict[str, Any]] = {
    "rls": {"predictor": RLS(), "error": SquaredError()},
    "rb": {"predictor": RLS(), "error": TrackedError()},
    "b": {"predictor": BayesLinear(), "error": BayesError()},
    "wilson": {"predictor": NLMS(), "error": AbsoluteError()},
}


def preset(name: str, **settings: Any) -> Learner:
    """The learner `"rls"`, `"rb"`, `"b"` or `"wilson"`, with any other settings of `Learner`.

    >>> preset("b", target_error=0.1).predictor
    BayesLinear()
    """
    if name not in PRESETS:
        raise ValueError(f"name must be one of {', '.join(PRESETS)}, got {name!r}")
    return Learner(**(PRESETS[name] | settings))
