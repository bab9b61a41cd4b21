"""How fast large files load, beside stormpy. Any paths given, such as a copy of `tag_avoid.pomdp`, are timed too."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mdpsolve
from benchmarks import harness
from benchmarks.families import tabulated

TRANSITIONS = 5_000_000
SHARE = 5  # The smaller files have this many times fewer transitions.
OURS = ("import mdpsolve, pyarrow.compute, pyarrow.csv", "mdpsolve.load({!r}, discount=0.9, fully_observed=True)")
COLD = ("import mdpsolve", OURS[1])
STORM = ("import stormpy", "stormpy.build_model_from_drn({!r})")


def random_model(transitions: int, rng: np.random.Generator) -> mdpsolve.Model:
    """Four actions with five random successors each; every number has all its digits."""
    shape = (transitions // 20, 4)
    successor = np.cumsum(rng.integers(1, shape[0] // 5, (*shape, 5)), axis=2) + rng.integers(
        shape[0], size=(*shape, 1)
    )
    chance = rng.dirichlet(np.ones(5), shape)
    return tabulated(np.ones(shape, bool), successor % shape[0], chance, rng.random(shape), 0.9).model()


def as_cassandra(model: mdpsolve.Model) -> Iterator[str]:
    """One line for each transition and for each reward."""
    yield f"discount: {model.discount}\nvalues: reward\nstates: {len(model.states)}\nactions: {len(model.actions)}"
    P = model.dynamics.P.tocoo()
    pairs = [f"{action} : {state}" for action, state in zip(model.action.tolist(), model.state.tolist(), strict=True)]
    for pair, target, chance in zip(P.row.tolist(), P.col.tolist(), P.data.tolist(), strict=True):
        yield f"T: {pairs[pair]} : {target} {chance!r}"
    yield from (f"R: {pair} : * : * {r!r}" for pair, r in zip(pairs, model.dynamics.reward.tolist(), strict=True))


def like_tag_avoid(rng: np.random.Generator) -> Iterator[str]:
    """A POMDP of tag_avoid's size and style: wildcards first, then some 13,000 single entries that overwrite them."""
    states, actions = 870, 5
    yield f"discount: 0.95\nvalues: reward\nstates: {' '.join(f's{state}' for state in range(states))}"
    yield f"actions: {actions}\nobservations: 30\nT: * : * : * 0\nO: * : * : * 0\nR: * : * : * : * -1"
    for state in range(states):
        yield f"T: * : s{state} : s{state} 1\nO: * : s{state} : {state % 30} 1\nR: 4 : s{state} : * : {state % 30} 10"
        for action in range(actions - 1):
            yield f"T: {action} : s{state} : s{state} 0"
            yield from (f"T: {action} : s{state} : s{t} 0.5" for t in rng.choice(states, 2, replace=False))


def cost(reader: tuple[str, str], path: Path) -> tuple[float, float]:
    """The processor seconds, over all threads, and the peak megabytes of one load in a fresh interpreter."""
    setup, call = reader
    with TemporaryDirectory() as folder:
        clock = Path(folder) / "seconds"
        report = f"print(process_time() - began, file=open({str(clock)!r}, 'w'), flush=True)"
        timed = f"began = process_time()\n{call.format(str(path))}\n{report}"
        peak = harness.peak_memory(f"from time import process_time\n{setup}\n{timed}")
        return float(clock.read_text()), (peak - harness.peak_memory(setup)) / 1e6


def main() -> None:
    rng = np.random.default_rng(0)
    small, large = random_model(TRANSITIONS // SHARE, rng), random_model(TRANSITIONS, rng)
    loads, growth = [], []
    with TemporaryDirectory() as name:
        folder = Path(name)
        for path in (folder / "model.drn", folder / "model.csv"):
            mdpsolve.save(small, path)
            before = cost(OURS, path)
            mdpsolve.save(large, path)
            seconds, peak = cost(OURS, path)
            loads.append((kind := path.suffix[1:].upper(), path.stat().st_size / 1e6, seconds))
            growth.append((kind, before[0], seconds, before[1], peak))
        storm, _ = cost(STORM, folder / "model.drn")
        (made := folder / "like_tag_avoid.pomdp").write_text("\n".join(like_tag_avoid(rng)))
        (listed := folder / "random.mdp").write_text("\n".join(as_cassandra(small)))
        mdpsolve.save(small, same := folder / "random.csv")
        files = [(f"`{path.name}`", *cost(COLD, path)) for path in (listed, same, made, *map(Path, sys.argv[1:]))]

    harness.publish(
        "formats",
        "Loading files",
        "Each figure is one load in a fresh interpreter, checks included. Seconds are processor time over all threads.",
        f"## {TRANSITIONS:,} transitions",
        "The model has four actions a state, five random successors a pair, and numbers at full precision.",
        harness.table(
            ("Format", "MB", "mdpsolve, s", "stormpy on the DRN, s", "Ratio"),
            [(*load, storm, load[-1] / storm) for load in loads],
        ),
        "## Growth",
        f"From {TRANSITIONS // SHARE:,} to {TRANSITIONS:,} transitions, linear growth is a factor of {SHARE}. "
        "Memory is the peak above that of the imports.",
        harness.table(("Format", "Small, s", "Large, s", "Small, MB", "Large, MB"), growth),
        "## Cassandra files",
        f"`random.mdp` and `random.csv` hold the same {TRANSITIONS // SHARE:,} transitions, one a line. "
        "`like_tag_avoid.pomdp` is generated, with the size and style of the public `tag_avoid`. "
        "Give the command the path of any other file to time it too.",
        harness.table(("File", "Seconds", "Memory, MB"), files),
        peers=("pyarrow", "stormpy"),
    )


if __name__ == "__main__":
    main()
