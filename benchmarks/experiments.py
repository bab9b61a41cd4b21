"""The experiment runner: what it adds to a run, its memory, its use of two cores, and one real comparison."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

import mdpsolve
from benchmarks import harness
from mdpsolve.experiment.runner import runner_for
from mdpsolve.experiment.spec import Entrant, Experiment, Subject
from mdpsolve.kinds.contract import Settings
from mdpsolve.run.runner import drive
from mdpsolve.run.session import Progress

MODEL, QUICK = "example:machine", "policy-iteration"
FEW, MANY = 1_000, 10_000
LONG_RUNS, LONG_SECONDS = 10, 5.0
MEGABYTE = 1e6
COMPARISON = "mdpsolve compare example:rooms -s psrl -s ucbvi -s rlsvi -s q-learning --samples 3e4 --seeds 10"
PICTURE = "experiments.png"


def overhead(folder: Path) -> tuple[float, float, int, int]:
    """Seconds a run through the runner and alone, and the worker's resident bytes after few runs and after many."""
    model, entrant = mdpsolve.load(MODEL), Entrant.of(QUICK)
    marks: dict[int, tuple[float, int]] = {}

    def watch(progress: Progress) -> None:
        if progress.iterations in (FEW, MANY):
            [worker] = psutil.Process().children()
            marks[progress.iterations] = perf_counter(), worker.memory_info().rss

    experiment = Experiment(subjects=[Subject(model)], entrants=[entrant], seeds=range(MANY), checkpoints=0)
    with runner_for(experiment, folder / "overhead.journal") as runner:
        runner.run(watch=watch)
        assert all(row["status"] == "optimal" for row in runner.rows())
    settings = Settings(seed=0)
    alone = harness.best_time(lambda: [drive(model, entrant.variants, settings) for _ in range(200)]) / 200
    return (marks[MANY][0] - marks[FEW][0]) / (MANY - FEW), alone, marks[FEW][1], marks[MANY][1]


def runner_memory(runs: int, folder: Path) -> int:
    """The peak of the whole command, which also writes every run as JSON and as CSV."""
    arguments = ["compare", MODEL, "-s", QUICK, "--seeds", runs, "--journal", folder / f"{runs}.journal"]
    arguments += ["--checkpoints", 1, "--output", folder / "runs.json", "--output", folder / "runs.csv"]
    return harness.peak_memory(
        f"from mdpsolve_cli.app import build; build()({list(map(str, arguments))}, standalone_mode=False)"
    )


def throughput() -> tuple[float, float, float]:
    """The seconds of one long run, and of all of them with one worker and with two, start-up included."""
    rate = max(10**7 / mdpsolve.solve(MODEL, "q-learning", samples=10**7).seconds for _ in range(2))
    walls, lengths = [], []
    for workers in (1, 2):
        began = perf_counter()
        runs = mdpsolve.compare(
            MODEL, "q-learning", seeds=LONG_RUNS, samples=int(rate * LONG_SECONDS), checkpoints=0, workers=workers
        )
        walls.append(perf_counter() - began)
        lengths.append(median(run["seconds"] for run in runs))
    return lengths[0], walls[0], walls[1]


def comparison(folder: Path) -> str:
    """What the command prints. It leaves its picture beside the page."""
    harness.PAGES.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-c", "from mdpsolve_cli.__main__ import main; main()", *shlex.split(COMPARISON)[1:]]
    command += ["--plot", PICTURE]
    environment = os.environ | {"COLUMNS": "100", "XDG_CACHE_HOME": str(folder)}
    printed = subprocess.check_output(command, cwd=harness.PAGES, env=environment, encoding="utf-8")
    return "\n".join(line.replace("\N{NO-BREAK SPACE}", " ").rstrip() for line in printed.splitlines())


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        through, alone, worker_few, worker_many = overhead(folder)
        few, many = runner_memory(FEW, folder), runner_memory(MANY, folder)
        length, one, two = throughput()
        printed = comparison(folder)

    def growth(before: int, after: int) -> str:
        return f"{before / MEGABYTE:.1f} MB to {after / MEGABYTE:.1f} MB"

    rows = [
        ["Time added to a run", f"{1e3 * (through - alone):.2f} ms"],
        [f"The runner's peak memory, from {FEW:,} runs to {MANY:,}", growth(few, many)],
        [f"The worker's memory, from {FEW:,} runs to {MANY:,}", growth(worker_few, worker_many)],
        ["Throughput of two workers over one", f"{one / two:.2f} times"],
    ]
    harness.publish(
        "experiments",
        "The experiment runner",
        harness.table(["Figure", "Measured"], rows),
        f"A run of `{QUICK}` on `{MODEL}` takes {1e3 * alone:.2f} ms alone and {1e3 * through:.2f} ms through the "
        "runner, which sends it to a worker process, scores it and adds it to the journal. "
        f"Throughput is that of {LONG_RUNS} runs of `q-learning` of {length:.1f} s each: {one:.1f} s with one worker "
        f"and {two:.1f} s with two, starting the workers included.",
        "## A comparison",
        f"```text\n$ {COMPARISON} --plot {PICTURE}\n{printed}\n```",
        f"![Loss and regret against samples in four rooms]({PICTURE})",
    )


if __name__ == "__main__":
    main()
