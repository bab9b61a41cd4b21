"""A comparison as files: its runs as JSON or CSV, its checkpoints, and the report. Python's `Runs` uses these too."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mdpsolve.experiment.measure import BY_NAME, CLAIM, FIGURES, Row, names_in
from mdpsolve.experiment.runner import ExperimentRunner
from mdpsolve.files import check_writable, replacing
from mdpsolve.kinds.solution import plain
from mdpsolve_cli.output import write_csv
from mdpsolve_cli.plots.canvas import check_picture
from mdpsolve_cli.report import write_report

VERSION = 1
TRACED = ("iterations", "samples", "seconds", "value", "gap", "loss", "regret", "violation", "low", "high")


def check_output(path: Path) -> None:
    check_writable(path, (".json", ".csv", ".html"))
    if path.suffix.lower() == ".html":
        check_picture(path, (".html",))


def save(path: Path, runner: ExperimentRunner, summaries: list[list[Row]]) -> None:
    check_output(path)
    if path.suffix.lower() == ".csv":
        named = [f"{key[:-1]}.{name}" for key in BY_NAME for name in names_in(runner.rows(), key)]
        write_csv(path, _tidy(runner, ("status", *FIGURES, *CLAIM, "reason", *named), lambda row: [_flat(row)]))
    elif path.suffix.lower() == ".html":
        write_report(path, runner, summaries)
    else:
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.writelines(json_lines(runner, summaries))


def save_trace(path: Path, runner: ExperimentRunner) -> None:
    write_csv(path, _tidy(runner, (*TRACED, "status"), lambda row: [row | at for at in row["trace"]]))


def json_lines(runner: ExperimentRunner, summaries: list[list[Row]]) -> Iterator[str]:
    """One line a row, made as it is needed."""
    cases = runner.plan.cases
    lists: dict[str, Iterable[Row]] = {
        "runs": runner.rows(),
        "summary": (row for summary in summaries for row in summary),
        "left_out": (
            {"model": case.label, "solver": name, "reason": reason}
            for case in cases
            for name, reason in case.left_out.items()
        ),
    }
    yield f'{{\n  "version": {VERSION},\n  "finished": {json.dumps(not runner.missing())}'
    for name, rows in lists.items():
        yield f',\n  "{name}": ['
        for index, row in enumerate(rows):
            yield f"{',' if index else ''}\n    {json.dumps(plain(row), allow_nan=False)}"
        yield "\n  ]"
    yield "\n}\n"


def _flat(row: Row) -> Row:
    return row | {f"{key[:-1]}.{name}": amount for key in BY_NAME for name, amount in row.get(key, {}).items()}


def _tidy(
    runner: ExperimentRunner, figures: Sequence[str], points: Callable[[Row], list[Row]]
) -> Iterator[Sequence[Any]]:
    """One line a point, with a column for each swept value and each option."""
    cases = runner.plan.cases
    swept = list(dict.fromkeys(name for case in cases for name in case.swept))
    options = list(dict.fromkeys(name for case in cases for entry in case.entries for name in entry.options))
    yield [
        "model",
        *(f"sweep.{n}" for n in swept),
        "solver",
        "label",
        *(f"option.{n}" for n in options),
        "seed",
        *figures,
    ]
    for row in runner.rows():
        keys = [row["model"], *map(row["sweep"].get, swept), row["solver"], row["label"]]
        keys += [*map(row["options"].get, options), row["seed"]]
        cells = [json.dumps(key) if isinstance(key, list | dict) else key for key in keys]
        yield from ([*cells, *(point.get(name) for name in figures)] for point in points(row))
