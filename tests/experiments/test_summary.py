"""Intervals, tests and curves, against scipy's own and figures worked out by hand."""

import json
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import mdpsolve
from experiments.unruly import Hasty, Unruly
from mdpsolve.experiment.curves import curve
from mdpsolve.experiment.summary import holm, interval, paired_p

COINS = {
    "discount": 0.5,
    "transitions": [
        {"state": "s", "action": name, "reward": {"bernoulli": chance}, "next": "s"}
        for name, chance in (("a", 0.4), ("b", 0.4), ("c", 0.6))
    ],
}


def test_the_interval_is_students():
    # The standard deviation is 1, and t at 97.5% with 2 degrees of freedom is 4.303.
    half = 4.303 / math.sqrt(3)
    assert interval(np.array([1, 2, math.nan, 3])) == pytest.approx((2, 2 - half, 2 + half), abs=1e-3)
    assert interval(np.array([5.0])) == (5, None, None)
    assert interval(np.array([1, math.inf])) == (math.inf, None, None)
    assert interval(np.array([-math.inf, math.inf])) == (None, None, None)


def test_pairing_finds_a_difference_that_the_spread_hides():
    rng = np.random.default_rng(0)
    theirs = rng.normal(0, 10, 12)
    ours = theirs + rng.normal(1, 0.5, 12)
    assert paired_p(ours, theirs) == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert paired_p(ours, theirs) < 0.05 < stats.ttest_ind(ours, theirs).pvalue
    assert (paired_p(ours, ours), paired_p(ours[:1], theirs[:1])) == (1, None)


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_real_difference_is_told_from_noise_and_a_false_claim_is_named():
    solvers = {"careful": "plug-in", "twin": "plug-in", "hasty": Hasty()}
    runs = mdpsolve.compare(COINS, solvers, seeds=20, samples=30_000, checkpoints=0, workers=0)
    assert [row["loss_rank"] for row in runs.summary] == ["best", "noise", "worse"]
    # A wrong coin loses 0.2 / (1 - 0.5).
    wrong, hasty = sum(row["loss"] == pytest.approx(0.4) for row in runs), runs.summary[-1]
    assert (hasty["errors"], hasty["error_rate"], hasty["claim_refuted"]) == (wrong, wrong / 20, True)
    assert hasty["error_rate_high"] == pytest.approx(stats.beta.ppf(0.975, wrong + 1, 20 - wrong))
    assert (hasty["claims"], hasty["stop_median"]) == (20, 3)


def test_only_solvers_that_reach_the_optimum_race_on_time():
    solvers = ["policy-iteration", "lp", Unruly(fault="boasts"), Unruly(fault="raises")]
    ranks = [row["seconds_rank"] for row in mdpsolve.compare(COINS, solvers, workers=0).summary]
    assert (sorted(ranks[:2]), ranks[2:]) == (["best", "untested"], [None, None])


def test_a_run_that_stopped_stays_in_the_mean():
    def run(*losses):
        points = [{"iterations": n, "samples": 10 * n, "loss": loss} for n, loss in enumerate(losses, 1)]
        return {**points[-1], "trace": points}

    line = curve([run(4, 0), run(8, 6, 2)], "samples", "loss")
    assert (line.x.tolist(), line.y.tolist()) == ([10, 20, 30], [6, 3, 1])


def test_intervals_stop_at_what_is_possible():
    lake = mdpsolve.load("gym:FrozenLake-v1", discount=0.99)
    (row,) = mdpsolve.compare(lake, "q-learning", seeds=2, samples=10_000, workers=0).summary
    assert row["loss_low"] == 0 < row["loss"] and row["value_high"] == row["optimum"]
    assert row["value_low"] >= 0 and row["loss_high"] <= row["optimum"]


def test_a_comparison_is_plotted_against_its_swept_option_and_saved(tmp_path):
    solvers = [f"modified-policy-iteration:sweeps={sweeps}" for sweeps in (50, 20, 5)]  # 20 is the default.
    runs = mdpsolve.compare("example:machine", solvers, workers=0, journal=tmp_path / "runs.journal")
    panel = runs.plot(tmp_path / "runs.png").axes[0]
    assert panel.get_xlabel() == "sweeps" and panel.lines[0].get_xdata().tolist() == [5, 20, 50]
    assert panel.lines[0].get_ydata().tolist() == [run["seconds"] for run in runs[::-1]]
    runs.save(tmp_path / "runs.json"), runs.save(tmp_path / "runs.html")
    assert json.loads((tmp_path / "runs.json").read_text())["summary"] == runs.summary
    assert "Time against sweeps" in (tmp_path / "runs.html").read_text()
    assert pickle.loads(pickle.dumps(runs)).summary == runs.summary


def test_a_solver_that_is_not_swept_is_a_level_beside_the_sweep():
    solvers = ["modified-policy-iteration:sweeps=5", "modified-policy-iteration:sweeps=50", "lp"]
    runs = mdpsolve.compare("example:machine", solvers, workers=0)
    level = runs.plot().axes[0].lines[1]
    assert level.get_label() == "lp" and level.get_xydata().tolist() == [[x, runs[2]["seconds"]] for x in (5, 50)]


def test_every_kind_of_result_can_be_plotted_from_python(tmp_path):
    solution = mdpsolve.solve("example:machine")
    assert solution.plot(tmp_path / "policy.svg").axes[1].lines[0].get_ydata().tolist() == solution.values.tolist()
    assert "<svg" in (tmp_path / "policy.svg").read_text()
    with pytest.raises(mdpsolve.InputError, match="must end in"):
        solution.plot(tmp_path / "policy.txt")

    model = mdpsolve.load("example:service-level", constraint="stockout<=0.05")
    drawn, mark = mdpsolve.tradeoff(model, "stockout", [0.02, 0.1]).plot().axes[0].lines
    assert list(drawn.get_xdata()) == [0.02, 0.1] and list(mark.get_xdata()) == [0.05, 0.05]

    varied = mdpsolve.sensitivity("example:bus", vary={"replacement": [5, 10]}, workers=0)
    assert varied.plot().axes[1].lines[0].get_ydata().tolist() == [run["value"] for run in varied.runs]
