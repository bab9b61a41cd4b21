"""A constrained solver. With one bound, spending falls as the price rises, so the price can be bisected."""

from dataclasses import dataclass

import numpy as np

import mdpsolve
from mdpsolve.constrained.problem import Constrained
from mdpsolve.solver import Proposal, Solver
from mdpsolve.testing import solver_checks


@dataclass(frozen=True, kw_only=True)
class Bisection(Solver[Constrained]):
    """Bisect on the price of one bound, and mix the policies on either side of it."""

    name = "bisection"
    exact = True

    def refuses(self, problem):
        return None if len(problem.sides) == 1 else "it handles one bound"

    def iterate(self, problem, run):
        def best_at(price):
            policy = run.solve(problem.lagrangian(np.array([price])), tolerance=run.tolerance / 100).policy
            return price, policy, problem.spending(policy)[0] - problem.budgets[0]

        (low, lavish, over), (high, thrifty, under) = best_at(0.0), best_at(1e6)
        if over <= 0 or under > 0:  # The bound is slack, or even the thriftiest policy breaks it.
            yield Proposal(
                policy=thrifty if under > 0 else lavish, prices=np.array([float(under > 0)]), infeasible=under > 0
            )
            return
        for _ in range(70):
            share = under / (under - over)
            yield Proposal(mixture=((share, lavish), (1 - share, thrifty)), prices=np.array([high]))
            if (found := best_at((low + high) / 2))[2] > 0:
                low, lavish, over = found
            else:
                high, thrifty, under = found


if __name__ == "__main__":
    solution = mdpsolve.solve(mdpsolve.load("example:machine", constraint="downtime<=2.5"), Bisection())
    print(solution)
    for check in solver_checks(Bisection()):
        check()
