import argparse
import functools

import numpy as np
import pandas as pd
import pytest

from jxcsf.cli import reproduce_mpm
from jxcsf.experiments import mpm


def test_generated_traffic_is_self_similar():
    noise = np.log(mpm.self_similar_traffic(2**16, hurst=0.8))
    variances = [noise.reshape(-1, size).mean(axis=1).var() for size in (1, 64)]
    assert 1 + np.log(variances[1] / variances[0]) / np.log(64) / 2 == pytest.approx(0.8, abs=0.03)


def test_mackey_glass_solves_its_equation():
    x = mpm.mackey_glass(400, interval=1)
    slope = (x[19:] - x[17:-2]) / 2
    np.testing.assert_allclose(
        slope, 0.2 * x[1:-18] / (1 + x[1:-18] ** 10) - 0.1 * x[18:-1], atol=2e-3
    )


def test_the_bin_width_follows_the_traces_length(tmp_path):
    def trace(seconds):
        (tmp_path / "a.TL").write_text("".join(f"{t / 4} 64\n" for t in range(4 * seconds)))
        return tmp_path / "a.TL"

    assert "in 1 s bins" in mpm.load_traffic(trace(440))[1]
    assert "in 0.5 s bins" in mpm.load_traffic(trace(430))[1]
    with pytest.raises(ValueError, match="the protocol needs 435"):
        mpm.load_traffic(trace(200))
    assert "GENERATED" in mpm.load_traffic()[1]


def test_the_command_on_the_bellcore_trace(shared_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        mpm, "reproduce", functools.partial(mpm.reproduce, orders=(2, 3), lags=(3,))
    )
    parser = argparse.ArgumentParser()
    reproduce_mpm.add_arguments(parser)
    trace = shared_data / "BC-pAug89-first-252s.TL"
    reproduce_mpm.run(parser.parse_args(["--trace", str(trace), "--out", str(tmp_path / "out")]))

    report = capsys.readouterr().out
    assert "**Does not reproduce** (0 of 2 cases): p = 2 has the worst test error" in report
    assert "**Reproduces** (1 of 1 cases): p = 2 has the worst *training* error" in report
    assert (tmp_path / "out" / "mpm-figure-1.png").stat().st_size > 10_000
    errors = pd.read_csv(tmp_path / "out" / "mpm-table-1.csv").set_index("model")["test"]
    baselines = errors[["training mean", "last value", "autoregression"]]
    np.testing.assert_allclose(baselines, [55.1, 71.6, 49.2], atol=0.1)
    assert errors[["linear in target", "joint"]].max() < errors["training mean"]
    assert errors["XCSF"] > 0
