"""Files from `scripts/write_saved_fixtures.py`. If one fails, users' models no longer open."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jxcsf import load, runtime
from jxcsf.files.models import FORMAT_VERSION

HERE = Path(__file__).parent
ANSWERS = {
    "agent": lambda agent, X: agent.payoffs(X.to_numpy()),
    "core": lambda core, X: runtime.predict(*core, X.to_numpy(np.float32)),
    "forecaster": lambda forecaster, X: forecaster.forecast(2).to_numpy(),
}


def test_every_version_has_files():
    assert all(any(HERE.glob(f"format-{i + 1}/*.npz")) for i in range(FORMAT_VERSION))


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.npz")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_model_gives_its_answers(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    model, X = load(path), pd.DataFrame(expected["inputs"], columns=["a", "b"])
    answers = ANSWERS.get(path.stem, lambda model, X: model.predict(X))(model, X)
    if "classifier" in path.stem:
        assert answers.tolist() == expected[path.stem]
    else:
        np.testing.assert_allclose(answers, expected[path.stem], rtol=1e-4, atol=1e-5)
    if path.stem != "core":
        assert "<li>" in model._repr_mimebundle_()["text/html"]
