"""`dqn` with its defaults, and beside Stable-Baselines3 with the same network and settings."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
from scipy.stats import ttest_ind
from stable_baselines3 import DQN

import mdpsolve
from benchmarks.harness import publish, table
from benchmarks.learning_models import deep_sea

SEEDS, STEPS, EPISODES, SOLVED = 5, 50_000, 30, 475
ALPHA, WARM_UP, TARGET, EXPLORING, EPSILON = 0.0023, 1000, 256, 0.16, 0.04
BATCH, TRAIN_EVERY, WIDTHS, RACES, TIMED = 64, 2, (64, 256), 30, 3


def defaults(name: str, source: Any, seeds: int, **options: Any) -> Sequence[Any]:
    runs = [mdpsolve.solve(source, "dqn", seed=seed, **options) for seed in range(seeds)]
    earned = [run.estimate.mean if run.estimate else run.value for run in runs]
    return name, seeds, np.median(earned), min(earned), np.median([run.seconds for run in runs])


def mean_return(act: Any) -> float:
    environment, total = gymnasium.make("CartPole-v1"), 0.0
    for episode in range(EPISODES):
        observation, over = environment.reset(seed=episode)[0], False
        while not over:
            observation, reward, *ends, _ = environment.step(act(observation))
            total, over = total + reward, any(ends)
    return total / EPISODES


def ours(seed: int, width: int) -> tuple[float, float]:
    box, began = mdpsolve.black_box("CartPole-v1", discount=0.99), perf_counter()
    shared = {"alpha": ALPHA, "warm_up": WARM_UP, "target_every": TARGET, "exploring": EXPLORING, "epsilon": EPSILON}
    own = {"width": width, "batch": BATCH, "train_every": TRAIN_EVERY, "huber": 1, "clip": 10, "inputs": "raw"}
    policy = mdpsolve.solve(box, "dqn", seed=seed, samples=STEPS, episodes=2, **shared, **own).policy
    return STEPS / (perf_counter() - began), mean_return(policy)


def theirs(seed: int, width: int) -> tuple[float, float]:
    began = perf_counter()
    agent = DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=lambda left: ALPHA * left,
        buffer_size=STEPS,
        learning_starts=WARM_UP,
        batch_size=BATCH,
        train_freq=TRAIN_EVERY,
        target_update_interval=TARGET,
        exploration_fraction=EXPLORING,
        exploration_final_eps=EPSILON,
        policy_kwargs={"net_arch": [width, width]},
        seed=seed,
    ).learn(STEPS)
    return STEPS / (perf_counter() - began), mean_return(lambda seen: int(agent.predict(seen, deterministic=True)[0]))


def races() -> Iterator[Sequence[Any]]:
    runs = np.array([[[run(seed, width) for run in (ours, theirs)] for width in WIDTHS] for seed in range(RACES)])
    for width, (rates, returns) in zip(WIDTHS, runs.transpose(1, 3, 2, 0), strict=True):
        our_rate, rate = np.median(rates[:, :TIMED], axis=1)
        low, high = ttest_ind(*returns, equal_var=False).confidence_interval()
        earned = (f"{own.mean():.0f} ({(own >= SOLVED).sum()})" for own in returns)
        yield width, our_rate, rate, our_rate / rate, *earned, f"{low:+.0f} to {high:+.0f}"


def main() -> None:
    import torch

    torch.set_num_threads(1)
    publish(
        "deep",
        "Deep Q-learning",
        "## With its defaults\n\nThe discount is 0.99, so CartPole earns at most 99.3 and DeepSea 12 at most 0.886. "
        "DeepSea gets 20,000 samples.",
        table(
            ["problem", "seeds", "median", "worst", "seconds"],
            [
                defaults("CartPole-v1", mdpsolve.black_box("CartPole-v1", discount=0.99), SEEDS),
                defaults("Acrobot-v1", mdpsolve.black_box("Acrobot-v1", discount=0.99), 3),
                defaults("DeepSea 12", deep_sea(12), SEEDS, samples=20_000),
                defaults("DeepSea 12, `heads=10`", deep_sea(12), SEEDS, samples=20_000, heads=10),
            ],
        ),
        f"## Beside Stable-Baselines3\n\n{STEPS:,} steps of CartPole-v1 on one thread, with two hidden layers, Huber's "
        "loss, gradients clipped at 10, raw observations, and the same settings, near those that RL Baselines3 "
        f"Zoo tuned for the width 256. Rates are medians of {TIMED} seeds. A return is undiscounted, and at most 500: "
        f"the mean of {EPISODES} episodes for each of {RACES} seeds, with the number of seeds that reach {SOLVED}. "
        "The difference, ours less theirs, has Welch's 95% interval.",
        table(["width", "steps a second", "theirs", "ratio", "return", "theirs", "difference"], races()),
        peers=("torch", "stable-baselines3"),
    )


if __name__ == "__main__":
    main()
