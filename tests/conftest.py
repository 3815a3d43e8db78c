from pathlib import Path

import jax
import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of data sets that the project may read but not redistribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder
