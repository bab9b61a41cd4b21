"""A model's arrays go with its last reference. A loop over large models cannot wait for the cycle collector."""

import gc
import weakref

import pytest

import mdpsolve
from mdpsolve.kinds.nonlinear import NonlinearPlanning

JOBS = {
    "discounted": ("machine", {}, mdpsolve.solve),
    "finite": ("machine", {"horizon": 5}, mdpsolve.solve),
    "average": ("machine", {"criterion": "average"}, mdpsolve.solve),
    "logit": ("bus", {"horizon": 5}, mdpsolve.solve),
    "robust": ("machine", {"robust": 0.1}, mdpsolve.solve),
    "timed": ("servers", {}, mdpsolve.solve),
    "constrained": ("service-level", {}, lambda model: mdpsolve.solve(model).constraints[0].price),
    "learned": ("machine", {}, lambda model: mdpsolve.solve(model, "q-learning", samples=1000, checkpoints=2)),
    "evaluated": ("machine", {}, lambda model: mdpsolve.evaluate(model, mdpsolve.solve(model))),
    "simulated": ("machine", {}, lambda model: mdpsolve.simulate(model, mdpsolve.solve(model), episodes=2)),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_model_is_freed_without_the_collector(job):
    name, question, work = JOBS[job]
    work(mdpsolve.load(f"example:{name}", **question))  # Compiling keeps the frames that it was called from.
    gc.disable()
    try:
        work(model := mdpsolve.load(f"example:{name}", **question))
        rewards = weakref.ref(model.dynamics.reward)
        del model
        assert rewards() is None
    finally:
        gc.enable()


def test_the_optimum_shares_the_problem_that_was_posed(monkeypatch):
    posed, pose = [], NonlinearPlanning._posed
    monkeypatch.setattr(NonlinearPlanning, "_posed", lambda kind, model: posed.append(model) or pose(kind, model))
    solution = mdpsolve.solve(model := mdpsolve.load("example:machine", robust=0.1))
    assert mdpsolve.evaluate(model, solution).loss == mdpsolve.evaluate(model, solution).loss < 1e-6
    assert len(posed) == 1
