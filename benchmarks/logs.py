"""How often the intervals from a log cover the truth, and what the policies that are learned from it earn."""

import csv
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mdpsolve
from benchmarks import harness
from mdpsolve.numerics import Floats
from mdpsolve.sampling.log import Log

LOGS = 200


def exploring(best: mdpsolve.Solution) -> Floats:
    """The optimal action with the chance 0.4, and otherwise any."""
    allowed = np.isfinite(best.q)
    return 0.6 * allowed / allowed.sum(axis=1, keepdims=True).clip(1) + 0.4 * best.choice_probabilities


def logged(
    model: mdpsolve.Model, policy: Floats, seed: int, episodes: int, steps: int, propensity: bool = False
) -> Log:
    runs = mdpsolve.simulate(model, policy, episodes=episodes, steps=steps, trajectories=episodes, seed=seed)
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "log.csv")).open("w", newline="") as file:
            lines = csv.writer(file)
            lines.writerow(
                ["episode", "state", "action", "reward", "next_state", "terminated", *["propensity"] * propensity]
            )
            for episode, run in enumerate(runs.trajectories):
                columns = runs.steps_of(run), model.terminal[run.next_state], policy[run.state, run.action]
                lines.writerows(
                    [episode, *step, int(ends), *[p] * propensity] for step, ends, p in zip(*columns, strict=True)
                )
        return mdpsolve.read_log(path, discount=model.discount, objective=model.objective, exact_names=True)


def true_value(model: mdpsolve.Model, found: mdpsolve.Solution) -> float:
    """Where the log is silent, the policy takes the first action."""
    first = {
        model.states[state]: model.actions[model.action[model.first[state]]]
        for state in np.flatnonzero(~model.terminal)
    }
    return mdpsolve.evaluate(model, first | dict(found.policy)).value


def trials(model: mdpsolve.Model, episodes: int, steps: int, logs: int = LOGS) -> Iterator[dict[str, float]]:
    best = mdpsolve.solve(model)
    policy = exploring(best)
    logging = mdpsolve.evaluate(model, policy).value
    for seed in range(logs):
        log, row = logged(model, policy, seed, episodes, steps), {"optimum": best.value, "logging": logging}
        for source in log, logged(model, policy, seed, episodes, steps, propensity=True):
            found = mdpsolve.evaluate(source, best).estimate
            key = "model-based" if source is log else "doubly robust"
            row |= {f"{key} covers": found.low <= best.value <= found.high, f"{key} width": found.high - found.low}
        for solver in "cautious", "plug-in":
            value, own = true_value(model, learned := mdpsolve.solve(log, solver)), learned.estimate
            row |= {
                f"{solver} earns": value,
                f"{solver} estimate": own.mean,
                f"{solver} covers": own.low <= value <= own.high,
            }
            row[f"{solver} is worse"] = model.sign * (value - logging) < 0
        yield row


def main() -> None:
    cases = {
        "machine, 20 x 50 steps": (mdpsolve.load("example:machine"), 20, 50),
        "slippery cliff, 40 x 100": (
            mdpsolve.load("gym:CliffWalking-v1", set={"is_slippery": True}, discount=0.99),
            40,
            100,
        ),
        "frozen lake, 400 x 50": (mdpsolve.load("gym:FrozenLake-v1", discount=0.95), 400, 50),
        "admission, 30 x 100": (mdpsolve.load("example:admission", discount=0.95), 30, 100),
    }
    found = {name: list(trials(*case)) for name, case in cases.items()}

    def table(*keys: str) -> str:
        def cell(rows: list[dict[str, float]], key: str) -> object:
            mean = float(np.mean([row[key] for row in rows]))
            return f"{mean:.1%}" if key.endswith(("covers", "worse")) else mean

        return harness.table(
            ["Log", *keys], ([name, *(cell(rows, key) for key in keys)] for name, rows in found.items())
        )

    harness.publish(
        "logs",
        "Estimates and policies from logs",
        f"Means over {LOGS} seeded logs of each model. The logging policy takes the optimal action with the chance "
        "0.4, and otherwise any. The machine's figures are costs.",
        "## Judging the optimal policy",
        "How often the 95% interval covers its true value, and its width.",
        table(
            "optimum", *(f"{key} {what}" for key in ("model-based", "doubly robust") for what in ("covers", "width"))
        ),
        "## Learning a policy",
        "What it truly earns, its cross-fitted estimate, how often that interval covers, and how often the policy is "
        "worse than the logging one.",
        table(
            "logging",
            *(
                f"{solver} {what}"
                for solver in ("cautious", "plug-in")
                for what in ("earns", "estimate", "covers", "is worse")
            ),
        ),
        peers=("gymnasium",),
    )


if __name__ == "__main__":
    main()
