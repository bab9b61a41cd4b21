"""The explorers: their regret on standard problems, whether they settle on a worse arm, and UCBVI's speed.

rlberry-scool pins old packages, so it has an environment of its own. RLBERRY_PYTHON may name that environment's
interpreter.
"""

import subprocess
from pathlib import Path
from statistics import mean, median, stdev
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any, TypeAlias

import numpy as np

import mdpsolve
from benchmarks import arenas, harness
from mdpsolve.model.model import Model

EPISODES, STEPS, PUBLISHED = 3_000, 100_000, 68.8
Entrant: TypeAlias = tuple[str, str, dict[str, Any], int]
"""A label, the solver and its options, and on how many of the arenas it runs."""
EPISODIC: list[Entrant] = [
    ("ucbvi", "ucbvi", {}, 8),
    ("ucbvi, Hoeffding", "ucbvi", {"bonus": "hoeffding"}, 8),
    ("ucbvi, Hoeffding, paper", "ucbvi", {"bonus": "hoeffding", "constants": "paper"}, 4),
    ("rlsvi", "rlsvi", {}, 8),
    ("psrl", "psrl", {}, 8),
    ("bayes-ucbvi", "bayes-ucbvi", {}, 8),
    ("OPSRL", "bayes-ucbvi", {"opsrl": True}, 4),
    ("ucb-q", "ucb-q", {}, 8),
]
AVERAGE: list[Entrant] = [
    ("ucrl2", "ucrl2", {}, 3),
    ("ucrl2, paper", "ucrl2", {"constants": "paper"}, 3),
    ("imed-rl", "imed-rl", {}, 3),
]


def regrets(model: Model, solver: str, seeds: int, **options: Any) -> list[Any]:
    return [mdpsolve.solve(model, solver, seed=seed, **options).regret for seed in range(seeds)]


def regret_table(entrants: list[Entrant], models: dict[str, Model], **budget: int) -> str:
    def cell(model: Model, solver: str, options: dict[str, Any]) -> int:
        # Small models get more seeds: they cost little, and their regret varies most.
        work = len(model.action) * (model.horizon or 20) * (20 if options.get("opsrl") else 1)
        return round(
            median(regrets(model, solver, 11 if work < 1_000 else 5 if work < 5_000 else 1, **budget, **options))
        )

    rows = (
        [
            label,
            *(cell(model, solver, options) if column < count else "" for column, model in enumerate(models.values())),
        ]
        for label, solver, options, count in entrants
    )
    return harness.table(["solver", *models], rows)


def published_table() -> str:
    rows = []
    for constants in ("paper", "practical"):
        found = regrets(arenas.river(), "psrl", 100, samples=10_000, constants=constants)
        rows.append([f"`constants={constants}`", len(found), mean(found), stdev(found), mean(found) / PUBLISHED])
    return harness.table(["prior", "runs", "mean regret", "sd of a run", f"ratio to {PUBLISHED}"], rows)


def returns_error() -> float:
    """From the spread of the optimal policy's returns, over 500 episodes a run."""
    river = arenas.river()
    return mdpsolve.simulate(river, mdpsolve.solve(river), episodes=20_000, seed=0).sd * (500 / 20) ** 0.5


def on_a_bandit() -> str:
    runs = []
    for label, solver, options, _ in (*EPISODIC, *AVERAGE):
        if options.get("constants") != "paper":
            episodic = any(solver == entrant[1] for entrant in EPISODIC)
            model = arenas.bandit(horizon=1) if episodic else arenas.bandit(criterion="average")
            seeds = 300 if label == "ucbvi" else 50 if episodic else 20
            runs += [(regret, label) for regret in regrets(model, solver, seeds, samples=EPISODES, **options)]
    stuck, (worst, by) = sum(regret > 0.1 * EPISODES / 2 for regret, _ in runs), max(runs)
    return (
        f"Two arms pay 1 with chances 0.1 and 0.2, for {EPISODES:,} pulls. In {stuck} of {len(runs)} runs of these "
        f"methods, with default constants, most went to the worse arm. The worst regret was {worst:.0f}, by `{by}`."
    )


def peer_rate(model: Model, episodes: int) -> tuple[float, str]:
    states = len(model.states)
    with TemporaryDirectory() as folder:
        P, R = model.dynamics.P.toarray().reshape(states, -1, states), model.dynamics.reward.reshape(states, -1)
        np.savez(path := Path(folder, "model.npz"), P=P, R=R, initial=model.initial.argmax())
        command = [
            harness.peer_python("rlberry", "rlberry-scool==0.7.3"),
            "-I",
            Path(__file__).with_name("rlberry_ucbvi.py"),
            path,
            str(model.horizon),
            str(episodes),
        ]
        rate, version = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-2:]
    return float(rate), version


def speed_table(models: dict[str, Model]) -> str:
    rows = []
    for name, episodes, peer_episodes in (("river", 30_000, 1_500), ("grid", EPISODES, 4)):
        mdpsolve.solve(models[name], "ucbvi", episodes=1)
        began = process_time()
        mdpsolve.solve(models[name], "ucbvi", episodes=episodes, seed=0)
        ours = episodes / (process_time() - began)
        theirs, version = peer_rate(models[name], peer_episodes)
        rows.append(
            [name, f"{ours:,.0f} (over {episodes:,})", f"{theirs:,.1f} (over {peer_episodes:,})", ours / theirs]
        )
    return harness.table(["model", "mdpsolve", f"rlberry-scool {version}", "ratio"], rows)


def main() -> None:
    episodic = {name: build(horizon=horizon) for name, (build, horizon) in arenas.EPISODIC.items()}
    average = {name: arenas.EPISODIC[name][0](criterion="average") for name in ("river", "forest", "random")}
    horizons = ", ".join(f"{name} {horizon}" for name, (_, horizon) in arenas.EPISODIC.items())
    harness.publish(
        "exploration",
        "Exploration",
        "[The manual](../guide/exploration.md) describes the methods, and `benchmarks/arenas.py` the models.",
        "## UCBVI's episodes a second",
        "By CPU time. Both plan anew after every episode, and both have their default options. Ours is a whole call of "
        "`solve`, with regret and the proof. The peer's planner is plain Python as shipped, and costs the same in "
        "every episode.",
        speed_table(episodic),
        f"## Regret after {EPISODES:,} episodes",
        "Each figure is a median over 11 or 5 seeds where runs are "
        f"cheap, and one run elsewhere. The horizons are: {horizons}.",
        regret_table(EPISODIC, episodic, episodes=EPISODES),
        f"## Regret after {STEPS:,} steps of average reward",
        "The river and the forest are not ergodic, as IMED-RL assumes.",
        regret_table(AVERAGE, average, samples=STEPS),
        "## PSRL against its paper",
        f"Osband, Russo and Van Roy (2013, table 1) give {PUBLISHED} as the mean of 20 runs on RiverSwim, after 10,000 "
        "steps in episodes of 20. They give no error for it, and only part of their normal-gamma prior.",
        published_table(),
        "Our regret is exact. Counted from noisy returns instead, a mean of 20 runs has a standard error of about "
        f"{returns_error():.0f}.",
        "## A plain bandit",
        on_a_bandit(),
        peers=("gymnasium",),
    )


if __name__ == "__main__":
    main()
