"""What `compare` and `run` share: their flags, and the way from an experiment to its results."""

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from mdpsolve.errors import InputError, Misfit
from mdpsolve.experiment.journal import SUFFIX
from mdpsolve.experiment.measure import Row
from mdpsolve.experiment.runner import ExperimentRunner, runner_for
from mdpsolve.experiment.spec import Experiment
from mdpsolve.experiment.summary import summarise
from mdpsolve.files import check_writable
from mdpsolve_cli.command import BAD_INPUT, FAULT
from mdpsolve_cli.flags import JsonFlag, switch
from mdpsolve_cli.interrupts import INTERRUPTED
from mdpsolve_cli.plots.canvas import check_picture
from mdpsolve_cli.plots.comparison import plot_comparison
from mdpsolve_cli.results import check_output, json_lines, save, save_trace
from mdpsolve_cli.views.comparison import show_comparison
from mdpsolve_cli.views.progress import progress_bar
from mdpsolve_cli.views.text import complain, counted, inform

CACHE_DAYS = 30
WORKERS = "The workers and the journal"


def _running(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=WORKERS)


@dataclass(frozen=True, kw_only=True)
class Execution:
    workers: Annotated[int | None, _running(metavar="N", text="Processes; by default 1. With 0, this one.")] = None
    scheduler: Annotated[str | None, _running(metavar="ADDRESS", text="Use this Dask scheduler's workers.")] = None
    journal: Annotated[Path | None, _running(metavar="FILE", text="Keep finished runs in this .journal file.")] = None
    fresh: Annotated[bool, switch("--fresh", "Make every run again, whatever the journal holds.", WORKERS)] = False


@dataclass(frozen=True, kw_only=True)
class Results:
    as_json: JsonFlag = False
    output: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Write the runs as .json or .csv, or a report as .html. May be repeated."),
    ] = None
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every checkpoint as .csv.")] = None
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the curves as .png, .svg or .pdf.")] = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*(self.output or ()), self.trace, self.plot) if path]

    def check(self) -> None:
        for path in self.output or ():
            check_output(path)
        if self.trace:
            check_writable(self.trace, (".csv",))
        if self.plot:
            check_picture(self.plot)
        if len({path.resolve() for path in self.paths}) < len(self.paths):
            raise InputError("two results would go to the same file. Give each its own name.")


def conduct(
    experiment: Experiment, results: Results, execution: Execution, default_journal: Callable[[], Path | None]
) -> None:
    results.check()
    journal, interrupted = execution.journal or default_journal(), False
    with ExitStack() as stack:
        with progress_bar("reading"):
            runner = stack.enter_context(runner_for(experiment, journal, execution.fresh))
        if not runner.plan.runs:
            raise Misfit("No installed solver fits. `mdpsolve solvers` shows what each one handles.")
        if done := runner.done():
            inform(f"Taking {counted(done, 'finished run')} from {journal}. To make them again, add --fresh.")
        try:
            with progress_bar("comparing", "run") as watch:
                runner.run(execution.workers, execution.scheduler, watch)
        except KeyboardInterrupt:
            interrupted = True
        summaries = [summarise(runner, case) for case in runner.plan.cases]
        if not interrupted:
            _write(results, runner, summaries)
        if results.as_json:
            sys.stdout.writelines(json_lines(runner, summaries))
        else:
            show_comparison(runner, summaries)
    if interrupted:
        inform("Interrupted, so no file was written." + (" The same command will resume." if journal else ""))
        raise typer.Exit(INTERRUPTED)
    statuses = {status for summary in summaries for row in summary for status in row["statuses"]}
    if statuses <= {"failed", "misfit"}:
        complain("No run gave an answer.")
        raise typer.Exit(FAULT if "failed" in statuses else BAD_INPUT)


def cached_journal(name: str) -> Path | None:
    """A journal in the user's cache folder. Those that have lain unused for a month are removed."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mdpsolve")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = folder / (hashlib.sha256(ascii(name).encode()).hexdigest()[:12] + SUFFIX)
        path.touch()
    except (OSError, RuntimeError):
        inform("The cache folder is not writable, so this run cannot be resumed. To allow that, give --journal FILE.")
        return None
    for other in folder.glob("*" + SUFFIX):
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - CACHE_DAYS * 86_400:
                other.unlink()
    return path


def _write(results: Results, runner: ExperimentRunner, summaries: list[list[Row]]) -> None:
    for path in results.output or ():
        save(path, runner, summaries)
    if results.trace:
        save_trace(results.trace, runner)
    if results.plot:
        plot_comparison(results.plot, runner, summaries)
