"""How the optimum moves with a model's parameters, and what the policy for their base values loses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from mdpsolve.errors import InputError, Misfit
from mdpsolve.experiment import variations
from mdpsolve.experiment.api import AnySolver
from mdpsolve.experiment.measure import Row
from mdpsolve.experiment.runner import runner_for
from mdpsolve.experiment.spec import Entrant, Experiment, Subject
from mdpsolve.experiment.summary import interval
from mdpsolve.files import path_text
from mdpsolve.kinds.contract import Settings
from mdpsolve.kinds.learning import Learning
from mdpsolve.kinds.solution import Solution, plain
from mdpsolve.options import Option, Options
from mdpsolve.presenting import Where, presented
from mdpsolve.run.loading import Loadable, load
from mdpsolve.run.matching import kind_for
from mdpsolve.run.registry import REFERENCE
from mdpsolve.run.runner import drive
from mdpsolve.run.session import Progress, Session

VERSION = 1
KEYS = ("status", "value", "gap", "signals", "prices", "loss", "violation", "changed", "changes", "reason")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Sensitivity:
    base: Solution
    parameters: Mapping[str, Any]
    """The base value of each that varies; None where the source does not say."""
    runs: Sequence[Row]
    seed: int | None
    """None unless the parameters were drawn."""

    def of(self, name: str) -> list[Row]:
        """The runs in which this parameter varies."""
        return [run for run in self.runs if name in run["parameters"]]

    @property
    def information(self) -> tuple[float | None, float | None, float | None]:
        """Over the draws, the mean loss and its 95% interval. Perfect information is worth no more than that mean.

        It would be worth just that if no other single policy did better on average. It has no meaning unless the base
        policy keeps to the constraints in every draw.
        """
        if self.seed is None or any(run["loss"] is None or run["violation"] for run in self.runs):
            return None, None, None
        return interval(np.array([run["loss"] for run in self.runs], float), (0.0, np.inf))

    def to_dict(self) -> dict[str, Any]:
        base, (mean, low, high) = self.base, self.information
        figures = {"status": base.status, "value": base.value, "gap": base.gap, "signals": base.signals}
        found = {
            "version": VERSION,
            "model": base.model.name,
            "objective": base.model.objective,
            "seed": self.seed,
            "base": {"parameters": self.parameters, **figures},
            "information": None if mean is None else {"at_most": mean, "low": low, "high": high},
            "runs": self.runs,
        }
        return {key: plain(entry) for key, entry in found.items()}

    def plot(self, path: Where = None) -> Any:
        """The picture of `--plot`, as a matplotlib figure. With a .png, .svg or .pdf path, it is saved too."""
        return presented("sensitivity", path, self)

    def __repr__(self) -> str:
        return f"<Sensitivity of {self.base.model.name!r} to {', '.join(self.parameters)}: {len(self.runs):,} runs>"


@dataclass(frozen=True, kw_only=True)
class Repeats(Options):
    draws: Annotated[int, Option(minimum=1)] = 200


def sensitivity(
    model: Loadable,
    *,
    vary: Mapping[str, Any] | None = None,
    draw: Mapping[str, Any] | None = None,
    draws: int | None = None,
    seed: int | None = None,
    solver: AnySolver = REFERENCE,
    tolerance: float | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    journal: str | PathLike[str] | None = None,
    fresh: bool = False,
    watch: Callable[[Progress], None] | None = None,
    **keywords: Any,
) -> Sensitivity:
    """Solve a model again at other values of its parameters, and score the policy of the base values at each.

    `vary` takes one parameter at a time through a list of values, or "LOW:HIGH:N". `draw` takes them jointly, each from
    a frozen law of `scipy.stats` or a text such as "beta(35, 965)". Further keywords are those of `load`.
    """
    if bool(vary) == bool(draw) or not isinstance(vary or draw, Mapping) or (vary and draws is not None):
        raise InputError("give either --vary NAME=LOW:HIGH:N, or --draw 'NAME~LAW(...)' with --draws N.")
    if isinstance(model, str) and model == "-":
        raise InputError("the model is read again for every run, and standard input can be read once. Name a file.")
    if draw and journal is not None and seed is None:
        raise InputError("a journal can resume only the same draws. Give --seed.")
    settings = Settings(tolerance=tolerance, time_limit=time_limit, threads=threads, seed=seed)
    seed = Session(settings).seed if draw else None
    count = Repeats().draws if draws is None else Repeats(draws=draws).draws
    points = variations.drawn(draw, count, seed or 0) if draw else list(variations.on_grids(vary or {}))
    entrant, loaded = Entrant.of(solver), load(model, **keywords)
    parameters = {name: variations.base_value(loaded, name) for name in draw or vary or ()}
    if isinstance(kind_for(loaded, entrant.variants), Learning):
        raise Misfit.of(entrant.label, "it learns from samples, and this needs the optimum at every value")
    if (base := drive(loaded, entrant.variants, settings, extras=["signals"])).values is None:
        raise InputError(f"{loaded.name}: there is no policy at the base values. {' '.join(base.notes)}")
    experiment = Experiment(
        subjects=[Subject(model, variations.with_values(loaded, keywords, own), swept=own) for own in points],
        entrants=[entrant],
        settings=replace(settings, seed=None),
        checkpoints=0,
        base=base,
    )
    with runner_for(experiment, None if journal is None else Path(path_text(journal, "journal")), fresh) as runner:
        runner.run(workers, scheduler, watch)
        runs = [{"parameters": row["sweep"], **{key: row.get(key) for key in KEYS}} for row in runner.rows()]
    return Sensitivity(base=base, parameters=parameters, runs=runs, seed=seed)
