"""`compare`, as scripts call it."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from mdpsolve.errors import InputError
from mdpsolve.experiment.measure import Row
from mdpsolve.experiment.runner import ExperimentRunner, runner_for
from mdpsolve.experiment.spec import Entrant, Experiment, Subject, seeds_of
from mdpsolve.experiment.summary import summarise
from mdpsolve.files import path_text
from mdpsolve.kinds.contract import Settings
from mdpsolve.model.model import Layout
from mdpsolve.numerics.arrays import is_several
from mdpsolve.presenting import Where, presented
from mdpsolve.run.loading import Loadable
from mdpsolve.solver import Solver

AnySolver: TypeAlias = str | Solver[Any]


class Runs(list[Row]):
    """A list of dicts, one a run, which `pandas.DataFrame` takes as it is."""

    summary: list[Row]
    """One dict for each model and solver."""
    _finished: tuple[ExperimentRunner, list[list[Row]]] | None = None

    def plot(self, path: Where = None) -> Any:
        """The picture of `--plot`, as a matplotlib figure. With a .png, .svg or .pdf path, it is saved too."""
        return self._presented("comparison", path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the runs as .json or .csv, or a report as .html, as `--output` does."""
        self._presented("runs", path_text(path, "path"))

    def _presented(self, view: str, path: Where) -> Any:
        if self._finished is None:
            raise InputError("this is a copy of the runs, without their models. Use what `compare` returned.")
        return presented(view, path, *self._finished)

    def __repr__(self) -> str:
        figures = ("value", "loss", "regret", "seconds")
        lines = (
            f"{row['model']}, {row['label']}: "
            + ", ".join(f"{key} {row[key]:.4g}" for key in figures if row[key] is not None)
            for row in self.summary
        )
        return "\n".join([f"<{len(self):,} runs; their means are in `summary`>", *lines])

    def __getstate__(self) -> dict[str, Any]:
        return {"summary": self.summary}


def compare(
    models: Layout | Loadable | Iterable[Layout | Loadable],
    solvers: AnySolver | Iterable[AnySolver] | Mapping[str, AnySolver] | None = None,
    *,
    seeds: int | Iterable[int] | None = None,
    samples: int | None = None,
    episodes: int | None = None,
    checkpoints: int | None = None,
    time_limit: float | None = None,
    tolerance: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    journal: str | PathLike[str] | None = None,
) -> Runs:
    """Run solvers on one model or several, over the same seeds, and score every run against the optimum.

    A solver is an instance, `"NAME"` or `"NAME:key=value,..."`, and a dict of them gives each a label. By default
    every planner that fits is run, and every learner too if `samples` is given. A run that fails is a row with its
    reason. Runs go to one worker process, to `workers` of them (0 for this process), or to a Dask `scheduler`.
    With a `journal` file, calling again resumes.
    """
    sources: list[Any] = list(models) if is_several(models) and not isinstance(models, Mapping) else [models]
    if isinstance(solvers, Mapping):
        entrants = [Entrant.of(solver, str(label)) for label, solver in solvers.items()]
    elif is_several(solvers):
        entrants = [Entrant.of(solver) for solver in solvers]
    else:
        entrants = [] if solvers is None else [Entrant.of(solvers)]
    if not sources or not (entrants or solvers is None):
        raise InputError("there is nothing to compare. Give at least one model and one solver.")
    experiment = Experiment(
        subjects=[Subject(source) for source in sources],
        entrants=entrants,
        seeds=seeds_of(seeds),
        settings=Settings(
            samples=samples, episodes=episodes, time_limit=time_limit, tolerance=tolerance, threads=threads
        ),
        checkpoints=checkpoints,
    )
    with runner_for(experiment, None if journal is None else Path(path_text(journal, "journal"))) as runner:
        runner.run(workers, scheduler)
        finished = runner.in_memory()
    runs, summaries = Runs(finished.rows()), [summarise(finished, case) for case in finished.plan.cases]
    runs.summary, runs._finished = [row for summary in summaries for row in summary], (finished, summaries)
    return runs
