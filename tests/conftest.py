import os
from pathlib import Path

import jax
import matplotlib
import pytest

matplotlib.use("agg")

# Each parallel worker keeps to a core, or their thread pools would fight over all of them.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    """Runs share a process between threads, even where there is one core."""
    monkeypatch.setattr("jxcsf.runtime.executor.n_cores", lambda: 2)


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


@pytest.fixture
def compilations():
    """The names of the functions that are compiled during a test."""
    names = []

    def listen(event, seconds, fun_name=None, **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
