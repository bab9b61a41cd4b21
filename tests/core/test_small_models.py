"""A small model is solved with or without kernels, as the process's history has it. The answer must not show which."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from scipy import sparse

import mdpsolve
from benchmarks.families import sized
from mdpsolve.forms import Transient
from mdpsolve.numerics import Graph, compiled, matrix
from mdpsolve.solver import Proposal, Solver


def either_way(monkeypatch, work):
    found = []
    for patience in (np.inf, -1):
        monkeypatch.setattr(compiled, "PATIENCE", patience)
        monkeypatch.setattr(compiled.Kernel, "is_wanted", False)
        found.append(work())
    return found


@pytest.mark.parametrize(
    "question", [{"discount": 0.9}, {"discount": 0.999}, {"horizon": 30}, {"discount": 0.99, "terminal": [3]}], ids=str
)
@pytest.mark.parametrize("states", [10, 90, 400])
@pytest.mark.parametrize("family", ["garnet", "maze", "queues", "inventory", "maintenance", "forest"])
def test_the_policy_is_the_same_either_way(family, states, question, monkeypatch):
    arrays = sized(family, min(states, 90) if family == "inventory" else states, seed=5)
    plain, quick = either_way(monkeypatch, lambda: mdpsolve.solve(arrays.model(**question)))
    assert plain.status == quick.status == "optimal"
    assert np.array_equal(plain.policy.rule, quick.policy.rule)
    assert np.abs(plain.values - quick.values).max() <= plain.gap + quick.gap


def test_a_seed_fixes_every_digit(monkeypatch):
    plain, quick = either_way(monkeypatch, lambda: mdpsolve.solve(sized("garnet", 50).model(), seed=0))
    assert np.array_equal(plain.values, quick.values) and plain.gap == quick.gap


@pytest.mark.parametrize("horizon", [None, 12])
@pytest.mark.parametrize("terminal", [(), (0, 7)])
@pytest.mark.parametrize("repeated", [False, True])
def test_the_compiled_sweep_proves_what_products_do(repeated, terminal, horizon, monkeypatch):
    """Long rows, of which hopeless ones are skipped and repeated ones are read once, under a poor policy."""
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.ones(40), 320)[rng.integers(30, size=320) if repeated else np.arange(320)]
    state, action, reward = *np.divmod(np.arange(320), 8), rng.normal(-5, 3, 320)
    policy = rng.integers(8, size=40)

    def judged():
        model = mdpsolve.from_pairs(state, action, P, reward, discount=0.9, horizon=horizon, terminal=terminal)
        return mdpsolve.evaluate(model, policy, seed=0), mdpsolve.solve(model, seed=0)

    for plain, quick in zip(*either_way(monkeypatch, judged), strict=True):
        assert np.array_equal(plain.policy.rule, quick.policy.rule)
        assert quick.values == pytest.approx(plain.values, abs=1e-12) and quick.gap == pytest.approx(
            plain.gap, rel=1e-6, abs=1e-12
        )


def test_rows_that_only_look_alike_are_kept_apart():
    rng = np.random.default_rng(0)
    table = np.tile(np.full(12, 1 / 12), (1000, 1))
    table[rng.choice(1000, 20), 1:3] = 0.5 / 12, 1.5 / 12  # The hash reads neither place.
    P = sparse.csr_array(table)
    row_of, rows = Graph(np.array([0, 1000]), matrix(P.data, P.indices, P.indptr, 12)).repeats
    assert len(rows) < 50 and np.array_equal(table[rows][row_of], table)


def test_rows_that_were_edited_in_place_are_searched_again(monkeypatch):
    monkeypatch.setattr(compiled, "PATIENCE", -1)
    rng = np.random.default_rng(0)
    before, after = np.full((320, 40), 1 / 40), rng.dirichlet(np.ones(40), 320)
    edited, fresh = (
        mdpsolve.from_pairs(*np.divmod(np.arange(320), 8), P, np.arange(320.0) % 13, horizon=9) for P in (before, after)
    )
    mdpsolve.solve(edited)
    edited.dynamics.P.data[:] = fresh.dynamics.P.data
    assert mdpsolve.solve(edited).value == mdpsolve.solve(fresh).value


@pytest.mark.parametrize("row", [[0.5, 0.4], [1.5, -0.5], [np.nan, 1]])
def test_the_compiled_check_of_rows_lets_no_fault_through(row, monkeypatch):
    def refusal():
        with pytest.raises(mdpsolve.InputError) as raised:
            mdpsolve.from_pairs([0, 1], [0, 0], [[0.5, 0.5], row], [0, 1], discount=0.9)
        return str(raised.value)

    assert len(set(either_way(monkeypatch, refusal))) == 1


def test_a_first_solve_does_not_wait_for_the_compiler(tmp_path):
    script = """
import sys, mdpsolve
from benchmarks.families import sized
from mdpsolve.numerics import compiled
compiled.COMPILING = 10**10  # However busy the machine is.
assert mdpsolve.solve(sized("maze", 8000).model()).status == "optimal" and "numba" not in sys.modules
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, cwd=Path(__file__).parents[2])
    assert int((tmp_path / "uncompiled").read_text()) > 0


def test_blas_has_one_thread_during_a_solve_and_its_own_afterwards():
    def threads():
        return {own["num_threads"] for own in threadpoolctl.threadpool_info() if own["user_api"] == "blas"}

    class Looking(Solver[Transient]):
        name = "looking"

        def iterate(self, problem, run):
            yield Proposal(values=np.zeros(problem.states), details={"threads": threads()})

    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threads()
        assert mdpsolve.solve("example:machine", Looking()).reported["threads"] <= {1} and threads() == before
