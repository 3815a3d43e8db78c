"""Write small saved models of the current format, which every later release must still open.

Run it once for each new format version, and leave the folders of earlier versions as they are.
"""

import json
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np
import pandas as pd

import jxcsf
from jxcsf import runtime, xcsf
from jxcsf.files.models import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / "tests" / "files" / f"format-{FORMAT_VERSION}"


def cases() -> dict[str, tuple[Any, Any]]:
    """Each model, and its answers for the first rows of `X`."""
    X = pd.DataFrame(np.random.default_rng(0).random((40, 2)).round(2), columns=["a", "b"])
    y, labels = abs(X.a - 0.5) + X.b, np.where(X.a > 0.5, "high", "low")
    small = {"population_size": 8, "n_steps": 200, "n_populations": 2, "random_state": 0}
    regressor = jxcsf.XCSFRegressor(**small, refine_steps=20).fit(X, y)
    estimators = {
        "xcsf-regressor": regressor,
        "xcsf-compact": regressor.compact(X, y, max_rules=3),
        "xcsf-classifier": jxcsf.XCSFClassifier(
            **small, refine_steps=0, condition="rotated_ellipsoid"
        ).fit(X, labels),
        "mpm-regressor": jxcsf.MPMRegressor(p=3, n_landmarks=10).fit(X, y),
        "mpm-classifier": jxcsf.MPMClassifier("linear", ridge=0.0).fit(X, labels),
    }
    found = {name: (model, model.predict(X[:4])) for name, model in estimators.items()}

    forecaster = jxcsf.Forecaster(jxcsf.MPMRegressor("linear", ridge=0.0), lags=2).fit(y)
    found["forecaster"] = forecaster, forecaster.forecast(2).to_numpy()
    agent = jxcsf.XCSFAgent(population_size=8, random_state=0)
    agent.learn(gymnasium.make("MountainCar-v0"), n_steps=1_400)
    found["agent"] = agent, agent.payoffs(X[:4].to_numpy())
    learner, rows = xcsf.Learner(population_size=8), X.to_numpy(np.float32)
    empty = xcsf.init(learner, rows, y.to_numpy())
    population = runtime.fit(jax.random.key(0), learner, empty, rows, y.to_numpy(), n_steps=200)
    found["core"] = (learner, population), runtime.predict(learner, population, rows[:4])
    return {"inputs": (None, X[:4].to_numpy())} | found


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    expected = {}
    for name, (model, answers) in cases().items():
        expected[name] = np.asarray(answers).tolist()
        if model is not None:
            jxcsf.save(model, FOLDER / f"{name}.npz")
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
