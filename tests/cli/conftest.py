import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from jxcsf.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def jxcsf(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def table(jxcsf):
    """The rows of `table.csv`, whose target is linear in its inputs."""
    inputs = np.random.default_rng(0).uniform(0, 10, (60, 2)).round(2)
    rows = pd.DataFrame(inputs, columns=["cement", "Water"])
    rows["strength"] = (3 * rows.cement - rows.Water).round(2)
    rows.to_csv("table.csv", index=False)
    return rows
